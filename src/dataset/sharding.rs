//! Shares a plan's order among ranks.

use std::path::PathBuf;
use std::sync::Arc;

use super::zip::Halves;
use super::{
    AnyDataset, BatchOf, Dataset, Lineage, Loading, Plan, Remainder, Sharding, Wrapper, restate,
};
use crate::error::{BoxError, Result};
use crate::rank::Rank;
use crate::tensor::{Buffers, Collate};

/// # Ranks
impl<D> Plan<D> {
    /// Keeps this rank's share: of `W` ranks, rank `r` takes every `W`th place from `r` on.
    ///
    /// Every sample comes once an epoch, and all ranks take the same number of steps. The last step
    /// is short, and its batches may differ by one sample. If it would leave a rank with none, the
    /// step before it is halved. `drop_last` after the `batch` leaves the short step out instead.
    ///
    /// For example, on 8 ranks with batches of 32, an epoch has these global batches:
    ///
    /// | Samples | Global batches |
    /// |---|---|
    /// | 1,000 | 256, 256, 256, 232 |
    /// | 1,027 | 256, 256, 256, 128, 131 |
    /// | 1,000, with `drop_last` | 256, 256, 256 |
    /// | 5 | none, but an error |
    ///
    /// All ranks need the same seed. A sample's random numbers follow from where it stands in the
    /// epoch, so they still differ between ranks.
    ///
    /// In a job of several processes, a pipeline that shuffles and has no share refuses to start,
    /// as every rank would get the same batches. A process that has files or a seed of its own says
    /// so with `shard(Rank::default())`, which keeps all the data.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let batches = |index| {
    ///     let plan = InMemory::from_iter(0..9).in_order().shard(Rank::new(index, 2)?);
    ///     plan.pipeline().batch(2).blocking().collect::<Result<Vec<_>, _>>()
    /// };
    /// assert_eq!(batches(0)?, [vec![0, 2], vec![4], vec![6, 8]]);
    /// assert_eq!(batches(1)?, [vec![1, 3], vec![5], vec![7]]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Checkpoints
    ///
    /// Keep the global batch, which is `W` times the pipeline's batch size. Then any rank's
    /// checkpoint restores at any `W`. A step also holds the same samples at any `W`, unless it has
    /// been halved. But a shuffle buffer or a [`mix`](crate::mix) after `shard` ties the checkpoint
    /// to its world size.
    ///
    /// A checkpoint that has 3 samples left of its epoch cannot go on with 8 ranks, as five would
    /// have none. That is an error: take that step on the old ranks, or
    /// [`reset`](crate::Pipeline::reset) to the next epoch.
    ///
    /// # Errors
    ///
    /// With more than one rank, the pipeline refuses to start if a later stage drops or merges
    /// items, as `filter`, `flat_map`, `skip_errors` and packing do. Use [`lanes`](crate::lanes)
    /// for those, or [`replace_errors`](crate::Pipeline::replace_errors) for bad samples.
    ///
    /// If `W` does not divide the samples, some ranks have one more than others, and only `batch`
    /// can even that out. So the pipeline then needs a `batch` of two or more, or one with
    /// `drop_last`. Maps and a shuffle buffer may come before that `batch`. Stages that count or
    /// join items may not: `take`, `skip_first`, `with_index`, `steps_per_epoch`, `zip`, `mix` and
    /// their kin.
    ///
    /// Those stages do accept a shuffled plan that [repeats](Self::repeat) for ever. Each of its
    /// passes then leaves out fewer than `W` samples, other ones each time.
    pub fn shard(mut self, rank: Rank) -> Self {
        self.sharding = Sharding::new(rank, Remainder::Divided);
        self
    }

    /// Like [`shard`](Self::shard), but fills the last global batch from the epoch's start.
    ///
    /// Each item becomes `(sample, is_pad)`, which collates to a batch and a mask.
    ///
    /// Every batch is full, and any rank's checkpoint restores at any world size that keeps the
    /// global batch.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut share = InMemory::from_iter(0..3).in_order().shard_padded(Rank::new(1, 2)?).pipeline();
    /// assert_eq!(share.blocking().collect::<Result<Vec<_>, _>>()?, [(1, false), (0, true)]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn shard_padded(self, rank: Rank) -> Plan<MarkPads<D>> {
        Plan {
            dataset: Arc::new(MarkPads(self.dataset)),
            order: self.order,
            epochs: self.epochs,
            sharding: Sharding::new(rank, Remainder::Padded),
        }
    }

    /// Like [`shard`](Self::shard), but every sample comes exactly once, for evaluation.
    ///
    /// Ranks may differ by a step, so they must not wait for each other at every step. A checkpoint
    /// restores only at the same rank and world size.
    ///
    /// `feedrail inspect --share` prints such a share. For a Parquet reader, `count_rows`
    /// says how many rows its share has.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut share = InMemory::from_iter(0..3).in_order().shard_exactly_once(Rank::new(1, 2)?).pipeline();
    /// assert_eq!(share.blocking().collect::<Result<Vec<_>, _>>()?, [1]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn shard_exactly_once(mut self, rank: Rank) -> Self {
        self.sharding = Sharding::new(rank, Remainder::Uneven);
        self
    }
}

/// The data set of [`Plan::shard_padded`], which pairs each sample with whether it is a pad.
// A plan asks for a pad by adding the length to its index.
#[derive(Debug)]
pub struct MarkPads<D>(pub(super) Arc<D>);

impl<D: Dataset> Dataset for MarkPads<D> {
    type Item = (D::Item, bool);

    fn len(&self) -> usize {
        self.0.len()
    }

    fn load(&self, index: usize) -> Result<Self::Item, BoxError> {
        let padded = index.checked_sub(self.len());
        Ok((
            super::load(&*self.0, padded.unwrap_or(index))?,
            padded.is_some(),
        ))
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<Self>>
    where
        Self::Item: Collate,
    {
        let samples = Vec::from_iter(indices.iter().map(|&index| self.inner_index(index)));
        let halves = Halves((&self.0, &samples), (&IsPad(self.len()), indices));
        Self::Item::collate_fields(&halves, buffers).map_err(|error| restate(error, self, indices))
    }

    fn is_in_memory(&self) -> bool {
        self.0.is_in_memory()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.0.path(self.inner_index(index))
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.0.identity()
    }
}

impl<D: Dataset> Wrapper for MarkPads<D> {
    type Inner = D;

    /// A pad's index follows from the length of this data set.
    const FOLLOWS_LANES: bool = false;

    fn inner(&self) -> &D {
        &self.0
    }

    fn around(&self, inner: AnyDataset<D::Item>) -> AnyDataset<Self::Item> {
        Box::new(MarkPads(Arc::new(inner)))
    }

    fn inner_index(&self, index: usize) -> usize {
        index.checked_sub(self.len()).unwrap_or(index)
    }

    fn own_loading(&self) -> Loading {
        Loading::Inline
    }

    fn wrap_all(&self, indices: &[usize], samples: Vec<D::Item>) -> Option<Vec<Self::Item>> {
        let pads = indices.iter().map(|&index| index >= self.len());
        Some(samples.into_iter().zip(pads).collect())
    }
}

/// The second half of [`MarkPads`], over a data set of this length.
struct IsPad(usize);

impl Dataset for IsPad {
    type Item = bool;

    fn len(&self) -> usize {
        self.0
    }

    fn load(&self, index: usize) -> Result<bool, BoxError> {
        Ok(index >= self.0)
    }
}
