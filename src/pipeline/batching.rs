//! Grouping items into batches.

use std::time::Duration;

use super::Pipeline;
use crate::stage::{Inexact, Stage};
use crate::stages::{Batch, Collated, Prefetch};
use crate::tensor::Collate;

/// # Batches
impl<S: Stage> Pipeline<S> {
    /// Groups items into vectors of `size`.
    ///
    /// A batch never spans epochs, so each epoch's last may be short. Follow this
    /// with `drop_last` or `deadline` to change when a short batch is delivered.
    pub fn batch(self, size: usize) -> Pipeline<Batch<S>> {
        self.nonzero(size, "the batch size")
            .then(|stage| Batch::new(stage, size.max(1)))
    }

    /// Stacks each batch into tensors, whose memory is used again once they are dropped.
    ///
    /// # Errors
    ///
    /// Samples that differ in shape are an error that names the odd one, by its
    /// row as `batch` made it.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let samples = (0..6u8).map(|label| (vec![1.0f32; 3], label));
    /// let (x, y) = samples.pipeline().batch(4).collate().blocking_next().unwrap()?;
    /// assert_eq!(x.shape(), [4, 3]);
    /// assert_eq!(*y, [0, 1, 2, 3]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn collate<T: Collate>(self) -> Pipeline<Collated<S>>
    where
        S: Stage<Item = Vec<T>>,
    {
        self.then(|stage| Collated::new(stage, None))
    }
}

/// # After `batch`
impl<S: Stage> Pipeline<Batch<S>> {
    /// Drops each epoch's last batch if it is short.
    pub fn drop_last(self) -> Self {
        self.adjust(|batch| batch.drop_last = true)
    }

    /// Delivers a short batch once `wait` has passed since its first item, for live feeds.
    ///
    /// The earlier stages move to a background thread, which holds one more batch.
    /// Batches now depend on timing, so the pipeline has no checkpoints.
    pub fn deadline(self, wait: Duration) -> Pipeline<Batch<Prefetch<S>, Inexact>> {
        self.nonzero(wait, "a batch's deadline")
            .then(|batch| batch.timed(wait, Prefetch::new))
    }
}
