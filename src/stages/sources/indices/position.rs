//! Where a plan stands, and how long its data set was before files were appended.

use serde::{Deserialize, Serialize};

use super::earlier::Era;
use super::lane::Length;
use crate::checkpoint::{History, OwnState, Position, Record};
use crate::rank::Deal;

pub struct PlanPosition {
    /// The next place in the epoch's global order, which is the same on every rank.
    pub(super) place: u64,
    /// The earlier lengths of a data set that can grow. It ticks with each epoch.
    pub(super) lengths: Option<Box<History<Length>>>,
    pub(super) era: Era,
}

/// The entry in a checkpoint.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Place(u64),
    /// The run was asked to leave the rules that its fingerprint names.
    Upgrading {
        #[serde(rename = "place")]
        place: u64,
        #[serde(rename = "upgraded")]
        is_upgraded: bool,
    },
}

impl PlanPosition {
    #[cfg(feature = "formats")]
    pub(crate) fn place(&self) -> u64 {
        self.place
    }

    /// Moves to the start of the next epoch.
    pub(crate) fn end_epoch(&mut self) {
        (self.place, self.era) = (0, self.era.next());
        if let Some(lengths) = &mut self.lengths {
            lengths.tick_and_keep();
        }
    }

    /// How many of the `len` samples this epoch began with, and then had after each addition.
    #[cfg(feature = "formats")]
    pub(crate) fn lengths_of_epoch(&self, len: u64) -> Vec<u64> {
        self.lengths_under(Length::Samples(len), None)
    }

    /// The same, for a plan that may take a lane's share of them.
    pub(super) fn lengths_under(&self, len: Length, deal: Option<Deal>) -> Vec<u64> {
        let Some(history) = &self.lengths else {
            return vec![len.under(deal)];
        };
        let (lengths, start) = history.lengths_of_pass(len);
        Vec::from_iter(lengths[start..].iter().map(|len| len.under(deal)))
    }
}

impl Clone for PlanPosition {
    #[inline]
    fn clone(&self) -> Self {
        let lengths = self.lengths.clone();
        Self { lengths, ..*self }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        (self.place, self.era) = (source.place, source.era);
        self.lengths.clone_from(&source.lengths);
    }
}

impl Position for PlanPosition {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        if let Some(lengths) = &self.lengths {
            // An epoch counts as begun as soon as the last has ended, as a pass over shards does.
            lengths.store(record, true)?;
        }
        let (place, is_upgraded) = (self.place, self.era == Era::Upgraded);
        match self.era {
            Era::Saved => Stored::Place(place),
            Era::Ending | Era::Upgraded => Stored::Upgrading { place, is_upgraded },
        }
        .store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        (self.place, self.era) = match Stored::fetch(record)? {
            Stored::Place(place) if self.era == Era::Saved => (place, Era::Saved),
            Stored::Upgrading { place, is_upgraded } if is_upgraded => (place, Era::Upgraded),
            Stored::Place(place) | Stored::Upgrading { place, .. } => (place, Era::Ending),
        };
        if let Some(lengths) = &mut self.lengths {
            **lengths = History::fetch(record, true)?;
        }
        Ok(())
    }
}
