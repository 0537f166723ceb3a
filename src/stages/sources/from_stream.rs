//! The source over any stream or iterator. It can be read once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use super::epoch_stream::{EpochStream, Items};
use crate::checkpoint::{Layer, Part};
use crate::control::DrainWaker;
use crate::error::{Error, Result};
use crate::protocol::{Event, Name, Properties, Remaining, Run, Scope, Sealed, Stage, named};
use crate::sync::Mutex;

pub struct FromStream<T> {
    name: Name,
    stream: Mutex<Option<Items<T>>>,
    len: Option<u64>,
    /// Set for a channel. A drain raises it, and the stream then ends after what it holds.
    close: Option<Arc<AtomicBool>>,
}

impl<T> FromStream<T> {
    pub(crate) fn new(stream: Items<T>) -> Self {
        let (fewest, most) = stream.size_hint();
        Self {
            name: "stream".into(),
            stream: Mutex::new(Some(stream)),
            len: (most == Some(fewest)).then_some(fewest as u64),
            close: None,
        }
    }

    /// The source over a channel, which must close itself once it finds `close` raised.
    pub(crate) fn of_channel(stream: Items<T>, close: Arc<AtomicBool>) -> Self {
        Self {
            name: "channel".into(),
            close: Some(close),
            ..Self::new(stream)
        }
    }
}

impl<T> Sealed for FromStream<T> {}

impl<T: Send + 'static> Stage for FromStream<T> {
    type Item = T;
    /// How many samples have been read. It serves only to tell how many are left.
    type Position = Layer<u64>;
    type Run = FromStreamRun<T>;

    named!();

    fn properties(&self) -> Properties {
        Properties {
            rewinds: false,
            has_channel: self.close.is_some(),
            ..Properties::source(Part::new("stream")).exact_if(false)
        }
    }

    fn start_position(&self) -> Self::Position {
        Self::Position::default()
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        Remaining::new(scope.epochs_left(1), self.len, at.own)
    }

    fn open(&self, scope: Scope, _: &Self::Position) -> Result<Self::Run> {
        let stream = self.stream.lock().take();
        let stream = stream.ok_or_else(|| Error::config("a stream can be read only once"))?;
        Ok(FromStreamRun {
            stream: EpochStream::new(&self.name, stream, &scope, 0),
            close: self.close.clone(),
            drain_waker: DrainWaker::default(),
            scope,
        })
    }
}

pub struct FromStreamRun<T> {
    stream: EpochStream<T>,
    close: Option<Arc<AtomicBool>>,
    drain_waker: DrainWaker,
    scope: Scope,
}

impl<T: Send + 'static> Run for FromStreamRun<T> {
    type Item = T;
    type Position = Layer<u64>;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<T>> {
        ready!(self.scope.gate.poll_open(cx));
        let is_draining = self.scope.is_draining();
        if is_draining {
            match &self.close {
                Some(close) => close.store(true, Relaxed),
                None => return Poll::Ready(self.scope.drained()),
            }
        }
        match self.stream.poll(cx) {
            Poll::Ready(Some(event)) => Poll::Ready(event),
            Poll::Ready(None) => Poll::Ready(Event::EpochEnd { last: true }),
            Poll::Pending if is_draining => Poll::Pending,
            Poll::Pending => {
                self.scope.watch_drain(&mut self.drain_waker, cx);
                Poll::Pending
            }
        }
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.own = self.stream.index;
    }
}
