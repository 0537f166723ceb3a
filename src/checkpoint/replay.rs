//! The position of a stage that restores by reading its last items again.
//!
//! A shuffle buffer, `pack` and `flat_map` restore by reading their last items again, and passing
//! over what they had emitted. If a sample failed then and loads now, that would repeat some items
//! and lose others. So their positions carry a digest of the keys that they had read.

use std::sync::Arc;

use smallvec::SmallVec;

use super::position::{OwnState, Position};
use super::record::Record;

/// The own state of a stage that replays.
pub trait Progress: OwnState + Default {
    /// Whether a restore has anything to pass over.
    fn is_partway(&self) -> bool;
}

impl Progress for u64 {
    fn is_partway(&self) -> bool {
        *self > 0
    }
}

/// Where a replay starts, how much of it is passed over, and where it ends.
#[derive(Debug)]
pub struct Replayed<O, P> {
    pub(crate) own: Replaying<O>,
    pub(crate) upstream: P,
    /// The upstream's position after all that has had an effect on the items emitted. It is kept
    /// only if a restore may change a stage before this one, which needs it for its `History`.
    pub(crate) end: Option<Arc<P>>,
}

impl<O: Default, P> From<P> for Replayed<O, P> {
    fn from(upstream: P) -> Self {
        Self {
            own: Replaying::default(),
            upstream,
            end: None,
        }
    }
}

impl<O: Clone, P: Clone> Clone for Replayed<O, P> {
    fn clone(&self) -> Self {
        Self {
            own: self.own.clone(),
            upstream: self.upstream.clone(),
            end: self.end.clone(),
        }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.own.clone_from(&source.own);
        self.upstream.clone_from(&source.upstream);
        if self.end.as_ref().map(Arc::as_ptr) != source.end.as_ref().map(Arc::as_ptr) {
            self.end.clone_from(&source.end);
        }
    }
}

impl<O, P: Clone> Replayed<O, P> {
    /// The end, to be written over.
    #[inline]
    pub(crate) fn end_mut(&mut self) -> &mut P {
        let start = || Arc::new(self.upstream.clone());
        Arc::make_mut(self.end.get_or_insert_with(start))
    }
}

impl<O: Progress, P: Position> Position for Replayed<O, P> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        let first = record.histories.len();
        self.upstream.encode(record)?;
        if let Some(end) = &self.end {
            let starts = record.histories[first..].iter_mut();
            for (start, end) in starts.zip(Record::of(&**end).histories) {
                start.reach_to(&end);
            }
        }
        self.own.store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        (self.own, self.end) = (Replaying::fetch(record)?, None);
        // Digests and reaches came into the format together.
        let is_old = self.own.digests.is_empty() && !record.restoring.is_lenient;
        let before = record.restoring.lacks_reach;
        record.restoring.lacks_reach |= is_old && self.own.state.is_partway();
        self.upstream.decode(record)?;
        record.restoring.lacks_reach = before;
        Ok(())
    }
}

/// A stage's state, with the digest of what a restore has to read again.
#[derive(Clone, Debug, Default)]
pub struct Replaying<O> {
    pub(crate) state: O,
    /// There is none if nothing is read again, or it cannot be checked. After a merge, there is one
    /// from each rank.
    digests: SmallVec<[u32; 2]>,
}

impl<O> Replaying<O> {
    #[inline]
    pub(crate) fn set_digest(&mut self, digest: Option<u64>) {
        self.digests.clear();
        self.digests.extend(digest.map(|digest| digest as u32));
    }

    pub(crate) fn accepts(&self, digest: u64) -> bool {
        self.digests.is_empty() || self.digests.contains(&(digest as u32))
    }
}

impl<O: OwnState> OwnState for Replaying<O> {
    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        let stage = record.stages.len();
        record
            .replays
            .extend(self.digests.iter().map(|&digest| (stage, digest)));
        self.state.store(record)
    }

    fn fetch(record: &mut Record) -> serde_json::Result<Self> {
        let state = O::fetch(record)?;
        let ours = record
            .replays
            .iter()
            .filter(|(stage, _)| *stage == record.stages.len());
        let digests = ours.map(|&(_, digest)| digest).collect();
        Ok(Self { state, digests })
    }
}
