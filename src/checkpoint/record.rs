//! A position as a checkpoint stores it.
//!
//! Every field that reaches a checkpoint spells out its stored name with `#[serde(rename)]`.
//! The Rust name may change. The stored name is part of the format, and may not.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::changes::Restoring;
use super::history::HistoryRecord;

/// The states of a chain of stages, source first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "stages")]
    pub(crate) stages: Vec<Value>,
    /// Each error policy's count of bad samples. They are kept apart from `stages`, so that a
    /// restored pipeline can add or remove a policy.
    #[serde(rename = "errors")]
    pub(crate) errors: Vec<u64>,
    /// For each mix, how many items came from each source. A mix by name puts their sizes first.
    #[serde(rename = "mixed", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) mixed: Vec<Vec<u64>>,
    /// The positions of one rank's lanes or, after a merge, of all lanes, in lane order.
    #[serde(rename = "lanes", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) lanes: Vec<LaneRecord>,
    /// For a stage that a restore replays: its index in `stages`, and a digest of what it had read.
    #[serde(rename = "replays", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) replays: Vec<(usize, u32)>,
    #[serde(rename = "changes", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) histories: Vec<HistoryRecord>,
    /// For a packing stage that has met documents longer than a row: its index, and their number.
    #[serde(rename = "too_long", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) too_long: Vec<(usize, u64)>,
    #[serde(skip)]
    pub(crate) restoring: Restoring,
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
    /// Drops what only a running pipeline needs.
    pub(crate) fn trim(&mut self) {
        self.histories.retain_mut(HistoryRecord::trim);
        self.lanes.iter_mut().for_each(|lane| lane.position.trim());
    }

    pub(super) fn forget_replays(&mut self) {
        self.replays.clear();
        self.restoring.is_lenient = true;
        self.lanes
            .iter_mut()
            .for_each(|lane| lane.position.forget_replays());
    }

    /// This record, and those of its lanes.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.lanes.iter().map(|lane| &lane.position))
    }
}
