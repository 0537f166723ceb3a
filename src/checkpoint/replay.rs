//! Checks that a restore reads the same items again.
//!
//! A shuffle buffer, `pack` and `flat_map` restore by reading their last items again, and passing
//! over what they had emitted. If a sample failed then and loads now, that would repeat some items
//! and lose others. So their positions carry a digest of the keys that they had read.

use smallvec::SmallVec;

use super::position::{OwnState, Record};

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
