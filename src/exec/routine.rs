//! A user's closure, as workers run it.

use std::sync::Arc;

use crate::error::{Error, Result, discard, guard};
use crate::stage::Tag;
use crate::sync::Mutex;
use crate::tensor::Buffers;

/// What a routine may use besides the item.
pub(crate) struct Call<'a> {
    pub(crate) tag: &'a mut Tag,
    pub(crate) buffers: &'a Buffers,
}

type Apply<In, Out, W> = dyn Fn(&mut W, Call<'_>, In) -> Result<Out> + Send + Sync;
type Hook<W> = dyn Fn(&mut W, u64) + Send + Sync;

/// A closure, with the scratch state of the workers that run it.
pub(crate) struct Routine<In, Out, W> {
    init: Arc<dyn Fn() -> W + Send + Sync>,
    pub(crate) on_epoch: Option<Arc<Hook<W>>>,
    apply: Arc<Apply<In, Out, W>>,
    spare: Shelf<W>,
}

/// A worker's state, and the epoch that it was last prepared for.
type State<W> = (W, Option<u64>);

/// States that no worker holds just now. They outlive resets.
type Shelf<W> = Arc<Mutex<Vec<State<W>>>>;

/// A worker's state, on loan. It is made on first use.
pub(crate) struct Scratch<W> {
    state: Option<State<W>>,
    home: Shelf<W>,
}

impl<W> Drop for Scratch<W> {
    fn drop(&mut self) {
        self.home.lock().extend(self.state.take());
    }
}

impl<In, Out, W> Routine<In, Out, W> {
    pub(crate) fn new(
        init: impl Fn() -> W + Send + Sync + 'static,
        apply: impl Fn(&mut W, Call<'_>, In) -> Result<Out> + Send + Sync + 'static,
    ) -> Self {
        Self {
            init: Arc::new(init),
            on_epoch: None,
            apply: Arc::new(apply),
            spare: Arc::default(),
        }
    }

    pub(crate) fn scratch(&self) -> Scratch<W> {
        Scratch {
            state: self.spare.lock().pop(),
            home: self.spare.clone(),
        }
    }

    #[inline]
    pub(crate) fn call(
        &self,
        scratch: &mut Scratch<W>,
        epoch: u64,
        call: Call<'_>,
        item: In,
    ) -> Result<Out> {
        let result = guard(|| {
            let (state, prepared) = scratch.state.get_or_insert_with(|| ((self.init)(), None));
            if let Some(hook) = &self.on_epoch
                && prepared.replace(epoch) != Some(epoch)
            {
                hook(state, epoch);
            }
            (self.apply)(state, call, item)
        });
        if result.as_ref().is_err_and(Error::is_panic) {
            discard(scratch.state.take());
        }
        result
    }
}

impl<In, Out, W> Clone for Routine<In, Out, W> {
    fn clone(&self) -> Self {
        Self {
            init: self.init.clone(),
            on_epoch: self.on_epoch.clone(),
            apply: self.apply.clone(),
            spare: self.spare.clone(),
        }
    }
}
