//! Turns a pipeline's memory budget into a number of slots.
//!
//! The size of an item of an arbitrary type cannot be measured. The process's memory use is no
//! guide either: a window grows while it is empty of results, and fills only later, when the
//! trainer pauses. But memory has to be written, so the CPU time that the pipeline took puts a
//! bound on the size of its items.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::exec::machine::memory;
use crate::protocol::MemoryBudget;

/// About what one core can write to memory in a nanosecond.
const BYTES_PER_CPU_NANO: f64 = 16.0;

/// One window's equal share of the budget.
#[derive(Debug)]
pub(super) struct BudgetShare {
    budget: Arc<MemoryBudget>,
    cpu_nanos: u64,
}

impl BudgetShare {
    pub(super) fn new(budget: &Arc<MemoryBudget>) -> Self {
        budget.windows.fetch_add(1, Relaxed);
        Self {
            budget: budget.clone(),
            cpu_nanos: budget.cpu_nanos.load(Relaxed),
        }
    }

    /// How many slots this share pays for, given that `slots` have passed since the last call, and
    /// `tensor_bytes` are known to have been made.
    pub(super) fn most_slots(&mut self, slots: u64, tensor_bytes: u64) -> u64 {
        let before = std::mem::replace(&mut self.cpu_nanos, self.budget.cpu_nanos.load(Relaxed));
        let weight = (self.cpu_nanos - before) as f64 * BYTES_PER_CPU_NANO;
        let bytes = self.budget.bytes.unwrap_or_else(|| memory() / 4);
        let share = bytes / self.budget.windows.load(Relaxed);
        (slots as f64 * share as f64 / weight.max(tensor_bytes.max(1) as f64)) as u64
    }
}

impl Drop for BudgetShare {
    fn drop(&mut self) {
        self.budget.windows.fetch_sub(1, Relaxed);
    }
}
