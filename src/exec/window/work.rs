//! What passes between a window and the stage that it runs.

use crate::protocol::{Event, Tag};
use crate::sync::Idle;

/// An item that has been read.
pub(crate) struct Job<T, P> {
    pub(crate) ticket: u64,
    pub(crate) epoch: u64,
    pub(crate) tag: Tag,
    pub(crate) item: T,
    pub(crate) position: P,
}

/// What became of a [`Job`].
pub(crate) struct Done<T, P> {
    pub(crate) ticket: u64,
    pub(crate) event: Event<T>,
    pub(crate) position: P,
    /// The size that counts towards `max_bytes`. Only a result that `submit` returns may set it.
    pub(crate) bytes: usize,
}

impl<T, P> Done<T, P> {
    #[inline]
    pub(crate) fn new(ticket: u64, event: Event<T>, position: P) -> Self {
        Self {
            ticket,
            event,
            position,
            bytes: 0,
        }
    }
}

/// What a stage does to each item. It is dropped when the window is.
pub(crate) trait Work<In, Out, P>: Send + 'static {
    /// How the driver waits.
    const IDLE: Idle = Idle::Sleep;

    /// Returns the result, or `None` if it will come through the `ResultSender`.
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>>;
}
