//! How many workers a parallel stage may have.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::sleep::SleepSampler;

/// The limit that a stage's workers obey, and that its tuner may change.
#[derive(Debug)]
pub(crate) struct WorkerCount {
    limit: AtomicUsize,
    /// Measures how much the workers sleep. It is `None` if their number is not tuned.
    pub(in crate::exec) sleep: Option<SleepSampler>,
}

impl WorkerCount {
    pub(crate) fn new(limit: usize, is_tuned: bool) -> Self {
        Self {
            limit: AtomicUsize::new(limit),
            sleep: is_tuned.then(SleepSampler::default),
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub(super) fn set(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
    }
}
