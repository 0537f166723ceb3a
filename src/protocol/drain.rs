//! How a drain passes from the sources to the consumer.
//!
//! A pipeline that can be resumed must keep its order, so no stage may cut a batch or a group
//! short. Its sources yield a marker that travels as a fatal error does: after all that is
//! finished, and flushing nothing. The sources of any other pipeline yield their last epoch's end,
//! which flushes everything.

use std::fmt;
use std::task::Context;

use super::event::Event;
use super::scope::Scope;
use crate::control::DrainWaker;
use crate::error::{Error, ErrorKind};

#[derive(Debug)]
struct Drained;

impl fmt::Display for Drained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the pipeline was drained")
    }
}

impl std::error::Error for Drained {}

#[cold]
pub(crate) fn drain_marker() -> Error {
    Error::new(ErrorKind::Aborted, Drained)
}

pub(crate) fn is_drain_marker(error: &Error) -> bool {
    error.get_ref().is::<Drained>()
}

impl Scope {
    /// Whether sources must give no more.
    #[inline]
    pub(crate) fn is_draining(&self) -> bool {
        self.gate.pause.drain.is_set() && !self.gate.ignores_drain
    }

    /// Has a drain wake a source that is waiting for its data, and had not seen one before.
    pub(crate) fn watch_drain(&self, waker: &mut DrainWaker, cx: &Context<'_>) {
        if !self.gate.ignores_drain {
            waker.register(&self.gate.pause.drain, cx.waker());
        }
    }

    /// Whether an input's end may be due to a drain. Then a stage with several inputs must read
    /// all of them to their end, and start none again.
    pub(crate) fn is_flushing(&self) -> bool {
        !self.common.is_exact && self.is_draining()
    }

    /// The last event of a source that is drained.
    #[cold]
    pub(crate) fn drained<T>(&self) -> Event<T> {
        match self.common.is_exact {
            true => Event::Error(drain_marker()),
            false => Event::EpochEnd { last: true },
        }
    }
}
