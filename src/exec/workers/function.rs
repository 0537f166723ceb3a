//! A user's closure, as workers run it.

use std::sync::Arc;

use crate::error::{Result, catch_panic, drop_catching_panic};
use crate::exec::window::Weigh;
use crate::protocol::Tag;
use crate::sync::Mutex;
use crate::tensor::Buffers;

/// What a `WorkerFn` may use besides the item.
pub(crate) struct CallContext<'a> {
    pub(crate) tag: &'a mut Tag,
    pub(crate) buffers: &'a Buffers,
}

pub(super) type Apply<In, Out, W> =
    dyn Fn(&mut W, CallContext<'_>, In) -> Result<Out> + Send + Sync;
/// Gives the results of several items in less time than `Apply` takes, or none if one would fail.
type Together<In, Out> =
    dyn Fn(&mut dyn Iterator<Item = (&mut Tag, &In)>) -> Option<Vec<Out>> + Send + Sync;
type Init<W> = dyn Fn() -> W + Send + Sync;
type Hook<W> = dyn Fn(&mut W, u64) + Send + Sync;

/// A closure, with the scratch state of the workers that run it.
pub(crate) struct WorkerFn<In, Out, W>(Arc<Parts<In, Out, W>>);

struct Parts<In, Out, W> {
    apply: Arc<Apply<In, Out, W>>,
    together: Option<Arc<Together<In, Out>>>,
    /// Weighs each result, for the stage's `max_bytes`.
    weigh: Option<Weigh<Out>>,
    states: Arc<States<W>>,
}

/// A worker's state, and the epoch that it was last prepared for.
type State<W> = (W, Option<u64>);

/// Where workers get their states.
struct States<W> {
    init: Arc<Init<W>>,
    on_epoch: Option<Arc<Hook<W>>>,
    /// Those that no worker holds just now. They outlive resets.
    spare: Arc<Mutex<Vec<State<W>>>>,
}

impl<W> States<W> {
    #[inline(never)]
    fn new(init: Arc<Init<W>>) -> Arc<Self> {
        Arc::new(Self {
            init,
            on_epoch: None,
            spare: Arc::default(),
        })
    }

    #[inline(never)]
    fn lend(self: &Arc<Self>) -> WorkerState<W> {
        let state = self.spare.lock().pop();
        WorkerState {
            home: self.clone(),
            epoch: None,
            state,
        }
    }
}

/// A worker's state, on loan. It is made on first use.
pub(crate) struct WorkerState<W> {
    state: Option<State<W>>,
    /// The epoch that `state` is known to be ready for.
    epoch: Option<u64>,
    home: Arc<States<W>>,
}

impl<W> WorkerState<W> {
    #[inline(always)]
    fn get(&mut self, epoch: u64) -> &mut W {
        if self.epoch != Some(epoch) {
            self.prepare(epoch);
        }
        &mut self.state.as_mut().expect("it has been prepared").0
    }

    #[inline(never)]
    fn prepare(&mut self, epoch: u64) {
        let (state, prepared) = (self.state).get_or_insert_with(|| ((self.home.init)(), None));
        if let Some(hook) = &self.home.on_epoch
            && prepared.replace(epoch) != Some(epoch)
        {
            hook(state, epoch);
        }
        self.epoch = Some(epoch);
    }

    /// Drops a state that a panic may have left half changed.
    #[inline(never)]
    fn discard(&mut self) {
        self.epoch = None;
        drop_catching_panic(self.state.take());
    }
}

impl<W> Drop for WorkerState<W> {
    #[inline(never)]
    fn drop(&mut self) {
        if let Some(state) = self.state.take() {
            self.home.spare.lock().push(state);
        }
    }
}

impl<In, Out, W> WorkerFn<In, Out, W> {
    pub(crate) fn new(
        init: impl Fn() -> W + Send + Sync + 'static,
        apply: impl Fn(&mut W, CallContext<'_>, In) -> Result<Out> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Parts {
            apply: Arc::new(apply),
            together: None,
            weigh: None,
            states: States::new(Arc::new(init)),
        }))
    }

    /// A copy of this function, after `change`.
    fn changed(&self, change: impl FnOnce(&mut Parts<In, Out, W>)) -> Self {
        let mut parts = Parts {
            apply: self.0.apply.clone(),
            together: self.0.together.clone(),
            weigh: self.0.weigh.clone(),
            states: self.0.states.clone(),
        };
        change(&mut parts);
        Self(Arc::new(parts))
    }

    /// This function, with what `wrap` makes of its closure.
    pub(super) fn wrapped(
        &self,
        wrap: impl FnOnce(Arc<Apply<In, Out, W>>) -> Arc<Apply<In, Out, W>>,
    ) -> Self {
        self.changed(|parts| (parts.apply, parts.together) = (wrap(parts.apply.clone()), None))
    }

    pub(crate) fn set_together(&mut self, together: Arc<Together<In, Out>>) {
        *self = self.changed(|parts| parts.together = Some(together));
    }

    pub(crate) fn set_weigh(&mut self, weigh: Weigh<Out>) {
        *self = self.changed(|parts| (parts.weigh, parts.together) = (Some(weigh), None));
    }

    pub(crate) fn set_hook(&mut self, on_epoch: Arc<Hook<W>>) {
        let states = States {
            init: self.0.states.init.clone(),
            on_epoch: Some(on_epoch),
            spare: self.0.states.spare.clone(),
        };
        *self = self.changed(|parts| (parts.states, parts.together) = (states.into(), None));
    }

    /// It is `None` once the program has asked for anything that sees each item.
    pub(super) fn together(&self) -> Option<&Together<In, Out>> {
        self.0.together.as_deref()
    }

    pub(super) fn weigh(&self) -> Option<&Weigh<Out>> {
        self.0.weigh.as_ref()
    }

    pub(crate) fn has_hook(&self) -> bool {
        self.0.states.on_epoch.is_some()
    }

    pub(crate) fn lend_state(&self) -> WorkerState<W> {
        self.0.states.lend()
    }

    #[inline(always)]
    pub(crate) fn call(
        &self,
        state: &mut WorkerState<W>,
        epoch: u64,
        call: CallContext<'_>,
        item: In,
    ) -> Result<Out> {
        let result = catch_panic(|| (self.0.apply)(state.get(epoch), call, item));
        if matches!(&result, Err(error) if error.is_panic()) {
            state.discard();
        }
        result
    }
}

impl<In, Out, W> Clone for WorkerFn<In, Out, W> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
