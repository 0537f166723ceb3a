//! Counts the pool threads that work for one stage.
//!
//! The count lives under the same lock as the stage's queue. A worker leaves only while it holds
//! that lock, and work is added only under it too. So new work is either seen by a worker that is
//! still counted, or finds room to start another. It is never left with no worker.

use std::sync::Arc;

use crate::exec::pool::{self, Task};

#[derive(Debug, Default)]
pub(super) struct RunningWorkers(usize);

impl RunningWorkers {
    /// Counts `wanted` more workers, or as many as `limit` leaves room for.
    #[inline]
    pub(super) fn add(&mut self, wanted: usize, limit: usize) -> NewWorkers {
        let new = wanted.min(limit.saturating_sub(self.0));
        self.0 += new;
        NewWorkers(new)
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.0
    }

    /// Whether a worker should leave, because the limit has been lowered.
    pub(super) fn exceed(&self, limit: usize) -> bool {
        self.0 > limit
    }

    /// A worker calls this as the last thing that it does under the lock.
    pub(super) fn leave(&mut self) {
        self.0 -= 1;
    }
}

/// Workers that are counted, and have yet to be started.
#[must_use = "they are counted as running, so they must be spawned"]
pub(super) struct NewWorkers(usize);

impl NewWorkers {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0 == 0
    }

    /// Starts the workers. Release the lock first: if no thread can be started, the task runs on
    /// the caller's.
    #[inline]
    pub(super) fn spawn(self, task: &Arc<impl Task + 'static>) {
        (0..self.0).for_each(|_| pool::spawn(task.clone()));
    }
}
