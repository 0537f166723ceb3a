use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::TryFutureExt;
use futures::future::Either;

use crate::error::Result;
use crate::exec::{Bounds, Call, Crew, Depth, Routine, Scratch, Staff, Window, cores};
use crate::stage::{
    Event, Exact, Inexact, Input, Name, Outline, Outlook, RandomAccess, Resume, Run, Scope, Stage,
    Substitutes, Tag, adaptor,
};
use crate::stats::Role;
use crate::tensor::Buffers;

pub struct ParMap<S: Stage, Out, W = (), Order = Exact> {
    pub(crate) upstream: S,
    name: Name,
    pub(crate) routine: Routine<S::Item, Out, W>,
    pub(crate) options: Options,
    order: PhantomData<fn() -> Order>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) workers: Option<usize>,
    pub(crate) depth: Option<usize>,
    /// Unless workers were asked for, run on the polling thread.
    pub(crate) is_trivial: bool,
    /// The least read-ahead for each worker, in place of the usual.
    pub(crate) per_worker: Option<usize>,
    unordered: bool,
}

impl<S: Stage, Out, W> ParMap<S, Out, W> {
    pub(crate) fn new(upstream: S, name: &str, routine: Routine<S::Item, Out, W>) -> Self {
        Self {
            upstream,
            name: name.into(),
            routine,
            options: Options::default(),
            order: PhantomData,
        }
    }

    pub(crate) fn unordered(self) -> ParMap<S, Out, W, Inexact> {
        ParMap {
            upstream: self.upstream,
            name: self.name,
            routine: self.routine,
            options: Options {
                unordered: true,
                ..self.options
            },
            order: PhantomData,
        }
    }
}

impl<S: Stage, Out, W, Order> ParMap<S, Out, W, Order> {
    /// The least read-ahead for each worker.
    const DEPTH_PER_WORKER: usize = 4;

    fn solo(&self, scope: &Scope) -> Solo<S::Item, Out, W> {
        Solo {
            name: self.name.clone(),
            routine: self.routine.clone(),
            buffers: scope.buffers.clone(),
        }
    }
}

impl<S, Out, W, Order> Stage for ParMap<S, Out, W, Order>
where
    S: Stage,
    Out: Send + 'static,
    W: Send + 'static,
    Order: 'static,
{
    type Item = Out;
    type Run = Either<Window<Out, S::Position>, Inline<Input<S>, Out, W>>;
    type Position = S::Position;

    adaptor!();

    /// Out of order, a position does not tell how many items are behind it.
    fn outlook(&self, scope: &Scope, at: &S::Position) -> Outlook {
        self.upstream
            .outlook(scope, at)
            .known_if(!self.options.unordered)
    }

    fn outline(&self) -> Outline {
        self.upstream.outline().exact_if(!self.options.unordered)
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        let Options {
            workers,
            depth,
            is_trivial,
            per_worker,
            unordered,
        } = self.options;
        if scope.inline || (is_trivial && workers.is_none() && depth.is_none()) {
            scope.meter.describe(Role::Solo, 1);
            let solo = self.solo(&scope);
            return Ok(Either::Right(Inline {
                scratch: solo.routine.scratch(),
                solo,
                epoch: scope.epoch,
                upstream: scope.open(&self.upstream, at)?,
            }));
        }
        let is_elastic = workers.is_none() && depth.is_none();
        let workers = workers.unwrap_or_else(cores);
        scope.meter.describe(Role::Workers, workers);
        let staff = Arc::new(Staff::new(workers, is_elastic));
        let tuned = Depth::Tuned(per_worker.unwrap_or(Self::DEPTH_PER_WORKER), staff.clone());
        let bounds = Bounds {
            ordered: !unordered,
            ..Bounds::new(depth.map_or(tuned, Depth::Fixed))
        };
        let crew = |outlet, inside: &Scope| {
            Ok(Crew::new(&self.name, &self.routine, staff, outlet, inside))
        };
        Window::open(&self.name, &self.upstream, scope, at, bounds, crew).map(Either::Left)
    }
}

impl<S: Resume, Out: Send + 'static, W: Send + 'static> Resume for ParMap<S, Out, W> {}

impl<S, Out, W, Order> RandomAccess for ParMap<S, Out, W, Order>
where
    S: RandomAccess,
    Out: Send + 'static,
    W: Send + 'static,
    Order: 'static,
{
    fn substitutes(&self, scope: &Scope) -> Substitutes<Out> {
        let upstream = self.upstream.substitutes(scope);
        let solo = Arc::new(self.solo(scope));
        Box::new(move |request| {
            let solo = solo.clone();
            Box::pin(upstream(request).and_then(move |(tag, item)| async move {
                solo.apply(&mut solo.routine.scratch(), request.epoch, tag, item)
            }))
        })
    }
}

/// Runs the routine on the calling thread.
struct Solo<In, Out, W> {
    name: Name,
    routine: Routine<In, Out, W>,
    buffers: Buffers,
}

impl<In, Out, W> Solo<In, Out, W> {
    #[inline]
    fn apply(
        &self,
        scratch: &mut Scratch<W>,
        epoch: u64,
        mut tag: Tag,
        item: In,
    ) -> Result<(Tag, Out)> {
        let call = Call {
            tag: &mut tag,
            buffers: &self.buffers,
        };
        let result = self.routine.call(scratch, epoch, call, item);
        tag.attach(&self.name, result)
    }
}

pub struct Inline<R: Run, Out, W> {
    upstream: R,
    solo: Solo<R::Item, Out, W>,
    scratch: Scratch<W>,
    epoch: u64,
}

impl<R: Run, Out: 'static, W: Send + 'static> Run for Inline<R, Out, W> {
    type Item = Out;
    type Position = R::Position;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Out>> {
        self.upstream.poll(cx, demand).map(|event| {
            self.epoch += u64::from(event.is_epoch_end());
            event.and_then(|tag, item| {
                self.solo
                    .apply(&mut self.scratch, self.epoch, tag, item)
                    .into()
            })
        })
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
