//! Runs the function of a `par_map` on the thread that polls it.

use std::future::ready;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::error::{Attempt, Result};
use crate::exec::{Attempts, CallContext, Retrying, Site, WorkerFn, WorkerState};
use crate::outlined::Outlined;
use crate::protocol::{Event, Input, Run, Scope, Stage, Tag};

pub(super) struct InlineMap<In, Out, W> {
    pub(super) site: Arc<Site>,
    pub(super) function: WorkerFn<In, Out, W>,
    pub(super) retrying: Option<Arc<dyn Retrying<In, Out, W>>>,
}

impl<In, Out, W> InlineMap<In, Out, W> {
    pub(super) fn open<S: Stage<Item = In>>(
        self,
        upstream: &S,
        scope: Scope,
        at: &S::Position,
    ) -> Result<InlineMapRun<Input<S>, Out, W>> {
        Ok(InlineMapRun {
            work: Outlined::new(InlineWork {
                state: self.function.lend_state(),
                map: self,
                epoch: scope.epoch,
                retries: None,
            }),
            upstream: scope.open(upstream, at)?,
        })
    }

    #[inline(always)]
    fn call(&self, state: &mut WorkerState<W>, epoch: u64, tag: &mut Tag, item: In) -> Result<Out> {
        let buffers = &self.site.buffers;
        self.function
            .call(state, epoch, CallContext { tag, buffers }, item)
    }

    /// Works on one item with a state of its own.
    pub(super) fn apply_apart(&self, epoch: u64, mut tag: Tag, item: In) -> Attempts<Out>
    where
        Out: Send + 'static,
    {
        if let Some(retrying) = &self.retrying {
            return retrying.apart(&self.function, &self.site, epoch, (tag, item), None);
        }
        let result = self.call(&mut self.function.lend_state(), epoch, &mut tag, item);
        Box::pin(ready(tag.attach(&self.site.name, result)))
    }
}

pub struct InlineMapRun<R: Run, Out, W> {
    upstream: R,
    work: Outlined<InlineWork<R::Item, Out, W>>,
}

struct InlineWork<In, Out, W> {
    map: InlineMap<In, Out, W>,
    state: WorkerState<W>,
    epoch: u64,
    /// The further attempts at an item that has failed.
    retries: Option<Attempts<Out>>,
}

impl<In, Out, W> InlineWork<In, Out, W> {
    #[cold]
    #[inline(never)]
    fn poll_retries(&mut self, cx: &mut Context<'_>) -> Poll<Event<Out>> {
        ready!(self.map.site.gate.poll_open(cx));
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
        let work = &mut *self.work;
        if work.retries.is_none() {
            let (mut tag, item) = match ready!(self.upstream.poll(cx, demand)) {
                Event::Item(tag, item) => (tag, item),
                Event::Error(error) => return Poll::Ready(Event::Error(error)),
                Event::EpochEnd { last } => {
                    work.epoch += 1;
                    return Poll::Ready(Event::EpochEnd { last });
                }
            };
            let (map, epoch) = (&work.map, work.epoch);
            let spare = (map.retrying.as_deref()).map(|retrying| (retrying, retrying.copy(&item)));
            let attempt = spare.is_some().then(Attempt::begin);
            let result = map.call(&mut work.state, epoch, &mut tag, item);
            drop(attempt);
            work.retries = Some(match (result, spare) {
                (Err(error), Some((retrying, item))) => {
                    retrying.apart(&map.function, &map.site, epoch, (tag, item), Some(error))
                }
                (result, _) => {
                    // The call has put the tag in memory. Moving it from there whole would stall.
                    let Tag { key, index, origin } = tag;
                    let tag = Tag { key, index, origin };
                    return Poll::Ready(Event::of(&map.site.name, tag, result));
                }
            });
        }
        work.poll_retries(cx)
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
