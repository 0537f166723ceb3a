use std::marker::PhantomData;

use crate::error::Result;
use crate::exec::{Bounds, Depth, Flight, Launcher, Window, runtime};
use crate::stage::{
    Exact, Inexact, Name, Outline, Outlook, RandomAccess, Resume, Scope, Stage, Substitutes,
    adaptor,
};
use crate::stats::Role;

pub struct MapAsync<S: Stage, F: Future, Out, Order = Exact> {
    upstream: S,
    name: Name,
    launcher: Launcher<S::Item, F, Out>,
    concurrency: usize,
    ordered: bool,
    order: PhantomData<fn() -> Order>,
}

impl<S: Stage, F: Future, Out> MapAsync<S, F, Out> {
    pub(crate) fn new(
        upstream: S,
        concurrency: usize,
        launcher: Launcher<S::Item, F, Out>,
    ) -> Self {
        Self {
            upstream,
            name: "map_async".into(),
            launcher,
            concurrency,
            ordered: true,
            order: PhantomData,
        }
    }

    pub(crate) fn unordered(self) -> MapAsync<S, F, Out, Inexact> {
        MapAsync {
            upstream: self.upstream,
            name: self.name,
            launcher: self.launcher,
            concurrency: self.concurrency,
            ordered: false,
            order: PhantomData,
        }
    }
}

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

    /// Out of order, a position does not tell how many items are behind it.
    fn outlook(&self, scope: &Scope, at: &S::Position) -> Outlook {
        self.upstream.outlook(scope, at).known_if(self.ordered)
    }

    fn outline(&self) -> Outline {
        self.upstream.outline().exact_if(self.ordered)
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        scope.meter.describe(Role::Futures, self.concurrency);
        let bounds = Bounds {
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
            |outlet, inside| {
                Flight::start(&self.name, &self.launcher, outlet, self.concurrency, inside)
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
        let (name, launcher) = (self.name.clone(), self.launcher.clone());
        Box::new(move |request| {
            let (drawn, name, launcher) = (upstream(request), name.clone(), launcher.clone());
            Box::pin(async move {
                let (tag, item) = drawn.await?;
                // Like the other futures, it keeps moving while nobody polls the stage.
                let result = runtime::detach(async move { launcher.start(item)?.await }).await;
                tag.attach(&name, result)
            })
        })
    }
}
