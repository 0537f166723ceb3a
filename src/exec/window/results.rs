//! The workers' end of a window.

use std::marker::PhantomData;
use std::sync::Arc;
use std::task::Waker;

use super::bounds::Bounds;
use super::ledger::Usage;
use super::shared::Shared;
use super::work::Done;

/// Where work that finishes later leaves its results.
pub(crate) struct ResultSender<T, P> {
    pub(in crate::exec) gauge: Gauge,
    results: PhantomData<fn(T, P)>,
}

impl<T: 'static, P: 'static> ResultSender<T, P> {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self {
            gauge: Gauge(shared),
            results: PhantomData,
        }
    }

    /// Hands all of `results` over, and returns the window's depth.
    #[allow(clippy::ptr_arg, reason = "the window empties the `Vec`")]
    pub(in crate::exec) fn complete(&self, results: &mut Vec<Done<T, P>>) -> u64 {
        self.gauge.0.complete(results)
    }
}

impl<T: 'static, P: 'static> Clone for ResultSender<T, P> {
    fn clone(&self) -> Self {
        Self::new(self.gauge.0.clone())
    }
}

/// Tells workers how much room a window has.
#[derive(Clone)]
pub(in crate::exec) struct Gauge(Arc<Shared>);

impl Gauge {
    pub(in crate::exec) fn bounds(&self) -> &Bounds {
        &self.0.terms.bounds
    }

    /// See [`Shared::poll_room`].
    pub(in crate::exec) fn poll_room(&self, waker: &Waker, room: impl FnOnce(Usage) -> u64) -> u64 {
        self.0.poll_room(waker, room)
    }
}
