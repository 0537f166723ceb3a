//! What passes between a window and the stage that it runs.

use std::any::Any;
use std::sync::Arc;

use crate::protocol::{Event, Name, Tag};
use crate::sync::Idle;

/// The user's measure of an item, in bytes.
pub(crate) type Weigh<T> = Arc<dyn Fn(&T) -> usize + Send + Sync>;

/// An item that has been read.
pub(crate) struct Job<T, P> {
    /// How many events were read before it. In an ordered window, this is its ticket too.
    pub(crate) number: u64,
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
    /// The size that counts towards `max_bytes`.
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

    /// Sets `bytes`, if there is a measure and this is an item.
    #[inline(always)]
    pub(crate) fn weighed(mut self, stage: &Name, weigh: Option<&Weigh<T>>) -> Self {
        if let (Some(weigh), Event::Item(tag, item)) = (weigh, &self.event) {
            match tag.catch_panic(stage, || weigh(item)) {
                Ok(bytes) => self.bytes = bytes,
                Err(panic) => self.event = Event::Error(panic),
            }
        }
        self
    }
}

/// What a stage does to each item. It is dropped when the window is.
pub(crate) trait Work<In, Out, P>: Send + 'static {
    /// How the driver waits.
    const IDLE: Idle = Idle::Sleep;

    /// Returns the result, or `None` if it will come through the `ResultSender`.
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>>;

    /// The driver has stopped reading for now, so work must not wait for more jobs.
    fn flush(&mut self) {}
}

/// Gives a stage's items their type back, after code that is compiled once has held them.
#[inline]
pub(in crate::exec) fn typed<T: Any>(erased: &mut dyn Any) -> &mut T {
    erased.downcast_mut().expect("items stay in their stage")
}
