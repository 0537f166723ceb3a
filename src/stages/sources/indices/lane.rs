//! A plan over a lane of a data set, which takes another share of that data set in each pass.

use serde::{Deserialize, Serialize};

use crate::rank::{Deal, Lane};

/// The lane, and the length of the data set that the lanes share.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub(super) lane: Lane,
    pub(super) whole: u64,
}

impl Share {
    /// Whether some passes give the lane one sample more than others.
    pub(super) fn is_uneven(self) -> bool {
        !self.whole.is_multiple_of(self.lane.count as u64)
    }

    /// Whether the samples are enough to give each lane one in every pass.
    pub(super) fn can_be_dealt(self) -> bool {
        self.whole >= self.lane.count as u64
    }
}

/// How long a data set is, or was before files were appended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Length {
    Samples(u64),
    /// The length of the data set that the lanes share.
    Shared {
        #[serde(rename = "shared")]
        whole: u64,
    },
}

impl Length {
    /// How many samples that gives a plan, in a pass with this deal.
    pub(super) fn under(self, deal: Option<Deal>) -> u64 {
        match (self, deal) {
            (Self::Shared { whole }, Some(deal)) => deal.share_of(whole),
            (Self::Samples(len) | Self::Shared { whole: len }, _) => len,
        }
    }
}

impl Default for Length {
    fn default() -> Self {
        Self::Samples(0)
    }
}
