//! Where a reader of shards stands, and which files a pass reads once some have been appended.
//!
//! Lanes are in different passes when files are appended. If all the files were then dealt afresh,
//! records would move to lanes that had read them, or would not for a pass. So each addition is
//! dealt by itself, for good, and the position keeps the list's earlier lengths.

use serde::{Deserialize, Serialize};

use crate::checkpoint::{History, OwnState, Record};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The place of the next record: how many came before it in this epoch, bad ones included.
    #[serde(rename = "place")]
    pub(super) place: u64,
    /// The index of the sequence that gives the next record.
    #[serde(rename = "turn")]
    pub(super) turn: usize,
    /// For each sequence: how many blocks it has finished, and the `FileOffset` in the next.
    #[serde(rename = "strands")]
    pub(super) sequences: Vec<[u64; 4]>,
    /// Which of the additions made during this pass is being read, from 1, if one is.
    #[serde(rename = "addition", default, skip_serializing_if = "Option::is_none")]
    pub(super) addition: Option<usize>,
}

impl Clone for Cursor {
    fn clone(&self) -> Self {
        Self {
            sequences: self.sequences.clone(),
            ..*self
        }
    }
}

#[derive(Default)]
pub struct ShardsPosition {
    pub(super) cursor: Cursor,
    /// The earlier numbers of files. It ticks with each pass.
    pub(super) lengths: History<usize>,
}

impl Clone for ShardsPosition {
    fn clone(&self) -> Self {
        let (cursor, lengths) = (self.cursor.clone(), self.lengths.clone());
        Self { cursor, lengths }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        let (into, from) = (&mut self.cursor, &source.cursor);
        (into.place, into.turn, into.addition) = (from.place, from.turn, from.addition);
        into.sequences.clone_from(&from.sequences);
        self.lengths.clone_from(&source.lengths);
    }
}

impl ShardsPosition {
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

impl OwnState for ShardsPosition {
    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        // A pass counts as begun as soon as the last has ended. So the newest one that a replay
        // reaches is never over, and can still take an addition.
        self.lengths.store(record, true)?;
        self.cursor.store(record)
    }

    fn fetch(record: &mut Record) -> serde_json::Result<Self> {
        let cursor = Cursor::fetch(record)?;
        let lengths = History::fetch(record, true)?;
        Ok(Self { cursor, lengths })
    }
}
