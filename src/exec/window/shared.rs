//! The state between a window's driver, its workers and its consumer.
//!
//! Only the driver's loop, which runs for each item, knows the type of the slots. All else sees the
//! same value as a `Shared<dyn AnySlots>`, and so is compiled once.

use std::any::Any;
use std::task::Waker;

use super::ledger::{Allowance, EventCount, Ledger, Receipt, Report, Terms, Usage};
use super::slots::{AnySlots, Leftovers, Slots};
use super::work::Done;
use crate::control::CloseGuard;
use crate::outlined::Outlined;
use crate::sync::{CachePadded, Mutex, wake};

pub(super) struct Shared<S: ?Sized = dyn AnySlots> {
    pub(super) terms: Outlined<Terms>,
    /// What the consumer held when it was dropped.
    undelivered: Mutex<Option<Leftovers>>,
    state: CachePadded<Mutex<State<S>>>,
}

/// It passes between two cores for every few items, so each cache line of it costs time.
struct State<S: ?Sized> {
    ledger: Ledger,
    slots: S,
}

impl<T: Send + 'static, P: Send + 'static> Shared<Slots<T, P>> {
    pub(super) fn new(terms: Outlined<Terms>, depth: u64) -> Self {
        let (ledger, undelivered) = (Ledger::new(depth), Mutex::default());
        let slots = Slots::new(CloseGuard::new(&terms.gate.pause));
        let state = CachePadded(Mutex::new(State { ledger, slots }));
        Self {
            terms,
            undelivered,
            state,
        }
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
        let terms = &*self.terms;
        let mut state = self.state.lock();
        let State { ledger, slots } = &mut *state;
        ledger.read.slots += jobs;
        if let Some(done) = done {
            ledger.read.add(done.event.is_epoch_end(), done.bytes);
            slots.fill(ledger, done);
        }
        if std::mem::needs_drop::<P>() && spent.is_empty() {
            std::mem::swap(spent, &mut slots.spent);
        }
        let allowance = ledger.allowance(terms);
        let consumer = ledger.consumer_to_wake(slots.has_ready());
        drop(state);
        wake(consumer);
        allowance
    }
}

impl Shared {
    /// The driver's first call in each poll. It is woken when the answer may change.
    pub(super) fn check_in(&self, driver: &Waker) -> Option<Allowance> {
        self.state.lock().ledger.check_in(&self.terms, driver)
    }

    /// Its last call, which counts the `jobs` that it has not had admitted.
    pub(super) fn check_out(&self, jobs: u64) {
        let ledger = &mut self.state.lock().ledger;
        ledger.read.slots += jobs;
        // This notes whether the driver has stopped for lack of room.
        ledger.allowance(&self.terms);
    }

    /// Takes the consumer's report, and trades with its `Hand`. If that is left empty, `consumer` is
    /// woken when an event is ready.
    pub(super) fn exchange(
        &self,
        report: Report,
        hand: &mut dyn Any,
        consumer: Option<&Waker>,
    ) -> Receipt {
        let mut state = self.state.lock();
        let is_starved = state.slots.trade(hand);
        let (receipt, wakeups) =
            (state.ledger).take_report(&self.terms, report, is_starved, consumer);
        drop(state);
        wakeups.wake();
        receipt
    }

    /// Takes a `Vec` of results that were finished away from the driver, and returns the depth.
    pub(super) fn complete(&self, results: &mut dyn Any) -> u64 {
        let mut state = self.state.lock();
        let State { ledger, slots } = &mut *state;
        slots.fill_late(ledger, results);
        let wakeups = ledger.after_late_results(&self.terms, slots.has_ready());
        let depth = ledger.depth();
        drop(state);
        wakeups.wake();
        depth
    }

    /// Returns what `room` makes of the window's usage. If that is zero, `waker` is woken when the
    /// consumer takes an event. So `room` must not be zero if no event is ready or under way.
    pub(super) fn poll_room(&self, waker: &Waker, room: impl FnOnce(Usage) -> u64) -> u64 {
        let ledger = &mut self.state.lock().ledger;
        let room = room(ledger.usage());
        if room == 0 {
            ledger.wait_for_memory(waker);
        }
        room
    }

    /// See [`Ledger::held`].
    pub(super) fn held(&self, taken: EventCount) -> (u64, Option<usize>) {
        self.state.lock().ledger.held(taken)
    }

    /// Has the driver read for so many `steps`, before the consumer asks.
    pub(super) fn grant(&self, steps: u64) {
        let mut state = self.state.lock();
        state.ledger.grant(&self.terms, steps);
        let driver = state.ledger.driver_to_wake();
        drop(state);
        wake(driver);
    }

    /// Ends the window. Its items go back to the driver's thread to be freed.
    pub(super) fn cancel(&self, undelivered: Leftovers) {
        *self.undelivered.lock() = Some(undelivered);
        self.terms.gate.cancel();
        let driver = self.state.lock().ledger.driver_to_wake();
        wake(driver);
    }

    /// Frees the items of a cancelled window, outside the lock.
    pub(super) fn clear(&self) {
        let undelivered = self.undelivered.lock().take();
        let mut state = self.state.lock();
        let items = (undelivered, state.slots.take_ready());
        // A driver that shares its thread is kept alive by its wakers, and holds this in turn.
        let wakers = state.ledger.forget_workers();
        drop(state);
        drop((items, wakers));
    }
}
