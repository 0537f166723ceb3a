//! Turns a pipeline's memory budget into a number of slots.
//!
//! The size of an item of any type cannot be seen. Nor does the process's memory tell: a window
//! grows while it is empty of results, and fills only later, when the trainer pauses. But memory
//! has to be written, so the CPU time that a lap took puts a bound on what its items weigh.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::exec::cores;
use crate::exec::machine::{memory, process_time};
use crate::stage::Budget;

/// About what one core can write to memory in a second.
const BYTES_PER_CPU_SECOND: f64 = 16e9;

/// One window's equal share of the budget.
#[derive(Debug)]
pub(super) struct Allowance {
    budget: Arc<Budget>,
    cpu_time: Option<Duration>,
}

impl Allowance {
    pub(super) fn new(budget: &Arc<Budget>) -> Self {
        budget.windows.fetch_add(1, Relaxed);
        Self {
            budget: budget.clone(),
            cpu_time: process_time(),
        }
    }

    /// How many slots it pays for, given that `slots` have passed in the `lap` since the last call.
    pub(super) fn most_slots(&mut self, slots: u64, lap: Duration) -> u64 {
        let before = std::mem::replace(&mut self.cpu_time, process_time());
        let used = self.cpu_time.zip(before).map(|(now, before)| now - before);
        // The pipeline's clock stood still in a pause, but the process's did not.
        let all_cores = lap.saturating_mul(cores() as u32);
        let used = used.map_or(all_cores, |used| used.min(all_cores));
        let weight = used.as_secs_f64() * BYTES_PER_CPU_SECOND;
        let bytes = self.budget.bytes.unwrap_or_else(|| memory() / 4);
        let share = bytes / self.budget.windows.load(Relaxed);
        (slots as f64 * share as f64 / weight.max(1.0)) as u64
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.budget.windows.fetch_sub(1, Relaxed);
    }
}
