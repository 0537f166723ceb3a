//! Where a run stands, as a value that is cheap to copy with every item.
//!
//! Every field that reaches a checkpoint spells out its stored name with `#[serde(rename)]`.
//! The Rust name may change. The stored name is part of the format, and may not.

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
    #[serde(rename = "stages")]
    pub(crate) stages: Vec<Value>,
    /// Each error policy's count of bad samples. They are kept apart from `stages`, so that a
    /// restored pipeline can add or remove a policy.
    #[serde(rename = "errors")]
    pub(crate) errors: Vec<u64>,
    /// For each mix, how many items came from each source.
    #[serde(rename = "mixed", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) mixed: Vec<Vec<u64>>,
    /// The positions of one rank's lanes or, after a merge, of all lanes, in lane order.
    #[serde(rename = "lanes", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) lanes: Vec<LaneRecord>,
    /// For a stage that a restore replays: its index in `stages`, and a digest of what it had read.
    #[serde(rename = "replays", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) replays: Vec<(usize, u32)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LaneRecord {
    #[serde(rename = "lane")]
    pub(crate) lane: usize,
    #[serde(rename = "of")]
    pub(crate) of: usize,
    #[serde(rename = "pass")]
    pub(crate) pass: u64,
    /// A digest of the lane's own fingerprint.
    #[serde(rename = "digest")]
    pub(crate) digest: String,
    #[serde(rename = "position")]
    pub(crate) position: Record,
}

impl Record {
    /// Encodes `position`. If that fails, the record holds only what was encoded before the
    /// failure.
    pub(crate) fn of(position: &impl Position) -> Self {
        let mut record = Self::default();
        let _ = position.encode(&mut record);
        record
    }

    /// Decodes into a position of the same pipeline.
    pub(crate) fn restore(mut self, into: &mut impl Position) -> serde_json::Result<()> {
        // If an error policy was added or removed, the counts cannot be matched to the policies.
        if Self::of(into).errors.len() != self.errors.len() {
            self.errors.clear();
        }
        into.decode(&mut self)
    }

    /// Gives `start` the counts of bad and of mixed samples that `end` has, as they span passes.
    pub(crate) fn carry_counts<P: Position>(end: &P, start: &mut P) {
        let Self { errors, mixed, .. } = Self::of(end);
        if errors.iter().any(|&count| count > 0) || !mixed.is_empty() {
            let mut carried = start.clone();
            let record = Self {
                errors,
                mixed,
                ..Self::of(start)
            };
            // A position that cannot be encoded is reported when a checkpoint is saved.
            if record.restore(&mut carried).is_ok() {
                *start = carried;
            }
        }
    }

    pub(super) fn forget_replays(&mut self) {
        self.replays.clear();
        self.lanes
            .iter_mut()
            .for_each(|lane| lane.position.forget_replays());
    }

    /// This record, and those of its lanes.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.lanes.iter().map(|lane| &lane.position))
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
