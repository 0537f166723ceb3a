//! The stage behind `prefetch`: a window that reads ahead, and leaves the items unchanged.

use futures::future::Either;

use crate::error::Result;
use crate::exec::{Bounds, Depth, Done, Job, Weigh, Window, Work};
use crate::protocol::{
    Event, Input, Name, Properties, RandomAccess, Resume, Scope, Sealed, Stage, Substitutes,
    adaptor,
};
use crate::stats::Role;
use crate::sync::Idle;

pub struct Prefetch<S: Stage> {
    pub(crate) upstream: S,
    name: Name,
    depth: usize,
    pub(crate) max_bytes: Option<(usize, Weigh<S::Item>)>,
}

impl<S: Stage> Prefetch<S> {
    pub(crate) fn new(upstream: S, depth: usize) -> Self {
        Self {
            upstream,
            name: "prefetch".into(),
            depth,
            max_bytes: None,
        }
    }
}

impl<S: Stage> Sealed for Prefetch<S> {}

impl<S: Stage> Stage for Prefetch<S> {
    type Item = S::Item;
    type Run = Either<Window<S::Item, S::Position>, Input<S>>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        if !scope.threads.honour_settings() {
            return scope.open(&self.upstream, at).map(Either::Right);
        }
        scope.meter.describe(Role::Queue, 1);
        let (max_bytes, weigh) = self.max_bytes.clone().unzip();
        let bounds = Bounds {
            max_bytes,
            eager: max_bytes.is_some(),
            ..Bounds::new(Depth::Fixed(self.depth))
        };
        let name = self.name.clone();
        let pass_through = |_, _: &Scope| Ok(PassThrough { name, weigh });
        Window::open(&self.name, &self.upstream, scope, at, bounds, pass_through).map(Either::Left)
    }
}

impl<S: Resume> Resume for Prefetch<S> {}

impl<S: RandomAccess> RandomAccess for Prefetch<S> {
    fn substitutes(&self, scope: &Scope) -> Substitutes<S::Item> {
        self.upstream.substitutes(scope)
    }
}

/// Keeps each item as it is.
struct PassThrough<T> {
    name: Name,
    weigh: Option<Weigh<T>>,
}

impl<T: 'static, P> Work<T, T, P> for PassThrough<T> {
    const IDLE: Idle = Idle::SpinThenSleep;

    #[inline(always)]
    fn submit(&mut self, job: Job<T, P>) -> Option<Done<T, P>> {
        let event = Event::Item(job.tag, job.item);
        let done = Done::new(job.ticket, event, job.position);
        Some(done.weighed(&self.name, self.weigh.as_ref()))
    }
}
