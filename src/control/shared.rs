//! The state that a pipeline and its controllers share.

use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use super::gate::Gate;
use super::state::{Delivery, State, Turn};
use crate::stats::Meter;
use crate::sync::{Isolated, Mutex, remember, wake};

/// A read-ahead stage with no other between it and the consumer.
///
/// It hears of a new grant directly, so it can read before the next poll.
pub(crate) trait Follower: Send + Sync {
    fn grant(&self, steps: u64);
}

#[derive(Debug, Default)]
pub(crate) struct Control {
    inner: Isolated<Mutex<Inner>>,
    pub(crate) gate: Arc<Gate>,
    /// The trainer's, and through it every stage's.
    pub(crate) meter: Meter,
}

#[derive(Debug, Default)]
struct Inner {
    state: State,
    /// Outlasts the status, which a finish or a failure may hold instead.
    stopped: bool,
    /// A run was opened since the last restart, so time counts.
    is_open: bool,
    /// The consumer is running stages. This is not counted in the gate,
    /// where a write for each item would slow down every background reader.
    polling: bool,
    consumer: Option<Waker>,
    followers: Vec<Weak<dyn Follower>>,
}

impl Control {
    pub(super) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.inner.lock().state)
    }

    /// Applies one command. It returns whether followers should hear of the grant.
    fn command(&self, apply: impl FnOnce(&mut Inner) -> bool) {
        let mut inner = self.inner.lock();
        let mut followers = Vec::new();
        if apply(&mut inner) {
            followers.extend(inner.followers.iter().filter_map(Weak::upgrade));
        }
        // While the lock is held nothing is delivered, so each counts from the right item.
        for follower in &followers {
            follower.grant(inner.state.demand());
        }
        self.publish(&inner);
        let consumer = inner.consumer.take();
        drop(inner);
        self.gate.announce();
        wake(consumer);
    }

    fn publish(&self, inner: &Inner) {
        let is_halted = inner.state.is_halted();
        self.meter
            .set_running(inner.is_open && !is_halted && !inner.state.at_epoch_end);
        self.gate.set_halted(is_halted);
    }

    /// Starts the clock, as a run is about to be opened.
    pub(crate) fn open(&self) {
        let mut inner = self.inner.lock();
        inner.is_open = true;
        self.publish(&inner);
    }

    /// Starts the statistics afresh, as the stages have changed.
    pub(crate) fn clear_stats(&self) {
        let mut inner = self.inner.lock();
        inner.is_open = false;
        self.meter.clear();
    }

    pub(super) fn update(&self, apply: impl FnOnce(&mut State)) {
        self.command(|inner| {
            apply(&mut inner.state);
            false
        });
    }

    pub(super) fn resume(&self) {
        self.command(|inner| inner.state.resume());
    }

    pub(crate) fn stop(&self) {
        self.command(|inner| {
            inner.stopped = true;
            inner.state.stop();
            false
        });
    }

    pub(crate) fn restart(&self, step: u64, epoch: u64) {
        self.command(|inner| {
            inner.is_open = false;
            inner.state.restart(step, epoch, inner.stopped);
            false
        });
    }

    /// Ends the pipeline at a limit, behind which nothing is left.
    pub(crate) fn finish(&self, epochs: u64) {
        self.update(|state| state.finish(epochs));
    }

    pub(crate) fn follow(&self, follower: Weak<dyn Follower>) {
        let followers = &mut self.inner.lock().followers;
        followers.retain(|known| known.strong_count() > 0);
        followers.push(follower);
    }

    /// Tells the followers of the current grant.
    pub(crate) fn prime(&self) {
        self.command(|_| true);
    }

    /// Begins a poll. After [`Turn::Go`], call `deliver` or `yield_turn`.
    #[inline]
    pub(crate) fn take_turn(&self, waker: &Waker) -> Turn {
        let mut inner = self.inner.lock();
        remember(&mut inner.consumer, waker);
        let was_at_epoch_end = inner.state.at_epoch_end;
        let turn = inner.state.turn();
        if was_at_epoch_end {
            self.publish(&inner);
        }
        inner.polling = matches!(turn, Turn::Go(_));
        turn
    }

    /// Ends a turn with a delivery. If this returns `false`, keep it for a later turn.
    #[inline]
    pub(crate) fn deliver(&self, delivery: Delivery) -> bool {
        self.end_turn(|state| state.deliver(delivery))
    }

    /// Ends a turn that brought nothing to deliver.
    pub(crate) fn yield_turn(&self) {
        self.end_turn(|_| ());
    }

    #[inline]
    fn end_turn<T>(&self, apply: impl FnOnce(&mut State) -> T) -> T {
        let mut inner = self.inner.lock();
        inner.polling = false;
        let result = apply(&mut inner.state);
        if inner.state.is_halted() || inner.state.at_epoch_end {
            self.publish(&inner);
            drop(inner);
            self.gate.watchers.wake_all();
        }
        result
    }

    /// Resolves when a command has let the pipeline leave its limit.
    pub(crate) fn poll_resumed(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut inner = self.inner.lock();
        remember(&mut inner.consumer, cx.waker());
        match inner.state.status() {
            super::Status::LimitReached => Poll::Pending,
            _ => Poll::Ready(()),
        }
    }

    pub(crate) fn poll_stopped(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.gate.watchers.register(cx.waker());
        if self.inner.lock().stopped {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    pub(super) fn poll_quiet(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.gate.watchers.register(cx.waker());
        let inner = self.inner.lock();
        if !inner.polling && self.gate.is_still() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}
