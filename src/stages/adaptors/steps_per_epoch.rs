//! The stage behind `steps_per_epoch`, which replaces the upstream's epoch ends with its own.

use std::task::{Context, Poll, ready};

use serde::{Deserialize, Serialize};

use crate::checkpoint::{Layer, Part};
use crate::error::Result;
use crate::protocol::{
    EmptyPassGuard, Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage,
    adaptor,
};

pub struct StepsPerEpoch<S> {
    upstream: S,
    name: Name,
    steps: u64,
    pub(crate) epochs: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct EpochProgress {
    /// How many items of this epoch have been emitted.
    #[serde(rename = "done")]
    done: u64,
    /// The upstream's own epoch. It is `None` in a start position, where it equals this stage's.
    #[serde(rename = "pass")]
    pass: Option<u64>,
}

impl<S: Stage> StepsPerEpoch<S> {
    pub(crate) fn new(upstream: S, steps: u64) -> Self {
        Self {
            upstream,
            name: "steps_per_epoch".into(),
            steps,
            epochs: Remaining::ENDLESS,
        }
    }

    fn upstream_scope(scope: &Scope, at: EpochProgress) -> Scope {
        Scope {
            epoch: at.pass.unwrap_or(scope.epoch),
            ..scope.clone().counted()
        }
    }
}

impl<S> Sealed for StepsPerEpoch<S> {}

impl<S: Stage> Stage for StepsPerEpoch<S> {
    type Item = S::Item;
    type Position = Layer<EpochProgress, S::Position>;
    type Run = StepsPerEpochRun<Input<S>>;

    adaptor!();

    fn properties(&self) -> Properties {
        self.upstream
            .properties()
            .then_counting(Part::new("steps_per_epoch").with("count", self.steps))
            .running(self.epochs)
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        let upstream = self
            .upstream
            .remaining(&Self::upstream_scope(scope, at.own), &at.upstream);
        let epochs = scope.epochs_left(self.epochs);
        let full = Remaining::new(epochs, Some(self.steps), at.own.done);
        match upstream.steps() {
            Some(0) if at.own.done == 0 && at.own.pass.is_some() => Remaining::default(),
            Some(left) => full.take(left),
            None if upstream.has_no_end() => full,
            // The upstream will end, so these epochs are not endless.
            None => Remaining::new(epochs.min(Remaining::ENDLESS - 1), None, 0),
        }
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        let upstream_scope = Self::upstream_scope(&scope, at.own);
        let remaining = self.upstream.remaining(&upstream_scope, &at.upstream);
        Ok(StepsPerEpochRun {
            pass: upstream_scope.epoch,
            upstream: upstream_scope.open(&self.upstream, &at.upstream)?,
            steps: self.steps,
            epochs: self.epochs,
            scope,
            done: at.own.done,
            left: remaining.steps(),
            is_endless: remaining.is_endless(),
            passes: EmptyPassGuard::default(),
        })
    }
}

impl<S: Resume> Resume for StepsPerEpoch<S> {}

pub struct StepsPerEpochRun<R> {
    upstream: R,
    steps: u64,
    epochs: u64,
    scope: Scope,
    done: u64,
    pass: u64,
    /// What the upstream has left, if that is known.
    left: Option<u64>,
    is_endless: bool,
    passes: EmptyPassGuard,
}

impl<R: Run> Run for StepsPerEpochRun<R> {
    type Item = R::Item;
    type Position = Layer<EpochProgress, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        while self.done < self.steps && self.left != Some(0) {
            match ready!(self.upstream.poll(cx, demand)) {
                Event::EpochEnd { last } => {
                    if let Err(error) = self.passes.saw_end(self.pass, self.is_endless) {
                        return Poll::Ready(Event::Error(error));
                    }
                    self.pass += 1;
                    self.left = if last { Some(0) } else { self.left };
                }
                event => {
                    if matches!(event, Event::Item(..)) {
                        self.left = self.left.map(|left| left - 1);
                        self.passes.saw_item();
                        self.done += 1;
                    }
                    return Poll::Ready(event);
                }
            }
        }
        self.done = 0;
        let end = self.scope.end_epoch(self.epochs);
        Poll::Ready(if self.left == Some(0) {
            Event::EpochEnd { last: true }
        } else {
            end
        })
    }

    fn save(&self, into: &mut Self::Position) {
        into.own = EpochProgress {
            done: self.done,
            pass: Some(self.pass),
        };
        self.upstream.save(&mut into.upstream);
    }
}
