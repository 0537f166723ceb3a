//! The stage behind `map_async`: a window that runs a future for each item.

use std::marker::PhantomData;

use crate::error::Result;
use crate::exec::{AsyncFn, AsyncMap, Bounds, Depth, Window, runtime};
use crate::protocol::{
    Exact, Inexact, Name, Properties, RandomAccess, Remaining, Resume, Scope, Sealed, Stage,
    Substitutes, adaptor,
};
use crate::stats::Role;

pub struct MapAsync<S: Stage, F: Future, Out, Order = Exact> {
    upstream: S,
    name: Name,
    pub(crate) function: AsyncFn<S::Item, F, Out>,
    concurrency: usize,
    pub(crate) max_bytes: Option<usize>,
    ordered: bool,
    order: PhantomData<fn() -> Order>,
}

impl<S: Stage, F: Future, Out> MapAsync<S, F, Out> {
    pub(crate) fn new(upstream: S, concurrency: usize, function: AsyncFn<S::Item, F, Out>) -> Self {
        Self {
            upstream,
            name: "map_async".into(),
            function,
            concurrency,
            max_bytes: None,
            ordered: true,
            order: PhantomData,
        }
    }

    pub(crate) fn unordered(mut self) -> MapAsync<S, F, Out, Inexact> {
        self.ordered = false;
        self.with_function(|function| function)
    }
}

impl<S: Stage, F: Future, Out, Order> MapAsync<S, F, Out, Order> {
    pub(crate) fn with_function<G: Future, NewOrder>(
        self,
        change: impl FnOnce(AsyncFn<S::Item, F, Out>) -> AsyncFn<S::Item, G, Out>,
    ) -> MapAsync<S, G, Out, NewOrder> {
        MapAsync {
            upstream: self.upstream,
            name: self.name,
            function: change(self.function),
            concurrency: self.concurrency,
            max_bytes: self.max_bytes,
            ordered: self.ordered,
            order: PhantomData,
        }
    }
}

impl<S: Stage, F: Future, Out, Order> Sealed for MapAsync<S, F, Out, Order> {}

impl<S, F, Out, Order> Stage for MapAsync<S, F, Out, Order>
where
    S: Stage,
    F: Future + Send + 'static,
    Out: Send + 'static,
    Order: 'static,
{
    type Item = Out;
    type Run = Window<Out, S::Position>;
    type Position = S::Position;

    adaptor!();

    /// If items are unordered, a position does not tell how many have been emitted.
    fn remaining(&self, scope: &Scope, at: &S::Position) -> Remaining {
        self.upstream.remaining(scope, at).known_if(self.ordered)
    }

    fn advance(&self, scope: &Scope, at: &mut S::Position, items: u64) -> bool {
        self.upstream.advance(scope, at, items)
    }

    fn properties(&self) -> Properties {
        self.upstream
            .properties()
            .exact_if(self.ordered)
            .parted_if(!self.ordered, "unordered")
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        scope.meter.describe(Role::Futures, self.concurrency);
        let bounds = Bounds {
            max_bytes: self.max_bytes,
            eager: true,
            ordered: self.ordered,
            ..Bounds::new(Depth::Fixed(self.concurrency))
        };
        Window::open(
            &self.name,
            &self.upstream,
            scope,
            at,
            bounds,
            |results, inside| {
                AsyncMap::start(
                    &self.name,
                    &self.function,
                    results,
                    self.concurrency,
                    inside,
                )
            },
        )
    }
}

impl<S: Resume, F: Future + Send + 'static, Out: Send + 'static> Resume for MapAsync<S, F, Out> {}

impl<S, F, Out, Order> RandomAccess for MapAsync<S, F, Out, Order>
where
    S: RandomAccess,
    F: Future + Send + 'static,
    Out: Send + 'static,
    Order: 'static,
{
    fn substitutes(&self, scope: &Scope) -> Substitutes<Out> {
        let upstream = self.upstream.substitutes(scope);
        let (name, function) = (self.name.clone(), self.function.clone());
        let has_threads = !scope.threads.are_forbidden();
        Box::new(move |request| {
            let (drawn, name, function) = (upstream(request), name.clone(), function.clone());
            Box::pin(async move {
                let (tag, item) = drawn.await?;
                let future = async move { function.start(item)?.await };
                let result = match has_threads {
                    // Like the other futures, it keeps moving while nobody polls the stage.
                    true => runtime::detach(future).await,
                    false => future.await,
                };
                tag.attach(&name, result)
            })
        })
    }
}
