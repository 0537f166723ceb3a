//! How a source that ranks share learns what becomes of an epoch's end, and how `batch` learns to
//! divide the last steps.
//!
//! Of `W` ranks, each takes every `W`th place. If `W` does not divide an epoch, some ranks have one
//! item more than others. That gives equal steps only if the last batch holds two items or more on
//! those ranks. Where it would hold one, the batch before it is halved on every rank.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What the later stages do with the last items of an epoch.
#[derive(Clone, Debug, Default)]
pub(crate) enum LastSteps {
    /// No batch follows, so each item is a step.
    #[default]
    Single,
    /// A stage counts the items through the epoch's end, so every rank needs the same number.
    Counted,
    /// The program asks for `drop_last`.
    Dropped,
    Divided(Division),
}

impl LastSteps {
    /// What is left of this before a stage that counts or joins items.
    pub(crate) fn counted(&self) -> Self {
        match self {
            Self::Dropped => Self::Dropped,
            _ => Self::Counted,
        }
    }

    /// What is left of this before a stage that drops its first `items`, as a restore replays them.
    pub(crate) fn replaying(mut self, items: u64) -> Self {
        if let Self::Divided(division) = &mut self {
            division.replayed += items;
        }
        self
    }
}

/// What a `batch` and the source of its items share.
#[derive(Clone, Debug)]
pub(crate) struct Division {
    pub(crate) size: u64,
    /// How many of the first epoch's items will not reach the batch.
    pub(crate) replayed: u64,
    /// For each epoch that the source has begun and the batch has not ended, the longest share, if
    /// the ranks' shares differ.
    epochs: Arc<Mutex<VecDeque<Option<u64>>>>,
}

impl Division {
    pub(crate) fn new(size: usize) -> Self {
        Self {
            size: size as u64,
            replayed: 0,
            epochs: Arc::default(),
        }
    }

    fn epochs(&self) -> MutexGuard<'_, VecDeque<Option<u64>>> {
        self.epochs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The source calls this before each epoch's first item.
    pub(crate) fn begin_epoch(&self, longest_if_unequal: Option<u64>) {
        self.epochs().push_back(longest_if_unequal);
    }

    /// Whether unequal shares, the longest of `longest` items, can be cut into equal steps.
    pub(crate) fn can_divide(&self, longest: u64) -> bool {
        self.size > 1 && longest > 1
    }

    /// How many items the first `steps` batches of unequal shares hold, on the longest.
    pub(crate) fn items_in(&self, steps: u64, longest: u64) -> u64 {
        let whole = steps.saturating_mul(self.size);
        match steps > 0 && longest.checked_sub(whole) == Some(1) {
            true => whole - self.size.div_ceil(2),
            false => whole.min(longest),
        }
    }
}

/// Tells a `batch` how many items each of its batches takes.
pub(crate) struct BatchSizes {
    division: Division,
    /// What is left of the longest share, if shares differ. The outer `None` is between epochs.
    left: Option<Option<u64>>,
}

impl BatchSizes {
    pub(crate) fn new(division: Division) -> Self {
        let left = None;
        Self { division, left }
    }

    /// The most items for the batch whose first has just come.
    #[inline]
    pub(crate) fn next(&mut self) -> usize {
        let division = &self.division;
        let first = || division.epochs().front().copied().flatten();
        let size = match self.left.get_or_insert_with(first) {
            None => division.size,
            // Every rank reads on to the epoch's end, so that all stand at the same position.
            Some(left) if *left <= division.size => division.size.saturating_add(1),
            Some(left) => {
                let size = division.items_in(1, *left);
                *left -= size;
                size
            }
        };
        usize::try_from(size).unwrap_or(usize::MAX)
    }

    #[cold]
    pub(crate) fn end_epoch(&mut self) {
        self.division.epochs().pop_front();
        self.left = None;
    }
}
