//! The stage behind `filter`, which drops the items that a closure rejects.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::checkpoint::Part;
use crate::control::UNLIMITED;
use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage, adaptor,
};
use crate::stats::Role;

/// This type is both the stage, when `S` is a stage, and its run, when `S` is a run.
pub struct Filter<S, T> {
    upstream: S,
    name: Name,
    keep: Arc<dyn Fn(&T) -> bool + Send + Sync>,
}

impl<S, T> Filter<S, T> {
    pub(crate) fn new(upstream: S, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        Self {
            upstream,
            name: "filter".into(),
            keep: Arc::new(keep),
        }
    }
}

impl<S, T> Sealed for Filter<S, T> {}

impl<S: Stage> Stage for Filter<S, S::Item> {
    type Item = S::Item;
    type Position = S::Position;
    type Run = Filter<Input<S>, S::Item>;

    adaptor!();

    fn properties(&self) -> Properties {
        self.upstream
            .properties()
            .uneven("filter")
            .then(Part::new("filter"))
    }

    fn remaining(&self, scope: &Scope, at: &S::Position) -> Remaining {
        self.upstream.remaining(scope, at).unknown()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        scope.meter.describe(Role::Closure, 1);
        Ok(Filter {
            upstream: scope.with_unknown_ratio().open(&self.upstream, at)?,
            name: self.name.clone(),
            keep: self.keep.clone(),
        })
    }
}

impl<S: Resume> Resume for Filter<S, S::Item> {}

impl<R: Run> Run for Filter<R, R::Item> {
    type Item = R::Item;
    type Position = R::Position;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<R::Item>> {
        loop {
            let event = ready!(self.upstream.poll(cx, UNLIMITED));
            let Event::Item(tag, item) = &event else {
                return Poll::Ready(event);
            };
            match tag.catch_panic(&self.name, || (self.keep)(item)) {
                Ok(true) => return Poll::Ready(event),
                Ok(false) => {}
                Err(panic) => return Poll::Ready(Event::Error(panic)),
            }
        }
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
