//! Stops the stages of one run, when the pipeline is paused or the run is dropped.

use std::sync::Arc;
use std::task::{Context, Poll};

use crate::control::PauseGate;
use crate::sync::{AtomicBool, CachePadded, Ordering, time_slice};

/// Whatever produces items checks this first, so that a halt or a drop gets
/// through even to a stage that loops, such as a `filter` that passes nothing.
#[derive(Clone, Debug)]
pub(crate) struct RunGate {
    pub(crate) pause: Arc<PauseGate>,
    cancelled: Arc<CachePadded<AtomicBool>>,
}

impl RunGate {
    pub(crate) fn new(pause: &Arc<PauseGate>) -> Self {
        Self {
            pause: pause.clone(),
            cancelled: Arc::default(),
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

    /// It is also `Pending` once the consumer's poll has used up its time.
    #[inline]
    pub(crate) fn poll_open(&self, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_cancelled() || time_slice::is_over() {
            return Poll::Pending;
        }
        self.pause.poll_open(cx)
    }
}
