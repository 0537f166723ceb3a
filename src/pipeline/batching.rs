//! Grouping items into batches.

use std::time::Duration;

use super::Pipeline;
use crate::error::BoxError;
use crate::protocol::{Inexact, Stage};
use crate::stages::{Batch, Collated, ParMap, Prefetch, SampleRows, WithRow};
use crate::tensor::{Collate, Element, Row, Shape};

/// The stages of `par_fill`, in which each sample has the rows `R`.
pub(crate) type Filled<S, R, L> = ParMap<WithRow<S, R>, (R, L)>;

/// # Batches
impl<S: Stage> Pipeline<S> {
    /// Groups items into vectors of `size`.
    ///
    /// A batch never spans epochs, so each epoch's last may be short. Follow this
    /// with `drop_last` or `deadline` to change when a short batch is delivered.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut pairs = (0..5).pipeline().batch(2);
    /// assert_eq!(pairs.blocking().collect::<Result<Vec<_>, _>>()?, [vec![0, 1], vec![2, 3], vec![4]]);
    /// assert_eq!((0..5).pipeline().batch(2).drop_last().remaining(), Some(2));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn batch(self, size: usize) -> Pipeline<Batch<S>> {
        self.nonzero(size, "the batch size")
            .then(|stage| Batch::new(stage, size.max(1)))
    }

    /// Like [`try_par_map`](Self::try_par_map), but `fill` writes each sample, of the given shape,
    /// straight into its row of the batch. What it returns, such as a label, is paired with the
    /// row.
    ///
    /// Follow it with `batch` and `collate`, which then copy nothing. The batches are pinned where
    /// a GPU follows. The row holds old values, so write all of it. The stage starts by holding 16
    /// items for each worker.
    ///
    /// A short batch is copied, and so is one with a substitute. After a sample that is skipped or
    /// filtered out, or a restore into mid-batch, the next few batches are copied, with those that
    /// were read ahead by then. Later ones are filled in place again.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let rows = (0..4u8).pipeline().par_fill(&[3], |n, row: &mut [f32]| {
    ///     row.fill(n.into());
    ///     feedrail::ok(n)
    /// });
    /// let (x, labels) = rows.batch(2).collate().blocking_next().unwrap()?;
    /// assert_eq!((&*x, &*labels), (&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0][..], &[0, 1][..]));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn par_fill<T, L, E, F>(self, shape: &[usize], fill: F) -> Pipeline<Filled<S, Row<T>, L>>
    where
        F: Fn(S::Item, &mut [T]) -> Result<L, E> + Send + Sync + 'static,
        T: Element,
        L: Send + 'static,
        E: Into<BoxError>,
    {
        self.par_fill_rows(vec![shape.into()], move |item, row: &mut Row<T>| {
            fill(item, row.values_mut())
        })
    }

    /// Like `par_fill`, with a row of each shape for every sample.
    pub(crate) fn par_fill_rows<R: SampleRows, L: Send + 'static, E: Into<BoxError>>(
        self,
        shapes: Vec<Shape>,
        fill: impl Fn(S::Item, &mut R) -> Result<L, E> + Send + Sync + 'static,
    ) -> Pipeline<Filled<S, R, L>> {
        self.then(|stage| WithRow::new(stage, shapes))
            .try_par_map(move |(item, mut rows)| fill(item, &mut rows).map(|label| (rows, label)))
            .named("par_fill")
            // Results take no memory of their own, so a deeper window is free.
            .adjust(|map| (map.options.per_worker, map.options.fills_rows) = (Some(16), true))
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
    pub fn collate<T: Collate>(self) -> Pipeline<Collated<S, T::Batch>>
    where
        S: Stage<Item = Vec<T>>,
    {
        self.then(Collated::new)
    }
}

/// # After `batch`
impl<S: Stage> Pipeline<Batch<S>> {
    /// Drops each epoch's last batch if it is short. After [`shard`](crate::Plan::shard), that is
    /// the last global batch, on every rank.
    pub fn drop_last(self) -> Self {
        self.adjust(|batch| batch.rule.drop_last = true)
    }

    /// Delivers a short batch once `wait` has passed since its first item, for live sources.
    ///
    /// The earlier stages move to a background thread, which holds one more batch.
    /// Batches now depend on timing, so the pipeline has no checkpoints.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use futures::{StreamExt, stream};
    /// use std::time::Duration;
    ///
    /// let quiet_feed = stream::iter([7]).chain(stream::pending());
    /// let mut batches = quiet_feed.pipeline().batch(64).deadline(Duration::from_millis(10));
    /// assert_eq!(batches.blocking_next().unwrap()?, [7]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn deadline(self, wait: Duration) -> Pipeline<Batch<Prefetch<S>, Inexact>> {
        self.nonzero(wait, "a batch's deadline")
            .then(|batch| batch.timed(wait, Prefetch::new))
    }
}
