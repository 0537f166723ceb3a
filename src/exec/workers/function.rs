//! A user's closure, as workers run it.

use std::future::{poll_fn, ready};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use crate::error::{Error, ErrorKind, Result, catch_panic, drop_catching_panic};
use crate::exec::retry::Retrying;
use crate::exec::runtime::Timer;
use crate::exec::window::Weigh;
use crate::protocol::{Scope, Tag};
use crate::sync::{Mutex, block_on};
use crate::tensor::Buffers;

/// What a `WorkerFn` may use besides the item.
pub(crate) struct CallContext<'a> {
    pub(crate) tag: &'a mut Tag,
    pub(crate) buffers: &'a Buffers,
}

type Apply<In, Out, W> = dyn Fn(&mut W, CallContext<'_>, In) -> Result<Out> + Send + Sync;
type Hook<W> = dyn Fn(&mut W, u64) + Send + Sync;

/// A closure, with the scratch state of the workers that run it.
pub(crate) struct WorkerFn<In, Out, W> {
    init: Arc<dyn Fn() -> W + Send + Sync>,
    pub(crate) on_epoch: Option<Arc<Hook<W>>>,
    /// Weighs each result, for the stage's `max_bytes`.
    pub(crate) weigh: Option<Weigh<Out>>,
    apply: Arc<Apply<In, Out, W>>,
    spare: SpareStates<W>,
}

/// A worker's state, and the epoch that it was last prepared for.
type State<W> = (W, Option<u64>);

/// States that no worker holds just now. They outlive resets.
type SpareStates<W> = Arc<Mutex<Vec<State<W>>>>;

/// A worker's state, on loan. It is made on first use.
pub(crate) struct WorkerState<W> {
    state: Option<State<W>>,
    home: SpareStates<W>,
}

impl<W> Drop for WorkerState<W> {
    fn drop(&mut self) {
        self.home.lock().extend(self.state.take());
    }
}

impl<In, Out, W> WorkerFn<In, Out, W> {
    pub(crate) fn new(
        init: impl Fn() -> W + Send + Sync + 'static,
        apply: impl Fn(&mut W, CallContext<'_>, In) -> Result<Out> + Send + Sync + 'static,
    ) -> Self {
        Self {
            init: Arc::new(init),
            on_epoch: None,
            weigh: None,
            apply: Arc::new(apply),
            spare: Arc::default(),
        }
    }

    pub(crate) fn lend_state(&self) -> WorkerState<W> {
        WorkerState {
            state: self.spare.lock().pop(),
            home: self.spare.clone(),
        }
    }

    #[inline(always)]
    pub(crate) fn call(
        &self,
        worker_state: &mut WorkerState<W>,
        epoch: u64,
        call: CallContext<'_>,
        item: In,
    ) -> Result<Out> {
        let result = catch_panic(|| {
            let (state, prepared) = worker_state
                .state
                .get_or_insert_with(|| ((self.init)(), None));
            if let Some(hook) = &self.on_epoch
                && prepared.replace(epoch) != Some(epoch)
            {
                hook(state, epoch);
            }
            (self.apply)(state, call, item)
        });
        if result.as_ref().is_err_and(Error::is_panic) {
            drop_catching_panic(worker_state.state.take());
        }
        result
    }
}

impl<In: 'static, Out: 'static, W: 'static> WorkerFn<In, Out, W> {
    /// This function, for workers that sleep between attempts until `scope`'s run has ended.
    pub(crate) fn retrying(&self, (policy, copy): Retrying<In>, scope: &Scope) -> Self {
        let (apply, control, gate) = (
            self.apply.clone(),
            scope.common.control.clone(),
            scope.gate.clone(),
        );
        let apply = move |state: &mut W, call: CallContext<'_>, item: In| {
            let CallContext { tag, buffers } = call;
            let attempt = || ready(apply(state, CallContext { tag, buffers }, copy(&item)));
            let mut attempts = pin!(policy.run(Timer::new, attempt));
            block_on(poll_fn(|cx| match attempts.as_mut().poll(cx) {
                Poll::Pending if control.poll_stopped(cx).is_ready() || gate.is_cancelled() => {
                    Poll::Ready(Err(Error::new(ErrorKind::Aborted, "the run has ended")))
                }
                polled => polled,
            }))
        };
        Self {
            apply: Arc::new(apply),
            ..self.clone()
        }
    }
}

impl<In, Out, W> Clone for WorkerFn<In, Out, W> {
    fn clone(&self) -> Self {
        Self {
            init: self.init.clone(),
            on_epoch: self.on_epoch.clone(),
            weigh: self.weigh.clone(),
            apply: self.apply.clone(),
            spare: self.spare.clone(),
        }
    }
}
