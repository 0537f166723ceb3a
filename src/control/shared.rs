//! The state that a pipeline and its controllers share.

use std::any::Any;
use std::future::poll_fn;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, Waker};

use super::gate::PauseGate;
use super::state::{Delivery, PollDecision, State};
use crate::stats::Meter;
use crate::sync::{CachePadded, Mutex, PerProcess, Process, store_waker, wake};

/// A read-ahead stage with no other between it and the consumer.
///
/// It is told directly when the demand is renewed, so it can read before the next poll.
pub(crate) trait DemandListener: Send + Sync {
    fn grant(&self, steps: u64);
}

/// Is told that the pipeline is over, on the thread that has ended it, and maybe more than once.
pub(super) trait EndListener: Any + Send + Sync {
    fn ended(&self);
}

/// What a progress bar shows of the state, as of one moment.
#[cfg(feature = "progress")]
pub(super) struct Glance {
    pub(super) step: u64,
    pub(super) last_step: Option<u64>,
    pub(super) status: super::state::Status,
    pub(super) is_open: bool,
    pub(super) is_stopped: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Control {
    inner: CachePadded<Mutex<Inner>>,
    pub(crate) gate: Arc<PauseGate>,
    /// The trainer's meter, which is the root of the tree of all the stages' meters.
    pub(crate) meter: Meter,
    /// The control of the pipeline that this one has become a part of.
    successor: OnceLock<Arc<Control>>,
    /// The process that started the pipeline, and so has its threads.
    owner: OnceLock<Process>,
    pub(super) end_listener: OnceLock<Weak<dyn EndListener>>,
}

#[derive(Debug, Default)]
struct Inner {
    state: State,
    /// Whether `stop` was called. The status cannot tell, as it may show a finish or a failure.
    stopped: bool,
    /// A run was opened since the last restart, so time counts.
    is_open: bool,
    /// The step at which that run will end, if it is known.
    #[cfg_attr(not(feature = "progress"), allow(dead_code))]
    last_step: Option<u64>,
    /// The consumer is running stages. This is not counted in the gate,
    /// where a write for each item would slow down every background reader.
    polling: bool,
    consumer: Option<Waker>,
    listeners: Vec<Weak<dyn DemandListener>>,
}

impl Control {
    /// The control that commands should go to.
    pub(super) fn current(&self) -> &Self {
        match self.successor.get() {
            Some(next) => next.current(),
            None if self.is_inherited() => Self::failed(),
            None => self,
        }
    }

    /// Makes the pipeline this process's, as threads are about to work for it.
    pub(crate) fn claim(&self) {
        self.owner.get_or_init(Process::current);
    }

    /// Whether a parent process started the pipeline. Its locks may then be held for ever.
    #[inline]
    pub(crate) fn is_inherited(&self) -> bool {
        self.owner.get().is_some_and(|owner| owner.is_parent())
    }

    /// What a forked child's controllers steer in place of an inherited pipeline.
    #[cold]
    fn failed() -> &'static Self {
        static FAILED: PerProcess<Control> = PerProcess::new();
        FAILED.get_or_init(|| {
            let control = Self::default();
            control.deliver(Delivery::Failure);
            control
        })
    }

    /// Sends all later commands to `whole`, and passes on those that are in force.
    pub(crate) fn join(&self, whole: &Arc<Self>) {
        if self.is_inherited() {
            return;
        }
        let part = self.inner.lock();
        if self.gate.drain.is_set() {
            whole.drain();
        }
        whole.command(|whole| {
            whole.stopped |= part.stopped;
            whole.state.adopt_commands(&part.state);
            false
        });
        self.successor.get_or_init(|| whole.clone());
        drop(part);
        self.gate.announce();
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.inner.lock().state)
    }

    /// Applies one command. `apply` returns whether the listeners should be told the demand.
    fn command(&self, apply: impl FnOnce(&mut Inner) -> bool) {
        if self.is_inherited() {
            return;
        }
        let mut inner = self.inner.lock();
        let mut listeners = Vec::new();
        if apply(&mut inner) {
            listeners.extend(inner.listeners.iter().filter_map(Weak::upgrade));
        }
        // Nothing is delivered while the lock is held, so each listener counts from the right item.
        for listener in &listeners {
            listener.grant(inner.state.demand());
        }
        self.publish(&inner);
        let consumer = inner.consumer.take();
        drop(inner);
        self.tell_end();
        self.gate.announce();
        wake(consumer);
    }

    #[cold]
    fn tell_end(&self) {
        let listener = self.end_listener.get().and_then(Weak::upgrade);
        if let Some(listener) = listener.filter(|_| self.read(State::status).is_over()) {
            listener.ended();
        }
    }

    /// Notes how many steps are left.
    pub(crate) fn expect(&self, steps: Option<u64>) {
        let mut inner = self.inner.lock();
        inner.last_step = steps.and_then(|steps| steps.checked_add(inner.state.step));
    }

    #[cfg(feature = "progress")]
    pub(super) fn glance(&self) -> Glance {
        let inner = self.inner.lock();
        Glance {
            step: inner.state.step,
            last_step: inner.last_step,
            status: inner.state.status(),
            is_open: inner.is_open,
            is_stopped: inner.stopped,
        }
    }

    fn publish(&self, inner: &Inner) {
        let is_halted = inner.state.is_halted();
        self.meter
            .set_running(inner.is_open && !is_halted && !inner.state.at_epoch_end);
        self.gate.set_halted(is_halted);
    }

    /// Starts the clock, as a run is about to be opened.
    pub(crate) fn open(&self) {
        self.claim();
        let mut inner = self.inner.lock();
        inner.is_open = true;
        self.publish(&inner);
    }

    /// Starts the statistics afresh, as the stages have changed.
    pub(crate) fn clear_stats(&self) {
        if self.is_inherited() {
            return;
        }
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

    pub(super) fn drain(&self) {
        self.update(|_| self.gate.drain.set(true));
        self.gate.drain.wake_sources();
    }

    pub(crate) fn restart(&self, step: u64, epoch: u64) {
        self.command(|inner| {
            self.gate.drain.set(false);
            (inner.is_open, inner.last_step) = (false, None);
            inner.state.restart(step, epoch, inner.stopped);
            false
        });
    }

    /// Finishes a pipeline that has reached its limit and has no items left.
    pub(crate) fn finish(&self, epochs: u64) {
        self.update(|state| state.finish(epochs));
    }

    pub(crate) fn add_listener(&self, listener: Weak<dyn DemandListener>) {
        let listeners = &mut self.inner.lock().listeners;
        listeners.retain(|known| known.strong_count() > 0);
        listeners.push(listener);
    }

    /// Tells the listeners the current demand.
    pub(crate) fn announce_demand(&self) {
        self.command(|_| true);
    }

    /// Begins a poll. After [`PollDecision::Go`], call `deliver` or `end_empty_poll`.
    #[inline]
    pub(crate) fn begin_poll(&self, waker: &Waker) -> PollDecision {
        let mut inner = self.inner.lock();
        store_waker(&mut inner.consumer, waker);
        let was_at_epoch_end = inner.state.at_epoch_end;
        let decision = inner.state.decide();
        inner.polling = matches!(decision, PollDecision::Go(_));
        if was_at_epoch_end {
            self.publish(&inner);
            drop(inner);
            self.gate.watchers.wake_all();
        }
        decision
    }

    /// Ends a poll with a delivery. If this returns `false`, keep it for a later poll.
    #[inline]
    pub(crate) fn deliver(&self, delivery: Delivery) -> bool {
        self.end_poll(|state| state.deliver(delivery))
    }

    /// Ends a poll that brought nothing to deliver.
    pub(crate) fn end_empty_poll(&self) {
        self.end_poll(|_| ());
    }

    #[inline]
    fn end_poll<T>(&self, apply: impl FnOnce(&mut State) -> T) -> T {
        let mut inner = self.inner.lock();
        inner.polling = false;
        let result = apply(&mut inner.state);
        if inner.state.is_halted() || inner.state.at_epoch_end {
            self.publish(&inner);
            drop(inner);
            self.tell_end();
            self.gate.watchers.wake_all();
        }
        result
    }

    pub(crate) fn poll_stopped(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.gate.watchers.register(cx.waker());
        if self.inner.lock().stopped {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    pub(super) fn is_quiet(&self) -> bool {
        let inner = self.inner.lock();
        !inner.polling && self.gate.is_still()
    }

    /// Waits until `check` gives a value. It is called whenever the gate wakes its watchers.
    pub(super) async fn watch<T>(&self, mut check: impl FnMut(&Self) -> Option<T>) -> T {
        let mut watching = Watching(self, None);
        poll_fn(|cx| {
            let control = self.current();
            // A wait that ends at once registers nothing.
            if let Some(found) = check(control) {
                return Poll::Ready(found);
            }
            store_waker(&mut watching.1, cx.waker());
            control.gate.watchers.register(cx.waker());
            check(self.current()).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// Removes a wait's waker. Otherwise tasks that give up waiting would pile up until a command.
struct Watching<'a>(&'a Control, Option<Waker>);

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        if let Some(waker) = &self.1 {
            self.0.current().gate.watchers.release(waker);
        }
    }
}
