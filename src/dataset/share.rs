//! Says which of an epoch's places a rank takes.

use crate::rank::Rank;

/// What becomes of the end of an epoch, which does not fill a global batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Remainder {
    /// The later stages say what becomes of it. See `LastSteps`.
    Divided,
    Padded,
    Uneven,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sharding {
    pub(crate) rank: Rank,
    pub(crate) remainder: Remainder,
    /// The program has named the rank, even if that is the only one.
    pub(crate) is_stated: bool,
}

impl Sharding {
    pub(crate) fn new(rank: Rank, remainder: Remainder) -> Self {
        Self {
            rank,
            remainder,
            is_stated: true,
        }
    }

    /// One rank, which takes every place.
    pub(crate) fn none() -> Self {
        Self {
            is_stated: false,
            ..Self::new(Rank::default(), Remainder::Uneven)
        }
    }

    /// Whether one rank takes every place.
    pub(crate) fn is_whole(self) -> bool {
        self.remainder != Remainder::Padded && self.rank.world_size() == 1
    }

    /// The places in a step in which each rank takes `batch`.
    pub(crate) fn global(self, batch: u64) -> u64 {
        batch.saturating_mul(self.rank.world_size() as u64)
    }

    /// Where the places from `from` on end, if pads fill the last global batch after `len`.
    pub(crate) fn padded_end(self, from: u64, len: u64, batch: u64) -> u64 {
        let (left, global) = (len.saturating_sub(from), self.global(batch));
        from.saturating_add(left.div_ceil(global).saturating_mul(global))
    }
}
