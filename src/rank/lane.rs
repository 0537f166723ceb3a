//! One of the independent sub-pipelines that ranks share out.

use std::cell::Cell;
use std::fmt;

thread_local! {
    static IS_INDEX_READ: Cell<bool> = const { Cell::new(false) };
}

/// Which of a pipeline's lanes is being built. Data sets and shards use it to select that lane's
/// share of the data. See [`lanes`](crate::lanes).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl Lane {
    /// This lane's number, from 0.
    pub fn index(self) -> usize {
        IS_INDEX_READ.set(true);
        self.index
    }

    /// Runs `build`, and tells whether that asked for a lane's number, as it must to divide the
    /// data by itself.
    pub(crate) fn watch<T>(self, build: impl FnOnce(Self) -> T) -> (T, bool) {
        let outer = IS_INDEX_READ.replace(false);
        (build(self), IS_INDEX_READ.replace(outer))
    }

    /// The number of lanes, over all ranks.
    pub fn count(self) -> usize {
        self.count
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lane {} of {}", self.index, self.count)
    }
}
