//! The source over a user's [`Source`].

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use serde::{Deserialize, Serialize};

use super::epoch_stream::EpochStream;
use crate::checkpoint::{Layer, Part};
use crate::control::DrainWaker;
use crate::error::{Error, ErrorKind, Result, backoff, catch_panic};
use crate::exec::runtime::Timer;
use crate::protocol::{
    Event, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage, named,
};
use crate::rng::{Purpose, Rng};
use crate::source::Source;

pub struct FromSource<S> {
    name: Name,
    source: Arc<S>,
    pub(crate) epochs: u64,
}

impl<S> FromSource<S> {
    pub(crate) fn new(source: S) -> Self {
        Self {
            name: "source".into(),
            source: Arc::new(source),
            epochs: 1,
        }
    }
}

/// The position just after the last good item.
#[derive(Serialize, Deserialize)]
pub struct SourcePosition<C> {
    #[serde(rename = "index")]
    index: u64,
    /// The cursor is wrapped in a tuple, so that one which is `null` in JSON is not read as `None`.
    #[serde(rename = "cursor")]
    cursor: Option<(C,)>,
}

impl<C> Default for SourcePosition<C> {
    fn default() -> Self {
        Self {
            index: 0,
            cursor: None,
        }
    }
}

impl<C: Clone> Clone for SourcePosition<C> {
    fn clone(&self) -> Self {
        Self {
            index: self.index,
            cursor: self.cursor.clone(),
        }
    }

    fn clone_from(&mut self, source: &Self) {
        self.index = source.index;
        match (&mut self.cursor, &source.cursor) {
            (Some((ours,)), Some((theirs,))) => ours.clone_from(theirs),
            (ours, theirs) => ours.clone_from(theirs),
        }
    }
}

impl<S> Sealed for FromSource<S> {}

impl<S: Source> Stage for FromSource<S> {
    type Item = S::Item;
    type Position = Layer<SourcePosition<S::Cursor>>;
    type Run = FromSourceRun<S>;

    named!();

    fn properties(&self) -> Properties {
        let len = self.source.epoch_len().map(|len| len.to_string());
        let part = Part::new("source").with("identity", self.source.identity());
        Properties::source(part.with("length", len.unwrap_or_default())).running(self.epochs)
    }

    fn start_position(&self) -> Self::Position {
        Layer::default()
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        Remaining::new(
            scope.epochs_left(self.epochs),
            self.source.epoch_len(),
            at.own.index,
        )
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        Ok(FromSourceRun {
            name: self.name.clone(),
            source: self.source.clone(),
            epochs: self.epochs,
            len: self.source.epoch_len(),
            scope,
            stream: None,
            position: at.own.clone(),
            emitted: at.own.index,
            retries: 0,
            backoff: None,
            drain_waker: DrainWaker::default(),
        })
    }
}

impl<S: Source> Resume for FromSource<S> {}

pub struct FromSourceRun<S: Source> {
    name: Name,
    source: Arc<S>,
    epochs: u64,
    len: Option<u64>,
    scope: Scope,
    stream: Option<EpochStream<(S::Item, S::Cursor)>>,
    position: SourcePosition<S::Cursor>,
    /// How many samples were emitted, including any bad ones after `position`. A retry reads those
    /// again, and must not report them twice.
    emitted: u64,
    retries: u32,
    backoff: Option<Timer>,
    drain_waker: DrainWaker,
}

impl<S: Source> FromSourceRun<S> {
    fn open_stream(&self) -> Result<EpochStream<(S::Item, S::Cursor)>> {
        let rng = Rng::new(self.scope.epoch_key(Purpose::Order));
        let cursor = self.position.cursor.clone().map(|(cursor,)| cursor);
        let stream = catch_panic(|| Ok(self.source.open(self.scope.epoch, rng, cursor)))
            .map_err(|panic| panic.in_stage(&self.name))?;
        Ok(EpochStream::new(
            &self.name,
            stream,
            &self.scope,
            self.position.index,
        ))
    }

    fn try_poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event<S::Item>>> {
        loop {
            ready!(self.scope.gate.poll_open(cx));
            if self.scope.is_draining() {
                return Poll::Ready(Ok(self.scope.drained()));
            }
            if let Some(timer) = &mut self.backoff {
                ready!(timer.poll(cx));
                self.backoff = None;
            }
            let stream = match &mut self.stream {
                Some(stream) => stream,
                None => self.stream.insert(self.open_stream()?),
            };
            let event = ready!(stream.poll(cx));
            check_len(&self.name, self.len, stream.index, &event)?;
            let mut error = match event {
                Some(Event::Item(tag, (item, cursor))) => {
                    let (index, cursor) = (stream.index, Some((cursor,)));
                    (self.position, self.emitted) = (SourcePosition { index, cursor }, index);
                    self.retries = 0;
                    return Poll::Ready(Ok(Event::Item(tag, item)));
                }
                Some(Event::Error(error)) => error,
                Some(Event::EpochEnd { .. }) | None => {
                    (self.stream, self.position) = (None, SourcePosition::default());
                    (self.emitted, self.retries) = (0, 0);
                    return Poll::Ready(Ok(self.scope.end_epoch(self.epochs)));
                }
            };
            if let Some(delay) = backoff(&mut error, self.retries) {
                (self.stream, self.retries) = (None, self.retries + 1);
                self.backoff.insert(Timer::of(&self.scope)?).set(delay);
            } else if !error.is_skippable() || stream.index > self.emitted {
                self.emitted = stream.index;
                return Poll::Ready(Err(error));
            }
        }
    }
}

/// Checks that a source keeps to the length that it stated. `read` includes `event`.
fn check_len<T>(name: &Name, len: Option<u64>, read: u64, event: &Option<Event<T>>) -> Result<()> {
    let message = match (len, event) {
        (Some(len), None) if read != len => {
            format!("the epoch ended after {read} samples, but `epoch_len` is {len}")
        }
        (Some(len), Some(Event::Item(..))) if read > len => {
            format!("the epoch has more samples than its `epoch_len` of {len}")
        }
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Source, message).in_stage(name))
}

impl<S: Source> Run for FromSourceRun<S> {
    type Item = S::Item;
    type Position = Layer<SourcePosition<S::Cursor>>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<S::Item>> {
        let was_draining = self.scope.is_draining();
        let polled = self.try_poll(cx);
        if polled.is_pending() && !was_draining {
            self.scope.watch_drain(&mut self.drain_waker, cx);
        }
        polled.map(|result| result.unwrap_or_else(Event::Error))
    }

    fn save(&self, into: &mut Self::Position) {
        into.own.clone_from(&self.position);
    }
}
