//! The stage behind `take`, which ends the pipeline after a number of items.

use std::task::{Context, Poll, ready};

use serde::{Deserialize, Serialize};

use crate::checkpoint::{Layer, Part};
use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage, adaptor,
};

/// The stage's name in a fingerprint, and that of its setting.
pub(super) const TAKE: &str = "take";
pub(super) const COUNT: &str = "count";

pub struct Take<S> {
    upstream: S,
    name: Name,
    limit: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Taken {
    #[serde(rename = "items")]
    pub(super) items: u64,
    /// The epoch end that follows the last item has been emitted.
    #[serde(rename = "ended")]
    pub(super) ended: bool,
}

impl<S> Take<S> {
    pub(crate) fn new(upstream: S, limit: u64) -> Self {
        let name = TAKE.into();
        Self {
            upstream,
            name,
            limit,
        }
    }
}

impl<S> Sealed for Take<S> {}

impl<S: Stage> Stage for Take<S> {
    type Item = S::Item;
    type Position = Layer<Taken, S::Position>;
    type Run = TakeRun<Input<S>>;

    adaptor!();

    fn properties(&self) -> Properties {
        self.upstream
            .properties()
            .then_counting(Part::new(TAKE).with(COUNT, self.limit))
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        if at.own.ended {
            return Remaining::default();
        }
        let left = self.limit.saturating_sub(at.own.items);
        let scope = scope.clone().counted();
        self.upstream.remaining(&scope, &at.upstream).take(left)
    }

    fn open(&self, mut scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        scope.need.most = scope.need.most.min(self.limit.saturating_sub(at.own.items));
        Ok(TakeRun {
            upstream: scope.counted().open(&self.upstream, &at.upstream)?,
            limit: self.limit,
            taken: at.own,
        })
    }
}

impl<S: Resume> Resume for Take<S> {}

pub struct TakeRun<R> {
    upstream: R,
    limit: u64,
    taken: Taken,
}

impl<R: Run> Run for TakeRun<R> {
    type Item = R::Item;
    type Position = Layer<Taken, R::Position>;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        let left = self.limit.saturating_sub(self.taken.items);
        if left == 0 {
            self.taken.ended = true;
            return Poll::Ready(Event::EpochEnd { last: true });
        }
        let event = ready!(self.upstream.poll(cx, demand.min(left)));
        self.taken.items += u64::from(matches!(event, Event::Item(..)));
        Poll::Ready(event)
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.own = self.taken;
        self.upstream.save(&mut into.upstream);
    }
}
