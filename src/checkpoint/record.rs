//! A position as a checkpoint stores it.
//!
//! Every field that reaches a checkpoint spells out its stored name with `#[serde(rename)]`.
//! The Rust name may change. The stored name is part of the format, and may not.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::changes::Restoring;

/// The states of a chain of stages, source first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "stages")]
    pub(crate) stages: Vec<Value>,
    /// Each error policy's count of bad samples. They are kept apart from `stages`, so that a
    /// restored pipeline can add or remove a policy.
    #[serde(rename = "errors")]
    pub(crate) errors: Vec<u64>,
    /// The positions of one rank's lanes or, after a merge, of all lanes, in lane order.
    #[serde(rename = "lanes", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) lanes: Vec<LaneRecord>,
    /// For a stage that a restore replays: its index in `stages`, and a digest of what it had read.
    #[serde(rename = "replays", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) replays: Vec<(usize, u32)>,
    #[serde(rename = "changes", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) histories: Vec<HistoryRecord>,
    /// Counts that outlast a pass, in a list for each kind of stage, under a name that it chooses.
    #[serde(flatten)]
    pub(super) totals: BTreeMap<String, Vec<Value>>,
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

/// A `History` in a checkpoint. Its ticks count from the saved position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HistoryRecord {
    #[serde(rename = "stage")]
    pub(super) stage: usize,
    /// A stage's second history has a name.
    #[serde(rename = "name", default, skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<String>,
    #[serde(rename = "reach")]
    pub(super) reach: u64,
    #[serde(rename = "earlier", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) earlier: Vec<(u64, Value)>,
    #[serde(skip)]
    pub(super) clock: u64,
    #[serde(skip)]
    pub(super) is_in_tick: bool,
}

impl Record {
    /// Adds a stage's entry to the list of totals called `name`, which is part of the format.
    pub(crate) fn push_total(&mut self, name: &str, total: impl Into<Value>) {
        let list = self.totals.entry(name.to_owned()).or_default();
        list.push(total.into());
    }

    /// Takes back the last entry of that list.
    pub(crate) fn pop_total<T: DeserializeOwned>(&mut self, name: &str) -> Option<T> {
        serde_json::from_value(self.totals.get_mut(name)?.pop()?).ok()
    }

    pub(crate) fn totals<T: DeserializeOwned>(&self, name: &str) -> impl Iterator<Item = T> {
        let list = self.totals.get(name).map_or(&[][..], Vec::as_slice);
        list.iter().filter_map(|total| T::deserialize(total).ok())
    }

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

impl HistoryRecord {
    /// Notes that a replay goes on until the same stage stands at `end`.
    pub(super) fn reach_to(&mut self, end: &Self) {
        let end = end.clock + end.reach.max(u64::from(end.is_in_tick));
        self.reach = self.reach.max(end.saturating_sub(self.clock));
    }

    /// Ends the current tick early, because the stage is about to start afresh.
    pub(super) fn close_tick(&mut self) {
        if std::mem::take(&mut self.is_in_tick) {
            (self.clock, self.reach) = (self.clock + 1, self.reach.saturating_sub(1));
            for (ticks, _) in &mut self.earlier {
                *ticks = ticks.saturating_sub(1);
            }
        }
    }

    /// Leaves what a checkpoint needs, and tells whether that is anything.
    pub(super) fn trim(&mut self) -> bool {
        if self.reach <= u64::from(self.is_in_tick) {
            self.reach = 0;
        }
        (self.clock, self.is_in_tick) = (0, false);
        self.reach > 0 || !self.earlier.is_empty()
    }
}
