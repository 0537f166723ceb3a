//! Turns a pipeline's memory budget into a number of slots.
//!
//! The size of an item of any type cannot be seen. Nor does the process's memory tell: a window
//! grows while it is empty of results, and fills only later, when the trainer pauses. But memory
//! has to be written, so the CPU time that the pipeline took puts a bound on what its items weigh.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::machine::{memory, thread_time};
use crate::stage::Budget;

/// About what one core can write to memory in a nanosecond.
const BYTES_PER_CPU_NANO: f64 = 16.0;

/// Adds this thread's CPU time to the budget's books, until it is dropped.
pub(super) struct Charge<'a> {
    budget: &'a Budget,
    began: Duration,
}

impl<'a> Charge<'a> {
    /// It asks the kernel, so it does nothing unless a window is tuning itself.
    pub(super) fn to(budget: &'a Budget) -> Option<Self> {
        (budget.windows.load(Relaxed) > 0).then(|| Self {
            budget,
            began: thread_time(),
        })
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        let used = thread_time().saturating_sub(self.began);
        self.budget
            .cpu_nanos
            .fetch_add(used.as_nanos() as u64, Relaxed);
    }
}

/// One window's equal share of the budget.
#[derive(Debug)]
pub(super) struct Allowance {
    budget: Arc<Budget>,
    cpu_nanos: u64,
}

impl Allowance {
    pub(super) fn new(budget: &Arc<Budget>) -> Self {
        budget.windows.fetch_add(1, Relaxed);
        Self {
            budget: budget.clone(),
            cpu_nanos: budget.cpu_nanos.load(Relaxed),
        }
    }

    /// How many slots it pays for, given that `slots` have passed since the last call, and
    /// `tensor_bytes` are known to have been made.
    pub(super) fn most_slots(&mut self, slots: u64, tensor_bytes: u64) -> u64 {
        let before = std::mem::replace(&mut self.cpu_nanos, self.budget.cpu_nanos.load(Relaxed));
        let weight = (self.cpu_nanos - before) as f64 * BYTES_PER_CPU_NANO;
        let bytes = self.budget.bytes.unwrap_or_else(|| memory() / 4);
        let share = bytes / self.budget.windows.load(Relaxed);
        (slots as f64 * share as f64 / weight.max(tensor_bytes.max(1) as f64)) as u64
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.budget.windows.fetch_sub(1, Relaxed);
    }
}
