//! A window's accounts: what was read and taken, how much more may be read, and who waits.
//!
//! None of it depends on the items, so it is compiled once.

use std::sync::Arc;
use std::task::Waker;

use super::bounds::Bounds;
use crate::control::UNLIMITED;
use crate::exec::tuning::Shortage;
use crate::protocol::{MemoryBudget, Need, RunGate, Scope};
use crate::sync::{store_waker, wake};

/// A running count of events read or taken. The difference is what the window holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct EventCount {
    pub(super) slots: u64,
    epoch_ends: u64,
    bytes: usize,
}

impl EventCount {
    #[inline]
    pub(super) fn add(&mut self, is_epoch_end: bool, bytes: usize) {
        self.slots += 1;
        self.epoch_ends += u64::from(is_epoch_end);
        self.bytes = self.bytes.wrapping_add(bytes);
    }

    #[inline]
    fn items(self) -> u64 {
        self.slots - self.epoch_ends
    }
}

/// Demand counted from the start, so that it stays the same while it is being met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Demand {
    items: u64,
    /// The epoch ends that the consumer had seen when it asked.
    epoch_ends: u64,
}

impl Demand {
    #[inline]
    pub(super) fn after(taken: EventCount, more: u64) -> Self {
        Self {
            items: taken.items().saturating_add(more),
            epoch_ends: taken.epoch_ends,
        }
    }
}

/// What the consumer last told the driver: what it has taken, what it wants, and the depth.
#[derive(Clone, Copy, Debug)]
pub(super) struct Report {
    pub(super) taken: EventCount,
    pub(super) demand: Demand,
    pub(super) depth: u64,
}

/// What the driver may do before it has to take the lock again.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    /// The demand to pass upstream.
    pub(super) demand: u64,
    /// How many jobs it may submit.
    pub(super) jobs: u64,
}

/// How far the consumer has got, and what the finished results that it has not taken weigh.
#[derive(Clone, Copy, Debug)]
pub(in crate::exec) struct Usage {
    pub(in crate::exec) taken: u64,
    /// How many events the consumer has taken, or could take without waiting.
    pub(in crate::exec) published: u64,
    pub(in crate::exec) bytes: usize,
}

/// The window's answer to a [`Report`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Receipt {
    /// How many events the consumer may take before it must report again.
    pub(super) stride: u64,
    /// Why nothing is ready, if so.
    pub(super) shortage: Shortage,
}

/// What a window is told when it opens.
pub(super) struct Terms {
    pub(super) gate: RunGate,
    pub(super) bounds: Bounds,
    pub(super) budget: Arc<MemoryBudget>,
    need: Need,
}

impl Terms {
    pub(super) fn new(scope: &Scope, bounds: Bounds) -> Self {
        Self {
            gate: scope.gate.apart(),
            bounds,
            budget: scope.common.budget.clone(),
            need: scope.need,
        }
    }
}

/// The tasks to wake once the window's lock has been released.
#[must_use]
#[derive(Default)]
pub(super) struct Wakeups {
    consumer: Option<Waker>,
    driver: Option<Waker>,
    waiting_for_memory: Vec<Waker>,
}

impl Wakeups {
    pub(super) fn wake(self) {
        wake(self.consumer);
        wake(self.driver);
        self.waiting_for_memory.into_iter().for_each(Waker::wake);
    }
}

pub(super) struct Ledger {
    pub(super) read: EventCount,
    /// How many of the events that were read have their result.
    pub(super) finished: u64,
    /// How many of those are in order, and so may be taken.
    pub(super) published: u64,
    report: Report,
    /// The weight of the last item that finished later. Until there is one, assume the worst.
    last_weight: usize,
    /// Memory ran short lately, so each take up to this one is reported at once.
    eager_until: u64,
    driver_needs_room: bool,
    consumer: Option<Waker>,
    driver: Option<Waker>,
    /// They are woken when the consumer takes anything.
    waiting_for_memory: Vec<Waker>,
}

impl Ledger {
    pub(super) fn new(depth: u64) -> Self {
        Self {
            read: EventCount::default(),
            finished: 0,
            published: 0,
            report: Report {
                taken: EventCount::default(),
                demand: Demand::default(),
                depth,
            },
            last_weight: usize::MAX,
            eager_until: 0,
            driver_needs_room: false,
            consumer: None,
            driver: None,
            waiting_for_memory: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn depth(&self) -> u64 {
        self.report.depth
    }

    fn finished_bytes(&self) -> usize {
        self.read.bytes.wrapping_sub(self.report.taken.bytes)
    }

    /// Whether the window will be too heavy once its work has finished, if that is like the last.
    #[inline]
    fn is_heavy(&self, terms: &Terms) -> bool {
        terms.bounds.max_bytes.is_some_and(|max| {
            let unfinished = self.read.slots.saturating_sub(self.finished) as usize;
            let expected = unfinished.saturating_mul(self.last_weight);
            self.finished_bytes().saturating_add(expected) >= max
        })
    }

    #[inline]
    fn free_slots(&self) -> u64 {
        // A worker may finish an item, and the consumer take it, before the driver has counted it.
        let held = self.read.slots.saturating_sub(self.report.taken.slots);
        self.report.depth.saturating_sub(held)
    }

    /// What the driver may read, if anything.
    #[inline]
    pub(super) fn allowance(&mut self, terms: &Terms) -> Option<Allowance> {
        let demand = self.report.demand;
        self.driver_needs_room = self.free_slots() == 0 || self.is_heavy(terms);
        if self.driver_needs_room {
            return None;
        }
        if demand.items == UNLIMITED {
            let jobs = match terms.bounds.max_bytes {
                Some(_) => 1,
                None => self.free_slots().min(32),
            };
            let demand = UNLIMITED;
            return Some(Allowance { demand, jobs });
        }
        // An epoch's last batch may be short, and then fewer items are needed than
        // were asked for. Assume the worst until the consumer has seen that end.
        let unseen_ends = self.read.epoch_ends - demand.epoch_ends;
        let doubtful = unseen_ends.saturating_mul(terms.need.per_step - 1);
        let owed = demand
            .items
            .saturating_sub(self.read.items())
            .saturating_sub(doubtful);
        (owed > 0).then_some(Allowance {
            demand: owed,
            jobs: 1,
        })
    }

    /// The same, for a driver that is to be woken when the answer may change.
    pub(super) fn check_in(&mut self, terms: &Terms, driver: &Waker) -> Option<Allowance> {
        store_waker(&mut self.driver, driver);
        self.allowance(terms)
    }

    #[inline]
    pub(super) fn consumer_to_wake(&mut self, has_ready: bool) -> Option<Waker> {
        take_if(&mut self.consumer, has_ready)
    }

    pub(super) fn driver_to_wake(&mut self) -> Option<Waker> {
        self.driver.take()
    }

    /// Counts the weight of an item that was finished away from the driver.
    #[inline]
    pub(super) fn weigh_late(&mut self, bytes: usize) {
        self.read.bytes = self.read.bytes.wrapping_add(bytes);
        self.last_weight = bytes;
    }

    /// Who can go on, now that such items have come.
    pub(super) fn after_late_results(&mut self, terms: &Terms, has_ready: bool) -> Wakeups {
        // The results may weigh less than the driver had to assume.
        let may_read = terms.bounds.max_bytes.is_some()
            && self.driver_needs_room
            && self.allowance(terms).is_some();
        Wakeups {
            consumer: self.consumer_to_wake(has_ready),
            driver: take_if(&mut self.driver, may_read),
            ..Wakeups::default()
        }
    }

    /// Takes the report of a consumer that has collected what it can. If it `is_starved`, `consumer`
    /// is woken when an event is ready.
    pub(super) fn take_report(
        &mut self,
        terms: &Terms,
        report: Report,
        is_starved: bool,
        consumer: Option<&Waker>,
    ) -> (Receipt, Wakeups) {
        let stride = match terms.bounds.eager || report.taken.slots < self.eager_until {
            true => 1,
            // Slots are given back in bulk, to spare the driver wake-ups.
            false => (report.depth / 4).max(1),
        };
        let before = std::mem::replace(&mut self.report, report);
        let mut wakeups = Wakeups::default();
        if before.taken.slots < report.taken.slots {
            wakeups.waiting_for_memory = std::mem::take(&mut self.waiting_for_memory);
        }
        if let (true, Some(consumer)) = (is_starved, consumer) {
            store_waker(&mut self.consumer, consumer);
        }
        let has_room =
            self.driver_needs_room && self.free_slots() >= stride && !self.is_heavy(terms);
        wakeups.driver = take_if(&mut self.driver, before.demand != report.demand || has_room);
        let shortage = match (is_starved, self.driver_needs_room) {
            (false, _) => Shortage::None,
            (true, false) => Shortage::Input,
            (true, true) => Shortage::Results,
        };
        (Receipt { stride, shortage }, wakeups)
    }

    /// Sets the demand for so many `steps`, before the consumer has asked for them.
    pub(super) fn grant(&mut self, terms: &Terms, steps: u64) {
        let items = steps.saturating_mul(terms.need.per_step);
        let mut demand = Demand::after(self.report.taken, items);
        demand.items = demand.items.min(terms.need.most);
        self.report.demand = demand;
    }

    pub(super) fn usage(&self) -> Usage {
        Usage {
            taken: self.report.taken.slots,
            published: self.published,
            bytes: self.finished_bytes(),
        }
    }

    /// Has `waker` woken when the consumer takes an event.
    pub(super) fn wait_for_memory(&mut self, waker: &Waker) {
        self.eager_until = self.report.taken.slots + self.report.depth;
        let wakers = &mut self.waiting_for_memory;
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
        }
    }

    /// How many events are ready but not `taken`, and the bytes of all that are not, if any are
    /// weighed.
    pub(super) fn held(&self, taken: EventCount) -> (u64, Option<usize>) {
        let read = self.read.bytes;
        let bytes = (read > 0).then_some(read.wrapping_sub(taken.bytes));
        (self.published - taken.slots, bytes)
    }

    /// Gives up the wakers of those who work for the window.
    pub(super) fn forget_workers(&mut self) -> Wakeups {
        Wakeups {
            consumer: None,
            driver: self.driver.take(),
            waiting_for_memory: std::mem::take(&mut self.waiting_for_memory),
        }
    }
}

#[inline]
fn take_if(waker: &mut Option<Waker>, is_due: bool) -> Option<Waker> {
    waker.take_if(|_| is_due)
}
