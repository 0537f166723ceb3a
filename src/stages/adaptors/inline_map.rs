//! Runs the function of a `par_map` on the thread that polls it.

use std::future::ready;
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;

use crate::error::{Error, Result, as_attempt};
use crate::exec::runtime::Timer;
use crate::exec::{CallContext, Retrying, WorkerFn, WorkerState};
use crate::protocol::{Event, Input, Name, Run, RunGate, Scope, Stage, Tag};
use crate::tensor::Buffers;

pub(super) struct InlineMap<In, Out, W> {
    name: Name,
    function: WorkerFn<In, Out, W>,
    retrying: Option<Retrying<In>>,
    timer: fn() -> Result<Timer>,
    buffers: Buffers,
}

impl<In, Out, W> InlineMap<In, Out, W> {
    pub(super) fn new(
        name: &Name,
        function: &WorkerFn<In, Out, W>,
        retrying: Option<Retrying<In>>,
        scope: &Scope,
    ) -> Self {
        Self {
            name: name.clone(),
            function: function.clone(),
            retrying,
            timer: Timer::maker(scope),
            buffers: scope.buffers.clone(),
        }
    }

    pub(super) fn open<S: Stage<Item = In>>(
        self,
        upstream: &S,
        scope: Scope,
        at: &S::Position,
    ) -> Result<InlineMapRun<Input<S>, Out, W>> {
        Ok(InlineMapRun {
            worker_state: self.function.lend_state(),
            map: self,
            epoch: scope.epoch,
            retries: None,
            gate: scope.gate.clone(),
            upstream: scope.open(upstream, at)?,
        })
    }

    #[inline(always)]
    fn call(&self, state: &mut WorkerState<W>, epoch: u64, tag: &mut Tag, item: In) -> Result<Out> {
        let buffers = &self.buffers;
        self.function
            .call(state, epoch, CallContext { tag, buffers }, item)
    }

    /// Works on one item with a state of its own, and waits between attempts without blocking.
    /// `failure` is the outcome of a first attempt that has been made already.
    pub(super) async fn apply_apart(
        self,
        epoch: u64,
        mut tag: Tag,
        item: In,
        mut failure: Option<Error>,
    ) -> Result<(Tag, Out)> {
        let mut state = self.function.lend_state();
        let mut call = |item| self.call(&mut state, epoch, &mut tag, item);
        let result = match &self.retrying {
            None => call(item),
            Some((policy, copy)) => {
                let attempt = move || ready(failure.take().map_or_else(|| call(copy(&item)), Err));
                policy.run(self.timer, attempt).await
            }
        };
        tag.attach(&self.name, result)
    }
}

impl<In, Out, W> Clone for InlineMap<In, Out, W> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            function: self.function.clone(),
            retrying: self.retrying.clone(),
            timer: self.timer,
            buffers: self.buffers.clone(),
        }
    }
}

pub struct InlineMapRun<R: Run, Out, W> {
    upstream: R,
    map: InlineMap<R::Item, Out, W>,
    worker_state: WorkerState<W>,
    epoch: u64,
    /// The further attempts at an item that has failed.
    retries: Option<BoxFuture<'static, Result<(Tag, Out)>>>,
    gate: RunGate,
}

impl<R: Run, Out, W> InlineMapRun<R, Out, W> {
    #[cold]
    fn poll_retries(&mut self, cx: &mut Context<'_>) -> Poll<Event<Out>> {
        ready!(self.gate.poll_open(cx));
        let retries = self.retries.as_mut().expect("an item has failed");
        let result = ready!(retries.as_mut().poll(cx));
        self.retries = None;
        Poll::Ready(result.into())
    }
}

impl<R: Run<Item: Send>, Out: Send + 'static, W: Send + 'static> Run for InlineMapRun<R, Out, W> {
    type Item = Out;
    type Position = R::Position;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Out>> {
        if self.retries.is_some() {
            return self.poll_retries(cx);
        }
        let (mut tag, item) = match ready!(self.upstream.poll(cx, demand)) {
            Event::Item(tag, item) => (tag, item),
            Event::Error(error) => return Poll::Ready(Event::Error(error)),
            Event::EpochEnd { last } => {
                self.epoch += 1;
                return Poll::Ready(Event::EpochEnd { last });
            }
        };
        let (map, state) = (&self.map, &mut self.worker_state);
        let spare = map.retrying.as_ref().map(|(_, copy)| copy(&item));
        let result = match spare.is_some() {
            true => as_attempt(|| map.call(state, self.epoch, &mut tag, item)),
            false => map.call(state, self.epoch, &mut tag, item),
        };
        match (result, spare) {
            (Err(error), Some(item)) => {
                let retries = map.clone().apply_apart(self.epoch, tag, item, Some(error));
                self.retries = Some(Box::pin(retries));
                self.poll_retries(cx)
            }
            (result, _) => {
                // The call has put the tag in memory. Moving it from there whole would stall.
                let Tag { key, index, origin } = tag;
                Poll::Ready(Event::of(&map.name, Tag { key, index, origin }, result))
            }
        }
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
