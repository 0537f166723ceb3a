//! The workers' end of a window.

use std::sync::Arc;
use std::task::Waker;

use super::bounds::Bounds;
use super::shared::{Shared, Usage};
use super::work::Done;

/// Where work that finishes later leaves its results.
pub(crate) struct ResultSender<T, P>(pub(super) Arc<Shared<T, P>>);

impl<T, P> ResultSender<T, P> {
    pub(in crate::exec) fn bounds(&self) -> &Bounds {
        &self.0.bounds
    }

    /// Hands results over, and returns the window's depth.
    pub(in crate::exec) fn complete(&self, results: impl IntoIterator<Item = Done<T, P>>) -> u64 {
        self.0.complete(results)
    }

    /// See [`Shared::poll_room`].
    pub(in crate::exec) fn poll_room(&self, waker: &Waker, room: impl FnOnce(Usage) -> u64) -> u64 {
        self.0.poll_room(waker, room)
    }
}
