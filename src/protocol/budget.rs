//! The memory that a pipeline's windows may grow into. `exec/tuning/budget.rs` shares it out.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// The memory that a run's self-tuning windows may grow into.
#[derive(Debug, Default)]
pub(crate) struct MemoryBudget {
    /// `None` for the default.
    pub(crate) bytes: Option<usize>,
    /// What the process held when the run was opened. It is read only if `bytes` is set.
    pub(crate) resident_before: Option<u64>,
    /// How many windows share it.
    pub(crate) windows: AtomicUsize,
    /// The CPU time of the background stages, while there are any such windows.
    pub(crate) cpu_nanos: AtomicU64,
}

impl MemoryBudget {
    /// Whether any window sizes itself by this budget.
    pub(crate) fn is_in_use(&self) -> bool {
        self.windows.load(Relaxed) > 0
    }

    pub(crate) fn charge(&self, cpu_time: Duration) {
        self.cpu_nanos
            .fetch_add(cpu_time.as_nanos() as u64, Relaxed);
    }
}
