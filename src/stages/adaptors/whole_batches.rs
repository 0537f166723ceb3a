//! Has `pipeline().batch(size).collate()` on a data set load whole batches, as `batches` does.
//!
//! The two give the same batches from the same positions, unless a sample is bad: the plain chain
//! then reports it alone, and fills its batch from the next ones. So at the first batch that fails,
//! the run opens the plain chain where the last batch ended, and stays with that.

use std::any::Any;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::batch::Batch;
use super::par_map::ParMap;
use crate::error::{Result, catch_panic};
use crate::exec::{CallContext, WorkerFn};
use crate::protocol::{Event, Input, Run, Scope, SharedOrigin, Stage};
use crate::stages::sources::Indices;
use crate::tensor::{Buffers, Collate};

/// A batch has no type here, so that these stages are compiled once.
type AnyBatch = Box<dyn Any + Send>;
type Load = dyn Fn(&[usize], &Buffers) -> Result<AnyBatch> + Send + Sync;
type Stages = ParMap<Batch<Indices>, Option<AnyBatch>>;
type Position = <Stages as Stage>::Position;

const SAME_TYPES: &str = "both chains have the same batches and positions";

pub(super) struct WholeBatches(Stages);

impl WholeBatches {
    /// The stages to run instead of `stage`, if that only groups the samples of a data set which is
    /// best loaded in batches.
    pub(super) fn instead_of<T: Collate>(stage: &dyn Any) -> Option<Box<Self>> {
        let batch = stage.downcast_ref::<Batch<ParMap<Indices, T>>>()?;
        let load = &batch.upstream;
        let in_batches = (load.in_batches.as_ref()).filter(|_| load.has_no_modifiers())?;
        let (dataset, origin) = (in_batches.dataset.clone(), in_batches.origin.clone());
        let load_batch = move |indices: &[usize], buffers: &Buffers| {
            Ok(Box::new(dataset.batch(indices, buffers)?) as AnyBatch)
        };
        let indices = batch.over(Indices::clone(&load.upstream));
        let mut whole = Self::new(indices, origin, load.label(), Arc::new(load_batch));
        whole.0.options.workers = load.options.workers;
        whole.0.options.is_trivial = in_batches.is_trivial;
        Some(whole)
    }

    fn new(
        mut indices: Batch<Indices>,
        origin: SharedOrigin,
        name: &str,
        load: Arc<Load>,
    ) -> Box<Self> {
        indices.upstream.origin = origin;
        let load = move |(): &mut (), call: CallContext<'_>, indices: Vec<usize>| {
            Ok(catch_panic(|| load(&indices, call.buffers)).ok())
        };
        let mut stages = ParMap::new(indices, name, WorkerFn::new(<()>::default, load));
        stages.options.per_worker = Some(2);
        Box::new(Self(stages))
    }

    /// Whether the next run reads the data set that it was made for.
    pub(super) fn applies(&self) -> bool {
        self.0.upstream.upstream.reads_own_data()
    }

    pub(super) fn start(&self, scope: Scope, at: &dyn Any) -> Result<Box<WholeBatchesRun>> {
        let at: &Position = at.downcast_ref().expect(SAME_TYPES);
        Ok(Box::new(WholeBatchesRun {
            run: scope.clone().open(&self.0, at)?,
            scope,
            at: at.clone(),
        }))
    }
}

pub(super) struct WholeBatchesRun {
    run: Input<Stages>,
    /// Where the last event that was passed on has left the chain.
    scope: Scope,
    at: Position,
}

impl WholeBatchesRun {
    /// Gives `None` if a batch has failed.
    pub(super) fn poll<B: 'static>(
        &mut self,
        cx: &mut Context<'_>,
        demand: u64,
    ) -> Poll<Option<Event<B>>> {
        let typed = |tag, batch: AnyBatch| Event::Item(tag, *batch.downcast().expect(SAME_TYPES));
        self.poll_any(cx, demand)
            .map(|event| Some(event?.and_then(typed)))
    }

    fn poll_any(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Option<Event<AnyBatch>>> {
        let event = match ready!(self.run.poll(cx, demand)) {
            Event::Item(_, None) => return Poll::Ready(None),
            Event::Item(tag, Some(batch)) => Event::Item(tag, batch),
            Event::Error(error) => Event::Error(error),
            Event::EpochEnd { last } => Event::EpochEnd { last },
        };
        self.scope.epoch += u64::from(event.is_epoch_end());
        self.run.save(&mut self.at);
        Poll::Ready(Some(event))
    }

    /// Opens the plain chain where this run stands.
    pub(super) fn go_on_with<S: Stage>(&self, plain: &S) -> Result<Input<S>> {
        let at = (&self.at as &dyn Any).downcast_ref().expect(SAME_TYPES);
        self.scope.clone().open(plain, at)
    }

    pub(super) fn save(&self, into: &mut dyn Any) {
        (into.downcast_mut::<Position>().expect(SAME_TYPES)).clone_from(&self.at);
    }
}
