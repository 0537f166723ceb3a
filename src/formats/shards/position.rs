//! Where a reader of shards stands, and which files a pass reads once some have been appended.
//!
//! Lanes are in different passes when files are appended. If all the files were then dealt afresh,
//! records would move to lanes that had read them, or would not for a pass. So each addition is
//! dealt by itself, for good, and the position keeps the list's earlier lengths.

use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use crate::checkpoint::{History, OwnState, Position, Record};
use crate::protocol::Stage;
use crate::stages::Indices;

type PlanPosition = <Indices as Stage>::Position;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The place of the next record: how many came before it in this epoch, bad ones included.
    #[serde(rename = "place")]
    pub(super) place: u64,
    /// The index of the sequence that gives the next record.
    #[serde(rename = "turn")]
    pub(super) turn: usize,
    /// For each sequence: how many blocks it has finished, and the `FileOffset` in the next. With
    /// windows: each block that the last one left unfinished, behind its place in the order.
    #[serde(rename = "strands")]
    pub(super) sequences: Vec<[u64; 4]>,
    /// Which of the additions made during this pass is being read, from 1, if one is.
    #[serde(rename = "addition", default, skip_serializing_if = "Option::is_none")]
    pub(super) addition: Option<usize>,
    #[serde(rename = "window", default, skip_serializing_if = "Option::is_none")]
    pub(super) window: Option<InWindow>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct InWindow {
    /// The window's number in its pass.
    #[serde(rename = "number")]
    pub(super) number: u64,
    /// The place, in the pass's order of blocks, of the first that no earlier window has begun.
    #[serde(rename = "block")]
    pub(super) block: u64,
    /// How many of its records have been given.
    #[serde(rename = "given")]
    pub(super) given: u64,
    /// With `keep_groups`, a digest of where the groups start.
    #[serde(rename = "groups", default, skip_serializing_if = "Option::is_none")]
    pub(super) groups: Option<u32>,
}

/// A run's move from the rule that its fingerprint names to today's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Upgrade {
    /// How many passes have yet to end under the earlier rule.
    #[serde(rename = "passes")]
    pub(super) passes: u64,
    /// A digest of today's settings, as the fingerprint has only the earlier ones.
    #[serde(rename = "settings")]
    pub(super) settings: u32,
}

#[derive(Default)]
pub struct ShardsPosition {
    pub(super) cursor: Cursor,
    /// The earlier numbers of files. It ticks with each pass.
    pub(super) lengths: History<usize>,
    /// Set if the fingerprint names an earlier rule, to the digest of today's settings.
    earlier: Option<u32>,
    upgrade: Option<Upgrade>,
    /// After `shard`, this stands in for all the rest.
    pub(super) places: Option<PlanPosition>,
}

impl Clone for ShardsPosition {
    fn clone(&self) -> Self {
        Self {
            cursor: self.cursor.clone(),
            lengths: self.lengths.clone(),
            places: self.places.clone(),
            ..*self
        }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        let (into, from) = (&mut self.cursor, &source.cursor);
        (into.place, into.turn, into.addition) = (from.place, from.turn, from.addition);
        (into.window, self.upgrade) = (from.window, source.upgrade);
        into.sequences.clone_from(&from.sequences);
        self.lengths.clone_from(&source.lengths);
        self.places.clone_from(&source.places);
    }
}

impl ShardsPosition {
    /// The start, for a run whose checkpoint names an earlier rule.
    pub(super) fn under_earlier_rule(settings: u32, upgrades: bool) -> Self {
        Self {
            earlier: Some(settings),
            upgrade: upgrades.then_some(Upgrade {
                passes: 0,
                settings,
            }),
            ..Self::default()
        }
    }

    pub(super) fn sharded(places: PlanPosition) -> Self {
        let places = Some(places);
        Self {
            places,
            ..Self::default()
        }
    }

    /// The files that the run began with, of a list of `len`.
    pub(super) fn oldest(&self, len: usize) -> std::ops::Range<usize> {
        0..self
            .lengths
            .values()
            .next()
            .map_or(len, |(_, &first)| first)
    }

    pub(super) fn follows_earlier_rule(&self) -> bool {
        self.earlier.is_some() && self.upgrade.is_none_or(|upgrade| upgrade.passes > 0)
    }

    /// Whether a later pass is to follow today's rule, and this one does not.
    pub(in crate::formats) fn is_due_to_move(&self) -> bool {
        self.upgrade.is_some_and(|upgrade| upgrade.passes > 0)
    }

    pub(super) fn end_pass(&mut self) {
        self.cursor = Cursor::default();
        self.lengths.tick_and_keep();
        if let Some(upgrade) = &mut self.upgrade {
            upgrade.passes = upgrade.passes.saturating_sub(1);
        }
    }

    /// The bounds of the files that are being read, of a list of `len`, and of the additions among
    /// them. It is `None` if the pass has no such addition.
    pub(super) fn bounds(&self, len: usize) -> Option<Vec<usize>> {
        let (lengths, start) = self.lengths.lengths_of_pass(len);
        let bounds = match self.cursor.addition {
            None => &lengths[..=start],
            Some(nth) => lengths.get(start + nth - 1..=start + nth)?,
        };
        Some(bounds.to_vec())
    }
}

impl Position for ShardsPosition {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        if let Some(places) = &self.places {
            return places.encode(record);
        }
        // A pass counts as begun as soon as the last has ended. So the newest one that a replay
        // reaches is never over, and can still take an addition.
        self.lengths.store(record, true)?;
        let (cursor, upgrade) = (self.cursor.clone(), self.upgrade);
        Stored { cursor, upgrade }.store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        if let Some(places) = &mut self.places {
            return places.decode(record);
        }
        let Stored { cursor, upgrade } = Stored::fetch(record)?;
        (self.cursor, self.lengths) = (cursor, History::fetch(record, true)?);
        let Some(settings) = self.earlier else {
            return Ok(());
        };
        let passes = match upgrade {
            Some(saved) if saved.passes == 0 && saved.settings != settings => {
                return Err(serde_json::Error::custom(
                    "a reader's `blocks`, `block_bytes`, `interleave` or window has changed",
                ));
            }
            Some(saved) => Some(saved.passes),
            None => self.upgrade.map(|_| self.lengths.ticks_in_reach().max(1)),
        };
        if passes.is_none() {
            super::streamed::earlier::warn();
        }
        self.upgrade = passes.map(|passes| Upgrade { passes, settings });
        Ok(())
    }
}

/// The entry in a checkpoint.
#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    cursor: Cursor,
    #[serde(rename = "upgrade", default, skip_serializing_if = "Option::is_none")]
    upgrade: Option<Upgrade>,
}
