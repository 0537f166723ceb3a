//! Charges what one thread does to the pipeline's memory budget.

use std::time::Duration;

use super::machine::{resident_bytes, thread_faults, thread_time};
use crate::protocol::MemoryBudget;

/// One page fault can bring in a whole huge page.
const MOST_PER_FAULT: u64 = 2 << 20;

/// What some work has cost.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub(super) cpu_time: Duration,
    /// How far the process grew meanwhile, as far as this thread can have caused that.
    pub(super) growth: u64,
}

#[derive(Clone, Copy)]
struct Counters {
    cpu_time: Duration,
    faults: u64,
    resident: u64,
}

impl Counters {
    fn read(budget: &MemoryBudget) -> Self {
        let is_watched = budget.growth.is_some();
        Self {
            cpu_time: thread_time(),
            faults: is_watched.then(thread_faults).flatten().unwrap_or(0),
            resident: is_watched.then(resident_bytes).flatten().unwrap_or(0),
        }
    }
}

/// Charges this thread's work until it is dropped.
pub(super) struct Charge<'a> {
    budget: &'a MemoryBudget,
    /// The counters when the thread was last charged. It is `None` after `finish`.
    charged: Option<Counters>,
}

impl<'a> Charge<'a> {
    /// Reading the counters takes system calls, so this is `None` unless a window tunes itself.
    pub(super) fn start(budget: &'a MemoryBudget) -> Option<Self> {
        budget.is_in_use().then(|| Self {
            budget,
            charged: Some(Counters::read(budget)),
        })
    }

    /// Charges the work so far, and returns its cost.
    pub(super) fn settle(&mut self) -> Cost {
        let Some(charged) = &mut self.charged else {
            return Cost::default();
        };
        let now = Counters::read(self.budget);
        let before = std::mem::replace(charged, now);
        let touched = now.faults.saturating_sub(before.faults) * MOST_PER_FAULT;
        let cost = Cost {
            cpu_time: now.cpu_time.saturating_sub(before.cpu_time),
            growth: now.resident.saturating_sub(before.resident).min(touched),
        };
        self.budget.charge(cost.cpu_time);
        if let Some(growth) = &self.budget.growth {
            growth.add(cost.growth, now.resident);
        }
        cost
    }

    pub(super) fn finish(&mut self) -> Cost {
        let cost = self.settle();
        self.charged = None;
        cost
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.settle();
    }
}
