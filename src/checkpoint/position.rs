//! Where a run stands, as a value that is cheap to copy with every item.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::record::{HistoryRecord, Record};

/// The state of a stage and of everything upstream of it, within one epoch.
///
/// `clone_from` must reuse what `self` has allocated: it runs for every item.
pub trait Position: Clone + Send + Sync + 'static {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()>;

    /// Takes back, from the end of `record`, what `encode` put there.
    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()>;
}

/// A [`Position`] of any type, for code that is compiled once.
pub(crate) trait Encoded {
    fn encode_to(&self, record: &mut Record) -> serde_json::Result<()>;
    fn decode_from(&mut self, record: &mut Record) -> serde_json::Result<()>;
}

impl<P: Position> Encoded for P {
    fn encode_to(&self, record: &mut Record) -> serde_json::Result<()> {
        self.encode(record)
    }

    fn decode_from(&mut self, record: &mut Record) -> serde_json::Result<()> {
        self.decode(record)
    }
}

impl Record {
    /// Encodes `position`. If that fails, the record holds only what was encoded before the
    /// failure.
    pub(crate) fn of(position: &dyn Encoded) -> Self {
        let mut record = Self::default();
        let _ = position.encode_to(&mut record);
        record
    }

    /// Decodes into a position of the same pipeline.
    pub(crate) fn restore(mut self, into: &mut dyn Encoded) -> serde_json::Result<()> {
        // If an error policy was added or removed, the counts cannot be matched to the policies.
        if Self::of(into).errors.len() != self.errors.len() {
            self.errors.clear();
        }
        into.decode_from(&mut self)
    }

    /// Gives `start` the counts and the histories that `end` has, as they span passes.
    pub(crate) fn carry_counts<P: Position>(end: &P, start: &mut P) {
        let mut end = Self::of(end);
        let has_errors = end.errors.iter().any(|&count| count > 0);
        if has_errors || !end.totals.is_empty() || !end.histories.is_empty() {
            end.histories.iter_mut().for_each(HistoryRecord::close_tick);
            let mut carried = start.clone();
            let record = Self {
                errors: end.errors,
                totals: end.totals,
                histories: end.histories,
                ..Self::of(start)
            };
            // A position that cannot be encoded is reported when a checkpoint is saved.
            if record.restore(&mut carried).is_ok() {
                *start = carried;
            }
        }
    }
}

impl Position for () {
    fn encode(&self, _: &mut Record) -> serde_json::Result<()> {
        Ok(())
    }

    fn decode(&mut self, _: &mut Record) -> serde_json::Result<()> {
        Ok(())
    }
}

/// The positions of several inputs, in their order.
impl<P: Position> Position for Vec<P> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        self.iter().try_for_each(|input| input.encode(record))
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        let mut inputs = self.iter_mut().rev();
        inputs.try_for_each(|input| input.decode(record))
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

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.own.clone_from(&source.own);
        self.upstream.clone_from(&source.upstream);
    }
}

impl<O: OwnState, P: Position> Position for Layer<O, P> {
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
pub trait OwnState: Clone + Send + Sync + 'static {
    fn store(&self, record: &mut Record) -> serde_json::Result<()>;
    fn fetch(record: &mut Record) -> serde_json::Result<Self>;
}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> OwnState for T {
    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        let value = serde_json::to_value(self)?;
        // JSON turns an infinite float into `null`. Report that when saving, not when restoring.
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

impl OwnState for ErrorCount {
    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        record.errors.push(self.0);
        Ok(())
    }

    fn fetch(record: &mut Record) -> serde_json::Result<Self> {
        Ok(Self(record.errors.pop().unwrap_or(0)))
    }
}
