//! Keeps a self-tuning window within its share of the pipeline's memory budget.
//!
//! The size of an item of an arbitrary type cannot be measured, but two things bound it:
//!
//! - Memory has to be written, so an item weighs no more than its CPU time could write. That bound
//!   is always at hand, but it is far too high for an item that is mostly computation.
//! - All the items together weigh no more than the pipeline's threads have made the process grow.
//!   That bound is tighter, but it counts all else that they keep too, such as a shuffle buffer.
//!
//! So work may start if either bound leaves room for it. The second is used only for a budget that
//! the user has set. The default one is large, and lets a window hold what it starts with.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::charge::{Charge, Cost};
use super::machine::{resident_bytes, usable_memory};
use crate::protocol::MemoryBudget;

/// About what one core can write to memory in a nanosecond.
const BYTES_PER_CPU_NANO: u64 = 16;

/// One window's equal share of the budget.
#[derive(Debug)]
pub(crate) struct BudgetShare {
    budget: Arc<MemoryBudget>,
    /// The window may always hold this many items.
    least: u64,
    /// The part of the budget's CPU time that this window's own workers took.
    workers_nanos: AtomicU64,
}

/// Upper bounds on the bytes of one result.
#[derive(Clone, Copy, Debug)]
pub(super) struct ItemSize {
    /// What the latest items' CPU time could have written.
    by_cpu: u64,
    /// The most that the process has lately grown by while one was made.
    by_growth: u64,
}

impl ItemSize {
    /// The size after `items` more were made, at `cost` in all.
    pub(super) fn after(before: Option<Self>, items: usize, cost: Cost) -> Self {
        let remembered = before.map_or(0, |size| size.by_growth - size.by_growth / 64);
        Self {
            by_cpu: (cost.cpu_time.as_nanos() as u64 * BYTES_PER_CPU_NANO / items as u64).max(1),
            by_growth: remembered.max(cost.growth / items as u64).max(1),
        }
    }
}

impl BudgetShare {
    /// `usual` is the depth that the window starts with. One that `fills_rows` may always hold that.
    pub(crate) fn new(budget: &Arc<MemoryBudget>, usual: usize, fills_rows: bool) -> Self {
        budget.windows.fetch_add(1, Relaxed);
        let is_strict = budget.bytes.is_some() && !fills_rows;
        Self {
            budget: budget.clone(),
            workers_nanos: 0.into(),
            least: if is_strict { 1 } else { usual as u64 },
        }
    }

    pub(super) fn is_set_by_user(&self) -> bool {
        self.budget.bytes.is_some()
    }

    fn bytes(&self) -> u64 {
        let all = self.budget.bytes.unwrap_or_else(|| usable_memory() / 4);
        (all / self.budget.windows.load(Relaxed)) as u64
    }

    /// What the pipeline's background work could have written since it began.
    pub(super) fn written(&self) -> u64 {
        self.budget
            .cpu_nanos
            .load(Relaxed)
            .saturating_mul(BYTES_PER_CPU_NANO)
    }

    /// Notes work of this window's own workers, which makes results and not inputs.
    pub(super) fn add_workers_cost(&self, cost: Cost) {
        self.workers_nanos
            .fetch_add(cost.cpu_time.as_nanos() as u64, Relaxed);
    }

    /// What the rest of the pipeline could have written.
    fn written_by_others(&self) -> u64 {
        let own = self
            .workers_nanos
            .load(Relaxed)
            .saturating_mul(BYTES_PER_CPU_NANO);
        self.written().saturating_sub(own)
    }

    /// How far the pipeline has made the process grow, if that is being watched.
    fn growth(&self) -> Option<u64> {
        Some(self.budget.growth.as_ref()?.at(resident_bytes()?))
    }

    /// How many slots the share pays for, if `slots` of them weigh `bytes`.
    pub(super) fn slots(&self, slots: u64, bytes: u64) -> u64 {
        (slots as f64 * self.bytes() as f64 / bytes.max(1) as f64) as u64
    }

    /// How long each of `workers` may work before its results must be counted.
    pub(super) fn time_for_each(&self, workers: usize) -> Duration {
        Duration::from_nanos(self.bytes() / workers as u64 / BYTES_PER_CPU_NANO)
    }

    /// How many of `wanted` more jobs may start, beside `held` that have started and have not been
    /// taken. Of those, `unfinished` have yet to take their memory.
    pub(super) fn room(
        &self,
        wanted: u64,
        held: u64,
        unfinished: u64,
        size: Option<ItemSize>,
    ) -> u64 {
        let slots = size.map_or(0, |size| self.bytes() / size.by_cpu);
        let by_cpu = slots.max(self.least).saturating_sub(held);
        let by_growth = || {
            let free = (self.budget.bytes? as u64).saturating_sub(self.growth()?);
            let each = size?.by_growth.min(size?.by_cpu);
            Some((free / each).saturating_sub(unfinished))
        };
        match by_cpu >= wanted {
            true => wanted,
            false => by_growth().unwrap_or(0).max(by_cpu).min(wanted),
        }
    }
}

impl Drop for BudgetShare {
    fn drop(&mut self) {
        self.budget.windows.fetch_sub(1, Relaxed);
    }
}

/// Stops a window's driver if the items that it reads may be too large, before any is mapped.
#[derive(Debug)]
pub(super) struct InputWatch {
    share: Arc<BudgetShare>,
    /// Some tickets, each with what had been written before that item was read. Oldest first.
    history: VecDeque<(u64, u64)>,
    last_check: Instant,
}

impl InputWatch {
    const INTERVAL: Duration = Duration::from_micros(200);

    pub(super) fn new(share: Arc<BudgetShare>) -> Self {
        Self {
            history: VecDeque::from([(0, share.written_by_others())]),
            share,
            last_check: Instant::now(),
        }
    }

    /// Whether it is time to call `has_room` again, before reading the item with this ticket.
    #[inline]
    pub(super) fn is_due(&self, ticket: u64) -> bool {
        (self.share.is_set_by_user() || ticket.is_multiple_of(32))
            && self.last_check.elapsed() > Self::INTERVAL
    }

    /// Adds the driver's own work so far to what has been written.
    pub(super) fn record(&mut self, ticket: u64, charge: &mut Option<Charge<'_>>) {
        self.last_check = Instant::now();
        if let Some(charge) = charge {
            charge.settle();
        }
        if self.history.back().is_some_and(|&(last, _)| last == ticket) {
            self.history.pop_back();
        }
        self.history
            .push_back((ticket, self.share.written_by_others()));
    }

    /// Whether one more may be read, beside those from ticket `taken` up to `next`.
    pub(super) fn has_room(&mut self, taken: u64, next: u64) -> bool {
        while self
            .history
            .get(1)
            .is_some_and(|&(ticket, _)| ticket <= taken)
        {
            self.history.pop_front();
        }
        let share = &*self.share;
        // Inputs get half of the growth, so that workers still have room for their results.
        let has_grown_little = || Some(share.growth()? < share.budget.bytes? as u64 / 2);
        next.saturating_sub(taken) < share.least
            || share.written_by_others().saturating_sub(self.history[0].1) <= share.bytes()
            || has_grown_little().unwrap_or(false)
    }
}
