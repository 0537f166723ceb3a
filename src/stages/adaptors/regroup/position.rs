//! Where a stage that holds items stands.
//!
//! It is what the stage held and kept after the last call whose items have all been emitted, and how
//! many items of the next such call have been. A restore reads the held items again, goes on until
//! that next call, and passes over what was emitted of it.

use std::collections::VecDeque;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::checkpoint::{OwnState, Progress, Record, UserState};
use crate::combinator::Mark;

/// What an arrangement carries from call to call. The provided methods suit one that has nothing.
pub trait Kept: Clone + Default + Send + Sync + 'static {
    fn store(&self, _record: &mut Record, _is_in_group: bool) -> serde_json::Result<()> {
        Ok(())
    }

    fn fetch(_record: &mut Record, _is_in_group: bool) -> serde_json::Result<Self> {
        Ok(Self::default())
    }
}

impl Kept for () {}

/// A state that has no size has nothing to store.
impl<T> Kept for UserState<T>
where
    T: Default + Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    fn store(&self, record: &mut Record, _: bool) -> serde_json::Result<()> {
        match size_of::<T>() {
            0 => Ok(()),
            _ => OwnState::store(self, record),
        }
    }

    fn fetch(record: &mut Record, _: bool) -> serde_json::Result<Self> {
        match size_of::<T>() {
            0 => Ok(Self::default()),
            _ => OwnState::fetch(record),
        }
    }
}

#[derive(Default)]
pub struct Standing<K> {
    pub(super) emitted: u64,
    pub(super) leftover: Leftover,
    pub(super) kept: K,
}

impl<K: Clone> Clone for Standing<K> {
    fn clone(&self) -> Self {
        Self {
            emitted: self.emitted,
            leftover: self.leftover.clone(),
            kept: self.kept.clone(),
        }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        (self.emitted, self.leftover.read) = (source.emitted, source.leftover.read);
        if !(self.leftover.runs.is_empty() && source.leftover.runs.is_empty()) {
            self.leftover.runs.clone_from(&source.leftover.runs);
        }
        self.kept.clone_from(&source.kept);
    }
}

/// Which items a call has left.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Leftover {
    /// How many items had been read, from the oldest of them on.
    #[serde(rename = "read")]
    pub(super) read: u64,
    /// Their numbers among those, in their order. There are none if they are all, in order.
    #[serde(rename = "runs", default, skip_serializing_if = "Vec::is_empty")]
    runs: Vec<(u64, u64)>,
}

impl Leftover {
    /// Notes the items with these `marks`, where `numbers` are those from the oldest to the last
    /// that was read.
    pub(super) fn note(&mut self, marks: &VecDeque<Mark>, is_reordered: bool, numbers: Range<u64>) {
        self.read = numbers.end - numbers.start;
        self.runs.clear();
        if !is_reordered && self.read == marks.len() as u64 {
            return;
        }
        for number in marks.iter().map(|mark| mark.number - numbers.start) {
            match self.runs.last_mut() {
                Some((_, end)) if *end == number => *end += 1,
                _ => self.runs.push((number, number + 1)),
            }
        }
        if self.runs == [(0, self.read)] {
            self.runs.clear();
        }
    }

    /// Each item's number and its index among those held, with the last number first.
    pub(super) fn to_find(&self) -> Vec<(u64, usize)> {
        let all = [(0, self.read)];
        let runs = if self.runs.is_empty() {
            &all[..]
        } else {
            &self.runs
        };
        let numbers = runs.iter().flat_map(|&(start, end)| start..end);
        let mut items = Vec::from_iter(numbers.zip(0..));
        items.sort_unstable_by(|a, b| b.cmp(a));
        items
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Emitted(u64),
    WithLeftover(u64, Leftover),
}

impl<K: Kept> OwnState for Standing<K> {
    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        self.kept.store(record, self.emitted > 0)?;
        match self.leftover.read {
            0 => Stored::Emitted(self.emitted),
            _ => Stored::WithLeftover(self.emitted, self.leftover.clone()),
        }
        .store(record)
    }

    fn fetch(record: &mut Record) -> serde_json::Result<Self> {
        let (emitted, leftover) = match Stored::fetch(record)? {
            Stored::Emitted(emitted) => (emitted, Leftover::default()),
            Stored::WithLeftover(emitted, leftover) => (emitted, leftover),
        };
        Ok(Self {
            emitted,
            leftover,
            kept: K::fetch(record, emitted > 0)?,
        })
    }
}

impl<K: Kept> Progress for Standing<K> {
    fn is_partway(&self) -> bool {
        self.emitted > 0 || self.leftover.read > 0
    }
}
