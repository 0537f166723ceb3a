//! Turns events into wake-ups, and owns the memory that a device is still using.
//!
//! One thread polls the pending events, and sleeps when there are none. A CUDA host callback would
//! need no polling, but it stalls its stream and is never called after a fault. This file knows
//! nothing of the driver, so that loom can check it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::sync;
use crate::sync::{AtomicBool, Mutex, Ordering, store_waker, wake};

const FIRST_DELAY: Duration = Duration::from_micros(50);
const LAST_DELAY: Duration = Duration::from_micros(500);

/// Something that happens once on a device: a CUDA event, or a fake one in the loom models.
pub(super) trait Signal {
    type Fault: Copy;

    /// Whether it has happened. It must not block.
    fn query(&self) -> Result<bool, Self::Fault>;
}

/// A signal, and whether any check has found it done.
pub(super) struct Watched<S> {
    pub(super) signal: S,
    done: AtomicBool,
}

impl<S> Watched<S> {
    pub(super) fn new(signal: S) -> Arc<Self> {
        let done = AtomicBool::new(false);
        Arc::new(Self { signal, done })
    }

    pub(super) fn was_seen_done(&self) -> bool {
        self.done.load(Ordering::Acquire)
    }
}

/// What to do once a signal is done.
enum Action<S: Signal> {
    Wake(Waker),
    Release(#[allow(dead_code, reason = "held to be dropped")] Box<dyn Send>),
    /// Another device waits for the signal, so a fault here must fail that one too.
    Relay(Arc<Reactor<S>>),
}

impl<S: Signal> Action<S> {
    fn perform(self) {
        if let Self::Wake(waker) = self {
            waker.wake();
        }
    }

    /// Handles the action after a fault. A resource is leaked, because nothing says when a failed
    /// device has stopped touching memory.
    fn abandon(self, fault: S::Fault) {
        match self {
            Self::Wake(waker) => waker.wake(),
            resource @ Self::Release(_) => std::mem::forget(resource),
            Self::Relay(waiting) => _ = waiting.fail(fault),
        }
    }
}

pub(super) struct Reactor<S: Signal> {
    state: Mutex<State<S>>,
    /// Held while a sweep performs its actions, so that no sweep returns while an earlier one is
    /// still releasing resources.
    discharging: Mutex<()>,
}

struct State<S: Signal> {
    pending: Vec<(Arc<Watched<S>>, Action<S>)>,
    /// The device's first fault. Once it is set, `pending` stays empty.
    fault: Option<S::Fault>,
    /// Wakes the reactor's thread, which parks while nothing is pending.
    thread: Option<Waker>,
}

impl<S: Signal> Default for Reactor<S> {
    fn default() -> Self {
        let state = State {
            pending: Vec::new(),
            fault: None,
            thread: None,
        };
        Self {
            state: Mutex::new(state),
            discharging: Mutex::default(),
        }
    }
}

impl<S: Signal> Reactor<S> {
    /// Asks the device once whether the signal is done. The first caller to see a fault wakes every
    /// waiter.
    pub(super) fn check(&self, watched: &Watched<S>) -> Result<bool, S::Fault> {
        if let Some(fault) = self.state.lock().fault {
            return Err(fault);
        }
        if watched.was_seen_done() {
            return Ok(true);
        }
        let is_done = watched.signal.query().map_err(|fault| self.fail(fault))?;
        if is_done {
            watched.done.store(true, Ordering::Release);
        }
        Ok(is_done)
    }

    pub(super) fn poll(
        &self,
        watched: &Arc<Watched<S>>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), S::Fault>> {
        if self.check(watched)? {
            return Poll::Ready(Ok(()));
        }
        self.add(watched, Action::Wake(cx.waker().clone()));
        Poll::Pending
    }

    pub(super) fn keep(&self, watched: &Arc<Watched<S>>, resource: Box<dyn Send>) {
        if !watched.was_seen_done() {
            self.add(watched, Action::Release(resource));
        }
    }

    pub(super) fn relay(&self, watched: &Arc<Watched<S>>, waiting: &Arc<Self>) {
        if !watched.was_seen_done() {
            self.add(watched, Action::Relay(waiting.clone()));
        }
    }

    fn add(&self, watched: &Arc<Watched<S>>, action: Action<S>) {
        let mut state = self.state.lock();
        if let Some(fault) = state.fault {
            drop(state);
            return action.abandon(fault);
        }
        let is_same = |(known, other): &(Arc<Watched<S>>, Action<S>)| {
            matches!((&action, other), (Action::Wake(a), Action::Wake(b)) if a.will_wake(b))
                && Arc::ptr_eq(known, watched)
        };
        if !state.pending.iter().any(is_same) {
            state.pending.push((watched.clone(), action));
            let thread = state.thread.take();
            drop(state);
            wake(thread);
        }
    }

    /// Records a fault and abandons every pending action. Returns the device's first fault.
    fn fail(&self, fault: S::Fault) -> S::Fault {
        let mut state = self.state.lock();
        let first = *state.fault.get_or_insert(fault);
        let pending = std::mem::take(&mut state.pending);
        drop(state);
        pending
            .into_iter()
            .for_each(|(_, action)| action.abandon(first));
        first
    }

    /// Resolves to the signals that are pending, once there are any.
    pub(super) fn poll_pending(&self, cx: &mut Context<'_>) -> Poll<Vec<Arc<Watched<S>>>> {
        let mut state = self.state.lock();
        if state.pending.is_empty() {
            store_waker(&mut state.thread, cx.waker());
            return Poll::Pending;
        }
        Poll::Ready(
            state
                .pending
                .iter()
                .map(|(watched, _)| watched.clone())
                .collect(),
        )
    }

    /// Checks each of `signals` outside the lock, and then performs every action whose signal is
    /// done. Returns whether there was any.
    pub(super) fn sweep(&self, signals: Vec<Arc<Watched<S>>>) -> bool {
        // The error can be ignored, because `check` has already passed the fault to every waiter.
        let _ = signals
            .into_iter()
            .try_for_each(|watched| self.check(&watched).map(drop));
        let _discharging = self.discharging.lock();
        let mut state = self.state.lock();
        let due: Vec<_> = state
            .pending
            .extract_if(.., |(watched, _)| watched.was_seen_done())
            .collect();
        drop(state);
        let any = !due.is_empty();
        due.into_iter().for_each(|(_, action)| action.perform());
        any
    }

    /// The loop of the reactor's thread. It polls less often for as long as nothing finishes.
    pub(super) fn serve(&self) -> ! {
        let mut delay = FIRST_DELAY;
        loop {
            let signals = sync::block_on(poll_fn(|cx| self.poll_pending(cx)));
            delay = match self.sweep(signals) {
                true => FIRST_DELAY,
                false => (delay * 3 / 2).min(LAST_DELAY),
            };
            std::thread::sleep(delay);
        }
    }
}
