//! Streams that borrow a pipeline for one epoch, or for a number of items.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::stream::{Next, TryNext};
use futures::{Stream, StreamExt, TryStreamExt};

use super::poll::{EpochLimit, Step};
use super::{Blocking, Pipeline};
use crate::control::Status;
use crate::error::Result;
use crate::exec::runtime;
use crate::protocol::Stage;

/// A borrowed part of a pipeline. See [`Pipeline::epoch`] and [`Pipeline::by_ref`].
///
/// It ends early where the pipeline returns `None`, as at a limit.
#[must_use = "streams do nothing unless polled"]
pub struct View<'a, S: Stage> {
    pipeline: &'a mut Pipeline<S>,
    epoch_limit: EpochLimit,
    left: Option<u64>,
}

impl<'a, S: Stage> View<'a, S> {
    pub(super) fn new(pipeline: &'a mut Pipeline<S>, epoch_limit: EpochLimit) -> Self {
        let left = None;
        Self {
            pipeline,
            epoch_limit,
            left,
        }
    }

    /// Ends the view after `count` items at most. The pipeline keeps the rest.
    pub fn take(mut self, count: u64) -> Self {
        self.left = Some(self.left.map_or(count, |left| left.min(count)));
        self
    }

    /// See [`Pipeline::next`].
    #[allow(clippy::should_implement_trait, reason = "it is the stream's `next`")]
    pub fn next(&mut self) -> Next<'_, Self> {
        StreamExt::next(self)
    }

    /// See [`Pipeline::try_next`].
    pub fn try_next(&mut self) -> TryNext<'_, Self> {
        TryStreamExt::try_next(self)
    }

    /// See [`Pipeline::blocking_next`].
    pub fn blocking_next(&mut self) -> Option<Result<S::Item>> {
        runtime::block_on(self.next())
    }

    /// Iterates by blocking.
    pub fn blocking(self) -> Blocking<Self> {
        Blocking(self)
    }

    /// See [`Pipeline::status`].
    pub fn status(&self) -> Status {
        self.pipeline.status()
    }

    /// How many items are left in the view, if that is known.
    pub fn remaining(&self) -> Option<u64> {
        let remaining = self
            .pipeline
            .remaining_epochs()
            .take(self.left.unwrap_or(u64::MAX));
        match (self.left, self.epoch_limit) {
            (Some(0), _) => Some(0),
            (_, EpochLimit::ThisEpoch) => remaining.in_epoch(),
            (Some(_), EpochLimit::AllEpochs) => remaining.total(),
            (None, EpochLimit::AllEpochs) => self.pipeline.remaining(),
        }
    }
}

impl<'a, S: Stage> From<&'a mut Pipeline<S>> for View<'a, S> {
    fn from(pipeline: &'a mut Pipeline<S>) -> Self {
        pipeline.by_ref()
    }
}

impl<S: Stage> Stream for View<'_, S> {
    type Item = Result<S::Item>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        if this.left == Some(0) {
            return Poll::Ready(None);
        }
        let step = ready!(this.pipeline.poll_step(cx, this.epoch_limit));
        match step {
            Step::Item(_) => this.left = this.left.map(|left| left - 1),
            Step::EpochEnd => this.left = Some(0),
            Step::Halt => {}
        }
        Poll::Ready(step.into_item())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (
            0,
            self.remaining()
                .or(self.left)
                .and_then(|left| left.try_into().ok()),
        )
    }
}

impl<S: Stage> fmt::Debug for View<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View")
            .field("pipeline", &self.pipeline)
            .field("epoch_limit", &self.epoch_limit)
            .field("left", &self.left)
            .finish()
    }
}
