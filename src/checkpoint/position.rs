//! Where a run stands, as a value that is cheap to copy with every item.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The state of a stage and of everything upstream of it, within one epoch.
///
/// `clone_from` must reuse what `self` has allocated: it runs for every item.
pub trait Position: Clone + Send + Sync + 'static {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()>;

    /// Takes back, from the end of `record`, what `encode` put there.
    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()>;
}

/// A position as a checkpoint stores it, source first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub(crate) stages: Vec<Value>,
    /// Apart from `stages`, so that a run can add or remove an error policy.
    pub(crate) errors: Vec<u64>,
}

impl Position for () {
    fn encode(&self, _: &mut Record) -> serde_json::Result<()> {
        Ok(())
    }

    fn decode(&mut self, _: &mut Record) -> serde_json::Result<()> {
        Ok(())
    }
}

/// A stage's own state on top of its upstream's.
#[derive(Debug, Default)]
pub struct Layer<O, P = ()> {
    pub(crate) own: O,
    pub(crate) upstream: P,
}

impl<O: Default, P> From<P> for Layer<O, P> {
    fn from(upstream: P) -> Self {
        let own = O::default();
        Self { own, upstream }
    }
}

impl<O: Clone, P: Clone> Clone for Layer<O, P> {
    fn clone(&self) -> Self {
        Self {
            own: self.own.clone(),
            upstream: self.upstream.clone(),
        }
    }

    fn clone_from(&mut self, source: &Self) {
        self.own.clone_from(&source.own);
        self.upstream.clone_from(&source.upstream);
    }
}

impl<O: Own, P: Position> Position for Layer<O, P> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        self.upstream.encode(record)?;
        self.own.store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        self.own = O::fetch(record)?;
        self.upstream.decode(record)
    }
}

/// The state of one stage.
pub trait Own: Clone + Send + Sync + 'static {
    fn store(&self, record: &mut Record) -> serde_json::Result<()>;
    fn fetch(record: &mut Record) -> serde_json::Result<Self>;
}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Own for T {
    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        let value = serde_json::to_value(self)?;
        // JSON turns an infinite float into `null`. Say so now, and not at the restore.
        T::deserialize(&value)?;
        record.stages.push(value);
        Ok(())
    }

    fn fetch(record: &mut Record) -> serde_json::Result<Self> {
        let missing = || serde::de::Error::custom("a stage's position is missing");
        serde_json::from_value(record.stages.pop().ok_or_else(missing)?)
    }
}

/// How many bad samples an error policy has let pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct ErrorCount(pub(crate) u64);

impl Own for ErrorCount {
    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        record.errors.push(self.0);
        Ok(())
    }

    fn fetch(record: &mut Record) -> serde_json::Result<Self> {
        Ok(Self(record.errors.pop().unwrap_or(0)))
    }
}
