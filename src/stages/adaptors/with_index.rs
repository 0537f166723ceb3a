//! The stage behind `with_index`, which numbers the items.

use std::task::{Context, Poll};

use crate::checkpoint::{Layer, Part};
use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage, adaptor,
};

pub struct WithIndex<S> {
    upstream: S,
    name: Name,
}

impl<S> WithIndex<S> {
    pub(crate) fn new(upstream: S) -> Self {
        let name = "with_index".into();
        Self { upstream, name }
    }
}

impl<S> Sealed for WithIndex<S> {}

impl<S: Stage> Stage for WithIndex<S> {
    type Item = (S::Item, u64);
    /// The next index.
    type Position = Layer<u64, S::Position>;
    type Run = WithIndexRun<Input<S>>;

    adaptor!();

    fn properties(&self) -> Properties {
        self.upstream
            .properties()
            .then_counting(Part::new("with_index"))
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        self.upstream
            .remaining(&scope.clone().counted(), &at.upstream)
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        Ok(WithIndexRun {
            upstream: scope.counted().open(&self.upstream, &at.upstream)?,
            next: at.own,
        })
    }
}

impl<S: Resume> Resume for WithIndex<S> {}

pub struct WithIndexRun<R> {
    upstream: R,
    next: u64,
}

impl<R: Run> Run for WithIndexRun<R> {
    type Item = (R::Item, u64);
    type Position = Layer<u64, R::Position>;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Self::Item>> {
        let polled = self.upstream.poll(cx, demand);
        polled.map(|event| {
            event.and_then(|tag, item| {
                self.next += 1;
                Event::Item(tag, (item, self.next - 1))
            })
        })
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.own = self.next;
        self.upstream.save(&mut into.upstream);
    }
}
