//! The stage behind `map` and `try_map`, which calls a closure on the polling thread.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures::TryFutureExt;

use super::par_map::ParMap;
use crate::error::{Result, catch_panic};
use crate::exec::WorkerFn;
use crate::protocol::{
    Event, Input, Name, Properties, RandomAccess, Resume, Run, Scope, Sealed, Stage, Substitutes,
    Tag, adaptor,
};
use crate::stats::Role;

/// This type is both the stage, when `S` is a stage, and its run, when `S` is a run.
pub struct Map<S, In, Out> {
    upstream: S,
    name: Name,
    f: Arc<dyn Fn(In) -> Result<Out> + Send + Sync>,
}

impl<S, In, Out> Map<S, In, Out> {
    pub(crate) fn new(upstream: S, f: impl Fn(In) -> Result<Out> + Send + Sync + 'static) -> Self {
        Self {
            upstream,
            name: "map".into(),
            f: Arc::new(f),
        }
    }

    fn over<R>(&self, upstream: R) -> Map<R, In, Out> {
        Map {
            upstream,
            name: self.name.clone(),
            f: self.f.clone(),
        }
    }

    #[inline]
    fn apply(&self, tag: Tag, item: In) -> Result<(Tag, Out)> {
        tag.attach(&self.name, catch_panic(|| (self.f)(item)))
    }
}

impl<S: Stage, Out: 'static> Map<S, S::Item, Out> {
    /// The same closure in a `par_map` that has no workers, which is able to retry it.
    pub(crate) fn into_par_map(self) -> ParMap<S, Out> {
        let f = self.f;
        let function = WorkerFn::new(<()>::default, move |(), _, item| f(item));
        let mut map = ParMap::new(self.upstream, &self.name, function);
        map.options.is_trivial = true;
        map
    }
}

impl<S, In, Out> Sealed for Map<S, In, Out> {}

impl<S: Stage, Out: Send + 'static> Stage for Map<S, S::Item, Out> {
    type Item = Out;
    type Run = Map<Input<S>, S::Item, Out>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        scope.meter.describe(Role::Closure, 1);
        Ok(self.over(scope.open(&self.upstream, at)?))
    }
}

impl<S: Resume, Out: Send + 'static> Resume for Map<S, S::Item, Out> {}

impl<S: RandomAccess, Out: Send + 'static> RandomAccess for Map<S, S::Item, Out> {
    fn substitutes(&self, scope: &Scope) -> Substitutes<Out> {
        let map = self.over(self.upstream.substitutes(scope));
        Box::new(move |request| {
            let (drawn, map) = ((map.upstream)(request), map.over(()));
            Box::pin(drawn.and_then(move |(tag, item)| async move { map.apply(tag, item) }))
        })
    }
}

impl<R: Run, Out: 'static> Run for Map<R, R::Item, Out> {
    type Item = Out;
    type Position = R::Position;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Out>> {
        let polled = self.upstream.poll(cx, demand);
        polled.map(|event| event.and_then(|tag, item| self.apply(tag, item).into()))
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
