//! A window's results, which are put back in order here.

use std::any::Any;
use std::collections::VecDeque;
use std::mem::MaybeUninit;

use super::ledger::Ledger;
use super::work::{Done, typed};
use crate::control::CloseGuard;
use crate::protocol::Event;

/// How many slots are claimed at once.
const CLAIM: usize = 32;

pub(super) struct Slot<T, P> {
    pub(super) event: Event<T>,
    pub(super) position: P,
    pub(super) bytes: usize,
}

/// What the consumer holds, and trades with the window in bulk.
pub(super) struct Hand<T, P> {
    pub(super) ready: VecDeque<Slot<T, P>>,
    /// Positions whose memory the driver can use again.
    pub(super) spent: Vec<P>,
}

/// Items on their way to the thread that frees them.
pub(super) type Leftovers = Box<dyn Send>;

/// [`Slots`] of any type. What is passed to them must be of that type too.
pub(super) trait AnySlots: Send {
    /// Fills a slot from each of a `Vec` of [`Done`], which were finished away from the driver.
    fn fill_late(&mut self, ledger: &mut Ledger, results: &mut dyn Any);

    /// Takes a [`Hand`]'s spent positions, and refills it if it is empty. Returns whether it still is.
    fn trade(&mut self, hand: &mut dyn Any) -> bool;

    fn has_ready(&self) -> bool;

    fn take_ready(&mut self) -> Leftovers;
}

pub(super) struct Slots<T, P> {
    ready: Vec<Slot<T, P>>,
    /// The slots after those that were published. The first is still being worked on.
    early: VecDeque<Option<Slot<T, P>>>,
    pub(super) spent: Vec<P>,
    /// This field is dropped last, so that `close` waits until the others have been freed.
    _close_guard: CloseGuard,
}

impl<T, P> Slots<T, P> {
    #[inline]
    pub(super) fn new(close_guard: CloseGuard) -> Self {
        Self {
            ready: Vec::new(),
            early: VecDeque::new(),
            spent: Vec::new(),
            _close_guard: close_guard,
        }
    }

    /// Fills the first free slot at or after the ticket. An ordered window gives each item its own
    /// ticket, which keeps their order. An unordered one gives all the items of an epoch the same
    /// ticket, so they leave as they finish.
    #[inline(always)]
    pub(super) fn fill(&mut self, ledger: &mut Ledger, done: Done<T, P>) {
        ledger.finished += 1;
        let index = done.ticket.saturating_sub(ledger.published) as usize;
        let slot = Slot {
            event: done.event,
            position: done.position,
            bytes: done.bytes,
        };
        match index == 0 && self.early.is_empty() {
            true => self.publish(ledger, slot),
            false => self.sort_in(ledger, index, slot),
        }
    }

    #[inline(never)]
    fn sort_in(&mut self, ledger: &mut Ledger, mut index: usize, slot: Slot<T, P>) {
        while let Some(Some(_)) = self.early.get(index) {
            index += 1;
        }
        if index > 0 {
            while self.early.len() < index {
                self.early.push_back(None);
            }
            match self.early.get_mut(index) {
                Some(free) => *free = Some(slot),
                None => self.early.push_back(Some(slot)),
            }
            return;
        }
        let mut next = Some(slot);
        while let Some(slot) = next {
            self.early.pop_front();
            self.publish(ledger, slot);
            next = self.early.front_mut().and_then(Option::take);
        }
    }

    #[inline(always)]
    fn publish(&mut self, ledger: &mut Ledger, slot: Slot<T, P>) {
        if self.ready.len().is_multiple_of(CLAIM) {
            self.claim();
        }
        self.ready.push(slot);
        ledger.published += 1;
    }

    /// The consumer's core read this memory last, and each unlock waits for our write to claim it.
    /// Claiming many slots at once overlaps those waits.
    #[inline(never)]
    fn claim(&mut self) {
        let spare = self.ready.spare_capacity_mut();
        let claimed = spare.len().min(CLAIM);
        for slot in &mut spare[..claimed] {
            *slot = MaybeUninit::zeroed();
        }
    }
}

impl<T: Send + 'static, P: Send + 'static> AnySlots for Slots<T, P> {
    fn fill_late(&mut self, ledger: &mut Ledger, results: &mut dyn Any) {
        for done in typed::<Vec<Done<T, P>>>(results).drain(..) {
            if matches!(done.event, Event::Item(..)) {
                ledger.weigh_late(done.bytes);
            }
            self.fill(ledger, done);
        }
    }

    fn trade(&mut self, hand: &mut dyn Any) -> bool {
        let hand = typed::<Hand<T, P>>(hand);
        self.spent.append(&mut hand.spent);
        if hand.ready.is_empty() {
            let drained = std::mem::take(&mut hand.ready).into();
            hand.ready = std::mem::replace(&mut self.ready, drained).into();
        }
        hand.ready.is_empty()
    }

    #[inline]
    fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    fn take_ready(&mut self) -> Leftovers {
        Box::new(std::mem::take(&mut self.ready))
    }
}
