//! Admits background work, and counts what is under way.

use std::sync::Arc;
use std::task::{Context, Poll};

use super::drain::DrainSignal;
use crate::sync::{AtomicU64, CachePadded, Ordering, Waiters};

const HALTED: u64 = 1;
const ONE_PERMIT: u64 = 2;

/// The halt flag and the count of work under way.
///
/// They share one atomic, so that no work can slip in between a halt and the
/// check that nothing is running.
#[derive(Debug, Default)]
pub(crate) struct PauseGate {
    word: CachePadded<AtomicU64>,
    /// How often the gate has opened again.
    openings: AtomicU64,
    /// Background threads and buffers that have not been freed yet.
    close_guards: AtomicU64,
    /// Woken when the gate opens.
    halted: Waiters,
    /// Woken when the pipeline may have changed its status, become quiet, or lost its last
    /// `CloseGuard`.
    pub(super) watchers: Waiters,
    pub(crate) drain: DrainSignal,
}

impl PauseGate {
    #[inline]
    pub(crate) fn is_halted(&self) -> bool {
        self.word.load(Ordering::Acquire) & HALTED != 0
    }

    /// Whether the gate is halted with no work under way.
    pub(super) fn is_still(&self) -> bool {
        self.word.load(Ordering::Acquire) == HALTED
    }

    pub(crate) fn openings(&self) -> u64 {
        self.openings.load(Ordering::Acquire)
    }

    #[inline]
    pub(crate) fn poll_open(&self, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_halted() {
            self.halted.register(cx.waker());
            if self.is_halted() {
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }

    /// Counts the caller as work under way, unless the gate is halted.
    pub(crate) fn enter(&self) -> Option<Permit<'_>> {
        let admit = |word: u64| (word & HALTED == 0).then_some(word + ONE_PERMIT);
        let entered = self
            .word
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, admit);
        entered.ok().map(|_| Permit(self))
    }

    pub(crate) fn poll_enter(&self, cx: &mut Context<'_>) -> Poll<Permit<'_>> {
        loop {
            match self.enter() {
                Some(permit) => return Poll::Ready(permit),
                None => std::task::ready!(self.poll_open(cx)),
            }
        }
    }

    /// Called under the controller's lock. Follow it with `announce` once the lock is released.
    pub(super) fn set_halted(&self, halted: bool) {
        if halted {
            self.word.fetch_or(HALTED, Ordering::AcqRel);
        } else if self.is_halted() {
            self.openings.fetch_add(1, Ordering::AcqRel);
            self.word.fetch_and(!HALTED, Ordering::AcqRel);
        }
    }

    pub(super) fn announce(&self) {
        self.halted.wake_all();
        self.watchers.wake_all();
    }

    /// Resolves once every [`CloseGuard`] has been dropped.
    pub(crate) fn poll_closed(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.watchers.register(cx.waker());
        match self.close_guards.load(Ordering::Acquire) {
            0 => Poll::Ready(()),
            _ => Poll::Pending,
        }
    }
}

/// Counts as one piece of work under way, until it is dropped.
#[derive(Debug)]
pub(crate) struct Permit<'a>(&'a PauseGate);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        if self.0.word.fetch_sub(ONE_PERMIT, Ordering::AcqRel) == HALTED + ONE_PERMIT {
            self.0.watchers.wake_all();
        }
    }
}

/// Keeps `close` waiting until it is dropped. Make it the last field of its owner, so that the
/// other fields are freed first.
#[derive(Debug)]
pub(crate) struct CloseGuard(Arc<PauseGate>);

impl CloseGuard {
    pub(crate) fn new(gate: &Arc<PauseGate>) -> Self {
        gate.close_guards.fetch_add(1, Ordering::AcqRel);
        Self(gate.clone())
    }
}

impl Drop for CloseGuard {
    fn drop(&mut self) {
        if self.0.close_guards.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.0.watchers.wake_all();
        }
    }
}
