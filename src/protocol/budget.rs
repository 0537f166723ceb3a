//! The memory that a pipeline's windows may grow into. `exec/memory.rs` shares it out.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// The memory that a run's self-tuning windows may grow into.
#[derive(Debug, Default)]
pub(crate) struct MemoryBudget {
    /// `None` for the default.
    pub(crate) bytes: Option<usize>,
    /// It is watched only if `bytes` is set.
    pub(crate) growth: Option<Arc<Growth>>,
    /// How many windows share it.
    pub(crate) windows: AtomicUsize,
    /// The CPU time of the background stages, while there are any such windows.
    pub(crate) cpu_nanos: AtomicU64,
}

/// How far a pipeline has made the process grow. It lasts through resets and restores, which would
/// otherwise each start from what the last run left behind.
#[derive(Debug)]
pub(crate) struct Growth {
    /// The least that the process has held since the pipeline was first opened.
    least_resident: AtomicU64,
    /// All that the process grew by while the pipeline's threads were touching new memory.
    caused: AtomicU64,
}

impl Growth {
    pub(crate) fn new(resident: u64) -> Self {
        Self {
            least_resident: resident.into(),
            caused: 0.into(),
        }
    }

    /// Notes that a thread has caused `bytes` of growth, and that the process now holds `resident`.
    pub(crate) fn add(&self, bytes: u64, resident: u64) {
        self.least_resident.fetch_min(resident, Relaxed);
        self.caused.fetch_add(bytes, Relaxed);
    }

    /// The most that the pipeline can have added to a process that now holds `resident` bytes.
    pub(crate) fn at(&self, resident: u64) -> u64 {
        let least = self.least_resident.load(Relaxed);
        resident
            .saturating_sub(least)
            .min(self.caused.load(Relaxed))
    }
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
