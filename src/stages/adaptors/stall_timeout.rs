//! The stage behind `stall_timeout`, which fails if its upstream gives nothing for too long.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::control::PauseGate;
use crate::error::{Error, ErrorKind, Result};
use crate::exec::runtime::Timer;
use crate::protocol::{
    Event, Input, Name, Properties, Resume, Run, Scope, Sealed, Stage, Threads, adaptor,
};
use crate::sync::time_slice;

/// Its upstream must be a read-ahead stage, or a closure that hangs would hang it too.
pub struct StallTimeout<S> {
    upstream: S,
    name: Name,
    patience: Duration,
}

impl<S> StallTimeout<S> {
    pub(crate) fn new(upstream: S, patience: Duration) -> Self {
        let name = "stall_timeout".into();
        Self {
            upstream,
            name,
            patience,
        }
    }
}

impl<S> Sealed for StallTimeout<S> {}

impl<S: Stage> Stage for StallTimeout<S> {
    type Item = S::Item;
    type Run = StallTimeoutRun<Input<S>>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, mut scope: Scope, at: &S::Position) -> Result<Self::Run> {
        if !scope.threads.are_forbidden() {
            scope.threads = Threads::Own;
        }
        Ok(StallTimeoutRun {
            name: self.name.clone(),
            patience: self.patience,
            gate: scope.gate.pause.clone(),
            timer: Timer::of(&scope)?,
            waiting_since: None,
            upstream: scope.open(&self.upstream, at)?,
        })
    }
}

impl<S: Resume> Resume for StallTimeout<S> {}

pub struct StallTimeoutRun<R> {
    upstream: R,
    name: Name,
    patience: Duration,
    gate: Arc<PauseGate>,
    timer: Timer,
    /// The gate's count of openings when the timer was set. A different count means that there was
    /// a pause, and restarts the timer.
    waiting_since: Option<u64>,
}

impl<R: Run> Run for StallTimeoutRun<R> {
    type Item = R::Item;
    type Position = R::Position;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        if let Poll::Ready(event) = self.upstream.poll(cx, demand) {
            self.waiting_since = None;
            return Poll::Ready(event);
        }
        if time_slice::has_ended() {
            return Poll::Pending;
        }
        ready!(self.gate.poll_open(cx));
        let openings = self.gate.openings();
        if self.waiting_since.replace(openings) != Some(openings) {
            self.timer.set(self.patience);
        }
        ready!(self.timer.poll(cx));
        let message = format!(
            "the stages before this one gave nothing for {:?}",
            self.patience
        );
        Poll::Ready(Event::Error(
            Error::new(ErrorKind::Stalled, message).in_stage(&self.name),
        ))
    }

    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
