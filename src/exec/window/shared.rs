//! The state between a window's driver, its workers and its consumer.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::task::Waker;

use super::bounds::Bounds;
use super::work::Done;
use crate::control::{CloseGuard, DemandListener, UNLIMITED};
use crate::exec::tuning::Shortage;
use crate::protocol::{Event, MemoryBudget, RunGate, Scope};
use crate::sync::{CachePadded, Mutex, store_waker, wake};

pub(super) struct Slot<T, P> {
    pub(super) event: Event<T>,
    pub(super) position: P,
    pub(super) bytes: usize,
}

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

pub(super) struct Shared<T, P> {
    state: CachePadded<Mutex<State<T, P>>>,
    pub(super) gate: RunGate,
    pub(super) bounds: Bounds,
    pub(super) budget: Arc<MemoryBudget>,
    per_step: u64,
    most: u64,
    _close_guard: CloseGuard,
}

struct State<T, P> {
    ready: Vec<Slot<T, P>>,
    /// The slots from ticket `next` on. The first is still being worked on.
    early: VecDeque<Option<Slot<T, P>>>,
    next: u64,
    spent: Vec<P>,
    read: EventCount,
    report: Report,
    consumer: Option<Waker>,
    driver: Option<Waker>,
    driver_needs_room: bool,
    /// How many of the events that were read have their result.
    finished: u64,
    /// The weight of the last item that finished later. Until there is one, assume the worst.
    last_weight: usize,
    /// Those who wait for memory. They are woken when the consumer takes anything.
    waiting_for_memory: Vec<Waker>,
    /// Memory ran short lately, so each take up to this one is reported at once.
    eager_until: u64,
}

impl<T, P> State<T, P> {
    /// Fills the first free slot at or after the ticket. An ordered window gives each item its own
    /// ticket, which keeps their order. An unordered one gives all the items of an epoch the same
    /// ticket, so they leave as they finish.
    #[inline(always)]
    fn fill(&mut self, done: Done<T, P>) {
        self.finished += 1;
        let slot = Slot {
            event: done.event,
            position: done.position,
            bytes: done.bytes,
        };
        let mut index = done.ticket.saturating_sub(self.next) as usize;
        while let Some(Some(_)) = self.early.get(index) {
            index += 1;
        }
        if index > 0 {
            if index >= self.early.len() {
                self.early.resize_with(index + 1, || None);
            }
            self.early[index] = Some(slot);
            return;
        }
        self.early.pop_front();
        self.publish(slot);
        while let Some(slot) = self.early.front_mut().and_then(Option::take) {
            self.early.pop_front();
            self.publish(slot);
        }
    }

    #[inline(always)]
    fn publish(&mut self, slot: Slot<T, P>) {
        // The consumer's core read this memory last, and each unlock waits for our
        // write to claim it. Claiming many slots at once overlaps those waits.
        const CLAIM: usize = 32;
        if self.ready.len().is_multiple_of(CLAIM) {
            let spare = self.ready.spare_capacity_mut().iter_mut();
            spare
                .take(CLAIM)
                .for_each(|slot| *slot = MaybeUninit::zeroed());
        }
        self.ready.push(slot);
        self.next += 1;
    }

    #[inline]
    fn consumer_to_wake(&mut self) -> Option<Waker> {
        take_if(&mut self.consumer, !self.ready.is_empty())
    }

    fn finished_bytes(&self) -> usize {
        self.read.bytes.wrapping_sub(self.report.taken.bytes)
    }

    /// What the window will weigh once its work has finished, if that is like the last.
    #[inline]
    fn expected_bytes(&self) -> usize {
        let unfinished = self.read.slots.saturating_sub(self.finished) as usize;
        let expected = unfinished.saturating_mul(self.last_weight);
        self.finished_bytes().saturating_add(expected)
    }

    #[inline]
    fn free_slots(&self) -> u64 {
        // A worker may finish an item, and the consumer take it, before the driver has counted it.
        let held = self.read.slots.saturating_sub(self.report.taken.slots);
        self.report.depth.saturating_sub(held)
    }
}

impl<T, P> Shared<T, P> {
    pub(super) fn new(scope: &Scope, bounds: Bounds, depth: u64) -> Self {
        let state = State {
            ready: Vec::new(),
            early: VecDeque::new(),
            next: 0,
            spent: Vec::new(),
            read: EventCount::default(),
            report: Report {
                taken: EventCount::default(),
                demand: Demand::default(),
                depth,
            },
            consumer: None,
            driver: None,
            driver_needs_room: false,
            finished: 0,
            last_weight: usize::MAX,
            waiting_for_memory: Vec::new(),
            eager_until: 0,
        };
        Self {
            state: CachePadded(Mutex::new(state)),
            gate: scope.gate.apart(),
            bounds,
            budget: scope.common.budget.clone(),
            per_step: scope.need.per_step,
            most: scope.need.most,
            _close_guard: CloseGuard::new(&scope.gate.pause),
        }
    }

    #[inline]
    fn is_heavy(&self, state: &State<T, P>) -> bool {
        matches!(self.bounds.max_bytes, Some(max) if state.expected_bytes() >= max)
    }

    /// What the driver may read, if anything.
    #[inline]
    fn allowance(&self, state: &mut State<T, P>) -> Option<Allowance> {
        let demand = state.report.demand;
        let is_full = state.free_slots() == 0 || self.is_heavy(state);
        state.driver_needs_room = is_full;
        if is_full {
            return None;
        }
        if demand.items == UNLIMITED {
            let is_weighed = self.bounds.max_bytes.is_some();
            return Some(Allowance {
                demand: UNLIMITED,
                jobs: if is_weighed {
                    1
                } else {
                    state.free_slots().min(32)
                },
            });
        }
        // An epoch's last batch may be short, and then fewer items are needed than
        // were asked for. Assume the worst until the consumer has seen that end.
        let unseen_ends = state.read.epoch_ends - demand.epoch_ends;
        let doubtful = unseen_ends.saturating_mul(self.per_step - 1);
        let owed = demand
            .items
            .saturating_sub(state.read.items())
            .saturating_sub(doubtful);
        (owed > 0).then_some(Allowance {
            demand: owed,
            jobs: 1,
        })
    }

    /// The driver's first call in each poll. It is woken when the answer may change.
    pub(super) fn check_in(&self, driver: &Waker) -> Option<Allowance> {
        let mut state = self.state.lock();
        store_waker(&mut state.driver, driver);
        self.allowance(&mut state)
    }

    /// Counts `jobs` items whose results will come later, and then `done`, if there is one. Returns
    /// the next allowance, and refills `spent` if it has run out.
    #[inline(always)]
    pub(super) fn admit(
        &self,
        jobs: u64,
        done: Option<Done<T, P>>,
        spent: &mut Vec<P>,
    ) -> Option<Allowance> {
        let mut state = self.state.lock();
        state.read.slots += jobs;
        if let Some(done) = done {
            state.read.add(done.event.is_epoch_end(), done.bytes);
            state.fill(done);
        }
        if std::mem::needs_drop::<P>() && spent.is_empty() {
            std::mem::swap(spent, &mut state.spent);
        }
        let allowance = self.allowance(&mut state);
        let consumer = state.consumer_to_wake();
        drop(state);
        wake(consumer);
        allowance
    }

    /// Takes the consumer's report, and refills its queue if that is empty. Returns how many events
    /// it may take before it must report again, and why nothing is ready, if so.
    pub(super) fn exchange(
        &self,
        report: Report,
        ready: &mut VecDeque<Slot<T, P>>,
        spent: &mut Vec<P>,
        consumer: Option<&Waker>,
    ) -> (u64, Shortage) {
        let mut state = self.state.lock();
        let stride = match self.bounds.eager || report.taken.slots < state.eager_until {
            true => 1,
            // Slots are given back in bulk, to spare the driver wake-ups.
            false => (report.depth / 4).max(1),
        };
        let before = std::mem::replace(&mut state.report, report);
        let demand_changed = before.demand != report.demand;
        let waiting_for_memory = match before.taken.slots < report.taken.slots {
            true => std::mem::take(&mut state.waiting_for_memory),
            false => Vec::new(),
        };
        state.spent.append(spent);
        if ready.is_empty() {
            let drained = std::mem::take(ready).into();
            *ready = std::mem::replace(&mut state.ready, drained).into();
        }
        if let Some(consumer) = consumer
            && ready.is_empty()
        {
            store_waker(&mut state.consumer, consumer);
        }
        let has_room =
            state.driver_needs_room && state.free_slots() >= stride && !self.is_heavy(&state);
        let shortage = match (ready.is_empty(), state.driver_needs_room) {
            (false, _) => Shortage::None,
            (true, false) => Shortage::Input,
            (true, true) => Shortage::Results,
        };
        let driver = take_if(&mut state.driver, demand_changed || has_room);
        drop(state);
        wake(driver);
        waiting_for_memory.into_iter().for_each(Waker::wake);
        (stride, shortage)
    }

    /// Takes results that were finished away from the driver, and returns the window's depth.
    pub(super) fn complete(&self, results: impl IntoIterator<Item = Done<T, P>>) -> u64 {
        let mut state = self.state.lock();
        for done in results {
            if matches!(done.event, Event::Item(..)) {
                state.read.bytes = state.read.bytes.wrapping_add(done.bytes);
                state.last_weight = done.bytes;
            }
            state.fill(done);
        }
        // The results may weigh less than the driver had to assume.
        let may_read = self.bounds.max_bytes.is_some()
            && state.driver_needs_room
            && self.allowance(&mut state).is_some();
        let driver = take_if(&mut state.driver, may_read);
        let (consumer, depth) = (state.consumer_to_wake(), state.report.depth);
        drop(state);
        wake(consumer);
        wake(driver);
        depth
    }

    /// Returns what `room` makes of the window's usage. If that is zero, `waker` is woken when the
    /// consumer takes an event. So `room` must not be zero if no event is ready or under way.
    pub(super) fn poll_room(&self, waker: &Waker, room: impl FnOnce(Usage) -> u64) -> u64 {
        let mut state = self.state.lock();
        let room = room(Usage {
            taken: state.report.taken.slots,
            published: state.next,
            bytes: state.finished_bytes(),
        });
        if room == 0 {
            state.eager_until = state.report.taken.slots + state.report.depth;
            add_waker(&mut state.waiting_for_memory, waker);
        }
        room
    }

    /// How many slots are ready here, and the bytes that have not been `taken`, if any are weighed.
    pub(super) fn held(&self, taken: EventCount) -> (usize, Option<usize>) {
        let state = self.state.lock();
        let read = state.read.bytes;
        (
            state.ready.len(),
            (read > 0).then_some(read.wrapping_sub(taken.bytes)),
        )
    }

    /// Ends the window. Its items go back to the driver's thread to be freed.
    pub(super) fn cancel(&self, undelivered: &mut VecDeque<Slot<T, P>>) {
        self.gate.cancel();
        let mut state = self.state.lock();
        state.ready.extend(undelivered.drain(..));
        let driver = state.driver.take();
        drop(state);
        wake(driver);
    }

    /// Frees the items of a cancelled window, outside the lock.
    pub(super) fn clear(&self) {
        let mut state = self.state.lock();
        let ready = std::mem::take(&mut state.ready);
        // A driver that shares its thread is kept alive by its wakers, and holds this in turn.
        let wakers = (
            state.driver.take(),
            std::mem::take(&mut state.waiting_for_memory),
        );
        drop(state);
        drop((ready, wakers));
    }
}

impl<T: Send, P: Send> DemandListener for Shared<T, P> {
    fn grant(&self, steps: u64) {
        let mut state = self.state.lock();
        let mut demand = Demand::after(state.report.taken, steps.saturating_mul(self.per_step));
        demand.items = demand.items.min(self.most);
        state.report.demand = demand;
        let driver = state.driver.take();
        drop(state);
        wake(driver);
    }
}

#[inline]
fn take_if(waker: &mut Option<Waker>, is_due: bool) -> Option<Waker> {
    waker.take_if(|_| is_due)
}

fn add_waker(wakers: &mut Vec<Waker>, waker: &Waker) {
    if !wakers.iter().any(|known| known.will_wake(waker)) {
        wakers.push(waker.clone());
    }
}
