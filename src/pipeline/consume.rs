//! Taking items out, from async and from blocking code.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::stream::{Next, TryNext};
use futures::{Stream, StreamExt, TryStreamExt};

use super::poll::{EpochLimit, Step};
use super::{Blocking, Pipeline, View};
use crate::error::Result;
use crate::exec::runtime;
use crate::protocol::Stage;

impl<S: Stage> Stream for Pipeline<S> {
    type Item = Result<S::Item>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut()
            .poll_step(cx, EpochLimit::AllEpochs)
            .map(Step::into_item)
    }

    /// A controller can end the stream at any time, so the lower bound is zero.
    /// [`Pipeline::remaining`] is exact.
    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, self.remaining().and_then(|left| left.try_into().ok()))
    }
}

/// # Consuming
impl<S: Stage> Pipeline<S> {
    /// Waits for the next item.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, no item is lost and the checkpoint has not moved.
    #[allow(clippy::should_implement_trait, reason = "it is the stream's `next`")]
    pub fn next(&mut self) -> Next<'_, Self> {
        StreamExt::next(self)
    }

    /// Like [`next`](Self::next), with the `Result` on the outside.
    pub fn try_next(&mut self) -> TryNext<'_, Self> {
        TryStreamExt::try_next(self)
    }

    /// Blocks the thread until the next item is ready. It needs no runtime.
    pub fn blocking_next(&mut self) -> Option<Result<S::Item>> {
        runtime::block_on(self.next())
    }

    /// Reads the next `steps` items and drops them, as after a spike in the loss.
    ///
    /// They count as delivered: the step counter and the checkpoint move past them, and they use up
    /// a limit. So a step's number always names the same batch. Every rank must skip alike. It
    /// returns how many it skipped, which is fewer if the stream ends.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the step counter shows how far it got.
    pub async fn skip_steps(&mut self, steps: u64) -> Result<u64> {
        let count = |skipped, _| std::future::ready(Ok(skipped + 1));
        self.by_ref().take(steps).try_fold(0, count).await
    }

    /// Blocks the thread until [`skip_steps`](Self::skip_steps) is done.
    pub fn blocking_skip_steps(&mut self, steps: u64) -> Result<u64> {
        runtime::block_on(self.skip_steps(steps))
    }

    /// Iterates by blocking. `into_iter` does the same, and owns the pipeline.
    pub fn blocking(&mut self) -> Blocking<&mut Self> {
        Blocking(self)
    }

    /// Borrows the pipeline, so that it is still there after a [`take`](View::take).
    ///
    /// `by_ref().take(n)` is a mini-epoch that keeps reading ahead when it ends,
    /// where a [limit](crate::Controller::limit) frees the cores.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut numbers = (0..10).pipeline();
    /// assert_eq!(numbers.by_ref().take(4).blocking().count(), 4);
    /// assert_eq!(numbers.remaining(), Some(6));
    /// ```
    pub fn by_ref(&mut self) -> View<'_, S> {
        View::new(self, EpochLimit::AllEpochs)
    }

    /// Borrows the rest of the current epoch.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut train = InMemory::from_iter(0..10).shuffle().epochs(3).pipeline().batch(4);
    /// let mut steps = Vec::new();
    /// while !train.status().is_over() {
    ///     steps.push(train.epoch().blocking().count());
    /// }
    /// assert_eq!(steps, [3, 3, 3]);
    /// ```
    pub fn epoch(&mut self) -> View<'_, S> {
        View::new(self, EpochLimit::ThisEpoch)
    }

    /// How many items are left in all epochs, whatever the limit, if that is known.
    ///
    /// It is not known behind `filter`, `flat_map`, `skip_errors`, `unordered` or
    /// `deadline`, for a source that does not know its length, or under `repeat`.
    /// A [`take`](Self::take) makes it known wherever the data never ends.
    pub fn remaining(&self) -> Option<u64> {
        self.remaining_epochs().steps()
    }

    /// How many items are left in the current epoch, if that is known.
    pub fn remaining_in_epoch(&self) -> Option<u64> {
        self.remaining_epochs().in_epoch()
    }
}

impl<S: Stage> IntoIterator for Pipeline<S> {
    type Item = Result<S::Item>;
    type IntoIter = Blocking<Self>;

    fn into_iter(self) -> Blocking<Self> {
        Blocking(self)
    }
}
