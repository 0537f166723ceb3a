//! Stops the stages of one run, when the pipeline is paused or the run is dropped.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::control::PauseGate;
use crate::sync::{AtomicBool, CachePadded, Ordering, time_slice};

type Cancelled = Arc<CachePadded<AtomicBool>>;

thread_local! {
    /// The flag of the run that this thread works for, if it is a background thread.
    static OF_THREAD: Cell<Option<Cancelled>> = const { Cell::new(None) };
}

/// Gives the thread back to the run that it worked for before, when it is dropped.
pub(crate) struct WorkingFor(Option<Cancelled>);

impl Drop for WorkingFor {
    fn drop(&mut self) {
        OF_THREAD.set(self.0.take());
    }
}

/// Whatever produces items checks this first, so that a halt or a drop gets
/// through even to a stage that loops, such as a `filter` that passes nothing.
#[derive(Clone, Debug)]
pub(crate) struct RunGate {
    pub(crate) pause: Arc<PauseGate>,
    cancelled: Cancelled,
    /// Whether the sources go on in a drain, as the partners of a zip's other input.
    pub(crate) ignores_drain: bool,
}

impl RunGate {
    pub(crate) fn new(pause: &Arc<PauseGate>) -> Self {
        Self {
            pause: pause.clone(),
            cancelled: Arc::default(),
            ignores_drain: false,
        }
    }

    /// A gate like this one, which is cancelled apart from it.
    pub(crate) fn apart(&self) -> Self {
        Self {
            cancelled: Arc::default(),
            ..self.clone()
        }
    }

    /// Shuts the gate for good. The caller must wake any task that is waiting on it.
    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Ordering::Release);
    }

    #[inline]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Acquire)
    }

    /// Says that this thread works for the run, so that a read which blocks can tell when to stop.
    pub(crate) fn claim_thread(&self) -> Option<WorkingFor> {
        // Loom runs all its threads on one real thread, where the guards would not nest.
        let is_needed = cfg!(all(feature = "remote", not(all(test, loom))));
        is_needed.then(|| WorkingFor(OF_THREAD.replace(Some(self.cancelled.clone()))))
    }

    /// Whether the run that this thread works for has been dropped.
    #[cfg(feature = "remote")]
    pub(crate) fn is_thread_cancelled() -> bool {
        let current = WorkingFor(OF_THREAD.take());
        (current.0.as_ref()).is_some_and(|cancelled| cancelled.load(Ordering::Acquire))
    }

    /// It is also `Pending` once the consumer's poll has used up its time.
    #[inline]
    pub(crate) fn poll_open(&self, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_cancelled() || time_slice::is_over() {
            return Poll::Pending;
        }
        self.pause.poll_open(cx)
    }
}
