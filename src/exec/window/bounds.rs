//! The limits that a stage sets on its window.

use std::sync::Arc;

use crate::exec::busy::BusyTimer;
use crate::exec::memory::BudgetShare;
use crate::exec::tuning::WorkerCount;

/// How many events a window may hold.
#[derive(Clone, Debug)]
pub(crate) enum Depth {
    Fixed(usize),
    /// A tuner sets it from the workers' load, and never below `per_worker` for each of them.
    Tuned {
        per_worker: usize,
        workers: Arc<WorkerCount>,
        timer: BusyTimer,
    },
}

/// The limits of a window, and the order in which it hands items on.
#[derive(Clone, Debug)]
pub(crate) struct Bounds {
    pub(crate) depth: Depth,
    /// Reading stops while the items held, or expected from unfinished work, weigh this much.
    pub(crate) max_bytes: Option<usize>,
    /// Set if the pipeline's memory budget bounds the window.
    pub(crate) budget: Option<Arc<BudgetShare>>,
    /// Refill after every item, and not after a quarter of the window.
    pub(crate) eager: bool,
    /// If not, items leave as they finish, though never outside their epoch.
    pub(crate) ordered: bool,
}

impl Bounds {
    pub(crate) fn new(depth: Depth) -> Self {
        Self {
            depth,
            max_bytes: None,
            budget: None,
            eager: false,
            ordered: true,
        }
    }
}
