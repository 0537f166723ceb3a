//! The stage behind `keep_errors`, which makes each bad sample an item.

use std::task::{Context, Poll};

use crate::checkpoint::Part;
use crate::error::{Place, Result};
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage, Tag, adaptor,
};

pub struct KeepErrors<S> {
    upstream: S,
    name: Name,
}

impl<S> KeepErrors<S> {
    pub(crate) fn new(upstream: S) -> Self {
        let name = "keep_errors".into();
        Self { upstream, name }
    }
}

impl<S> Sealed for KeepErrors<S> {}

impl<S: Stage> Stage for KeepErrors<S> {
    type Item = Result<S::Item>;
    type Position = S::Position;
    type Run = KeepErrorsRun<Input<S>>;

    adaptor!();

    /// Later stages count the bad samples among their items.
    fn properties(&self) -> Properties {
        let upstream = self.upstream.properties().uneven("keep_errors");
        upstream.then(Part::new("keep_errors"))
    }

    /// A bad sample need not be among those that the upstream counts, as a cut in a file is not.
    fn remaining(&self, scope: &Scope, at: &S::Position) -> Remaining {
        self.upstream.remaining(scope, at).unknown()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        Ok(KeepErrorsRun(scope.shifted().open(&self.upstream, at)?))
    }
}

impl<S: Resume> Resume for KeepErrors<S> {}

pub struct KeepErrorsRun<R>(R);

impl<R: Run> Run for KeepErrorsRun<R> {
    type Item = Result<R::Item>;
    type Position = R::Position;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Self::Item>> {
        self.0.poll(cx, demand).map(|event| match event {
            Event::Error(error) if error.is_skippable() => {
                let index = error.place().and_then(Place::index).unwrap_or(0);
                Event::Item(Tag::new(error.key(), index), Err(error))
            }
            event => event.and_then(|tag, item| Event::Item(tag, Ok(item))),
        })
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.0.save(into);
    }
}
