//! Makes the further attempts of a `WorkerFn`.

use std::future::{poll_fn, ready};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures::future::BoxFuture;

use super::function::{CallContext, WorkerFn};
use crate::error::{Error, ErrorKind, Result};
use crate::exec::retry::Retry;
use crate::exec::runtime::Timer;
use crate::protocol::{Name, RunGate, Scope, Tag};
use crate::sync::block_on;
use crate::tensor::Buffers;

/// What a function that runs on the polling thread needs from its stage.
pub(crate) struct Site {
    pub(crate) name: Name,
    pub(crate) buffers: Buffers,
    pub(crate) gate: RunGate,
    timer: fn() -> Result<Timer>,
}

impl Site {
    pub(crate) fn new(name: &Name, scope: &Scope) -> Arc<Self> {
        Arc::new(Self {
            name: name.clone(),
            buffers: scope.buffers.clone(),
            gate: scope.gate.clone(),
            timer: Timer::maker(scope),
        })
    }
}

/// All the attempts at one item, and their outcome.
pub(crate) type Attempts<Out> = BoxFuture<'static, Result<(Tag, Out)>>;

/// A [`Retry`] for one type of function. As a trait object, it is compiled only where it is used.
pub(crate) trait Retrying<In, Out, W>: Send + Sync {
    /// Clones an item for an attempt.
    fn copy(&self, item: &In) -> In;

    /// `function`, for workers that sleep between attempts until `scope`'s run has ended.
    fn on_workers(&self, function: &WorkerFn<In, Out, W>, scope: &Scope) -> WorkerFn<In, Out, W>;

    /// Works on one item with a state of its own, and waits between attempts without blocking.
    /// `failure` is the outcome of a first attempt that has been made already.
    fn apart(
        &self,
        function: &WorkerFn<In, Out, W>,
        site: &Arc<Site>,
        epoch: u64,
        item: (Tag, In),
        failure: Option<Error>,
    ) -> Attempts<Out>;
}

impl<In, Out, W> Retrying<In, Out, W> for Retry
where
    In: Clone + Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
{
    fn copy(&self, item: &In) -> In {
        item.clone()
    }

    fn on_workers(&self, function: &WorkerFn<In, Out, W>, scope: &Scope) -> WorkerFn<In, Out, W> {
        let (policy, control) = (self.clone(), scope.common.control.clone());
        let gate = scope.gate.clone();
        function.wrapped(|apply| {
            Arc::new(move |state: &mut W, call: CallContext<'_>, item: In| {
                let CallContext { tag, buffers } = call;
                let attempt = || ready(apply(state, CallContext { tag, buffers }, item.clone()));
                let mut attempts = pin!(policy.run(Timer::new, attempt));
                block_on(poll_fn(|cx| match attempts.as_mut().poll(cx) {
                    Poll::Pending if control.poll_stopped(cx).is_ready() || gate.is_cancelled() => {
                        Poll::Ready(Err(Error::new(ErrorKind::Aborted, "the run has ended")))
                    }
                    polled => polled,
                }))
            })
        })
    }

    fn apart(
        &self,
        function: &WorkerFn<In, Out, W>,
        site: &Arc<Site>,
        epoch: u64,
        (mut tag, item): (Tag, In),
        mut failure: Option<Error>,
    ) -> Attempts<Out> {
        let (policy, function, site) = (self.clone(), function.clone(), site.clone());
        Box::pin(async move {
            let (mut state, buffers) = (function.lend_state(), &site.buffers);
            let mut call = |item| {
                let tag = &mut tag;
                function.call(&mut state, epoch, CallContext { tag, buffers }, item)
            };
            let attempt = move || ready(failure.take().map_or_else(|| call(item.clone()), Err));
            let result = policy.run(site.timer, attempt).await;
            tag.attach(&site.name, result)
        })
    }
}
