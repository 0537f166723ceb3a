//! The stage behind `par_map` and the loading of data sets: a window whose items go to workers.

use std::marker::PhantomData;
use std::sync::Arc;

use futures::TryFutureExt;
use futures::future::Either;

use super::inline_map::{InlineMap, InlineMapRun};
use crate::dataset::LoadBatch;
use crate::error::Result;
use crate::exec::{
    Bounds, BudgetShare, BusyTimer, Depth, MapWorkers, Retrying, Site, Staffing, Window,
    WorkerCount, WorkerFn, cores_for,
};
use crate::outlined::Outlined;
use crate::protocol::{
    Exact, Inexact, Input, Name, Properties, RandomAccess, Remaining, Resume, Scope, Sealed,
    SharedOrigin, Stage, Substitutes, adaptor,
};
use crate::stats::Role;

type Describe = dyn Fn(Properties) -> Properties + Send + Sync;

pub struct ParMap<S: Stage, Out, W = (), Order = Exact> {
    pub(crate) upstream: Outlined<S>,
    name: Name,
    pub(crate) function: WorkerFn<S::Item, Out, W>,
    pub(crate) retrying: Option<Arc<dyn Retrying<S::Item, Out, W>>>,
    pub(crate) options: Options,
    /// What it adds to the properties, if its function is one of the crate's own.
    pub(crate) describe: Option<Arc<Describe>>,
    pub(crate) in_batches: Option<InBatches<Out>>,
    order: PhantomData<fn() -> Order>,
}

/// The data set that a stage loads, if that is best loaded in batches.
pub(crate) struct InBatches<T> {
    pub(crate) dataset: Arc<dyn LoadBatch<T>>,
    /// What names its samples.
    pub(crate) origin: SharedOrigin,
    /// Whether a batch is not worth a worker, though single samples may be.
    pub(crate) is_trivial: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) workers: Option<usize>,
    pub(crate) depth: Option<usize>,
    /// Unless workers were asked for, run on the polling thread.
    pub(crate) is_trivial: bool,
    /// The least read-ahead for each worker, instead of `DEPTH_PER_WORKER`.
    pub(crate) per_worker: Option<usize>,
    /// Its inputs hold memory that the tuner cannot see. So unless a depth was asked for, it is
    /// this, or the least for its workers.
    pub(crate) steady_depth: Option<usize>,
    /// Its results are rows of batches that exist already, so they take no memory of their own.
    pub(crate) fills_rows: bool,
    pub(crate) max_bytes: Option<usize>,
    unordered: bool,
}

impl Options {
    /// The least read-ahead for each worker.
    const DEPTH_PER_WORKER: usize = 4;

    fn describe(&self, upstream: Properties, describe: Option<&Describe>) -> Properties {
        let properties =
            (upstream.exact_if(!self.unordered)).parted_if(self.unordered, "unordered");
        match describe {
            Some(describe) => describe(properties),
            None => properties,
        }
    }

    /// The stage's workers, unless it is to run on the polling thread.
    fn staffing(&self, scope: &Scope) -> Option<Outlined<Staffing>> {
        let is_tuned = self.workers.is_none() && self.depth.is_none();
        if !scope.threads.honour_settings()
            || (is_tuned && (scope.threads.are_inline() || self.is_trivial))
        {
            scope.meter.describe(Role::WithoutWorkers, 1);
            return None;
        }
        let workers = self.workers.unwrap_or_else(|| cores_for(scope));
        scope.meter.describe(Role::Workers, workers);
        Some(Outlined::new(Staffing {
            count: Arc::new(WorkerCount::new(workers, is_tuned)),
            timer: BusyTimer::new(scope),
        }))
    }

    fn bounds(&self, staffing: &Staffing, scope: &Scope) -> Bounds {
        let per_worker = self.per_worker.unwrap_or(Self::DEPTH_PER_WORKER);
        let usual_depth = staffing.count.get().saturating_mul(per_worker);
        let steady_depth = self.steady_depth.map(|steady| steady.max(usual_depth));
        let (depth, max_bytes) = (self.depth.or(steady_depth), self.max_bytes);
        let share = || BudgetShare::new(&scope.common.budget, usual_depth, self.fills_rows).into();
        let tuned = Depth::Tuned {
            per_worker,
            workers: staffing.count.clone(),
            timer: staffing.timer.clone(),
        };
        Bounds {
            max_bytes,
            budget: (depth.is_none() && max_bytes.is_none()).then(share),
            eager: max_bytes.is_some(),
            ordered: !self.unordered,
            ..Bounds::new(depth.map_or(tuned, Depth::Fixed))
        }
    }
}

impl<S: Stage, Out, W> ParMap<S, Out, W> {
    pub(crate) fn new(upstream: S, name: &str, function: WorkerFn<S::Item, Out, W>) -> Self {
        Self {
            upstream: Outlined::new(upstream),
            name: name.into(),
            function,
            retrying: None,
            options: Options::default(),
            describe: None,
            in_batches: None,
            order: PhantomData,
        }
    }

    pub(super) fn label(&self) -> &str {
        &self.name
    }

    /// Whether the program has set nothing that counts or sees single items.
    pub(super) fn has_no_modifiers(&self) -> bool {
        let Options {
            depth, max_bytes, ..
        } = self.options;
        (depth, max_bytes) == (None, None) && self.retrying.is_none() && !self.function.has_hook()
    }

    pub(crate) fn unordered(self) -> ParMap<S, Out, W, Inexact> {
        ParMap {
            upstream: self.upstream,
            name: self.name,
            function: self.function,
            retrying: self.retrying,
            describe: self.describe,
            in_batches: None,
            options: Options {
                unordered: true,
                ..self.options
            },
            order: PhantomData,
        }
    }
}

impl<S: Stage, Out, W, Order> ParMap<S, Out, W, Order> {
    fn inline(&self, scope: &Scope) -> InlineMap<S::Item, Out, W> {
        InlineMap {
            site: Site::new(&self.name, scope),
            function: self.function.clone(),
            retrying: self.retrying.clone(),
        }
    }
}

impl<S: Stage, Out, W, Order> Sealed for ParMap<S, Out, W, Order> {}

impl<S, Out, W, Order> Stage for ParMap<S, Out, W, Order>
where
    S: Stage,
    Out: Send + 'static,
    W: Send + 'static,
    Order: 'static,
{
    type Item = Out;
    type Run = Either<Window<Out, S::Position>, InlineMapRun<Input<S>, Out, W>>;
    type Position = S::Position;

    adaptor!();

    /// If items are unordered, a position does not tell how many have been emitted.
    fn remaining(&self, scope: &Scope, at: &S::Position) -> Remaining {
        self.upstream
            .remaining(scope, at)
            .known_if(!self.options.unordered)
    }

    fn advance(&self, scope: &Scope, at: &mut S::Position, items: u64) -> bool {
        self.upstream.advance(scope, at, items)
    }

    fn properties(&self) -> Properties {
        (self.options).describe(self.upstream.properties(), self.describe.as_deref())
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        let Some(staffing) = self.options.staffing(&scope) else {
            let run = self.inline(&scope).open(&*self.upstream, scope, at);
            return run.map(Either::Right);
        };
        let bounds = self.options.bounds(&staffing, &scope);
        let workers = |results, inside: &Scope| {
            let function = match &self.retrying {
                Some(retrying) => retrying.on_workers(&self.function, inside),
                None => self.function.clone(),
            };
            Ok(MapWorkers::new(
                &self.name, function, &staffing, results, inside,
            ))
        };
        Window::open(&self.name, &*self.upstream, scope, at, bounds, workers).map(Either::Left)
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
        let map = Arc::new(self.inline(scope));
        Box::new(move |request| {
            let map = map.clone();
            let apply = move |(tag, item)| map.apply_apart(request.epoch, tag, item);
            Box::pin(upstream(request).and_then(apply))
        })
    }
}
