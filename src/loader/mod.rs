//! A ready-made pipeline over any data set.

mod options;

use std::fmt;
use std::sync::Arc;

pub use options::LoaderOptions;

use crate::dataset::{BatchOf, Dataset, Remainder, Sharding};
use crate::device::{Device, Transfer};
use crate::exec::cores;
use crate::pipeline::ResumablePipeline;
use crate::rank::Rank;
use crate::tensor::Collate;

/// How many batches each worker may load ahead, by default.
const PREFETCH: usize = 2;

/// A recipe for shuffled, collated batches of a [`Dataset`]. Clones share the data.
///
/// Each worker loads whole batches, so a bad sample fails its batch. To skip those, or to
/// augment with a seeded generator, chain the adaptors of [`Dataset::pipeline`] yourself.
///
/// ```
/// use feedrail::prelude::*;
///
/// let samples = InMemory::from_iter((0..100u8).map(|label| ([0.5f32; 8], label)));
/// for batch in Loader::new(samples).batch_size(20).epochs(3).pipeline() {
///     let (x, labels) = batch?;
///     assert_eq!((x.shape(), labels.shape()), (&[20, 8][..], &[20][..]));
/// }
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Coming from torch's `DataLoader`
///
/// - It shuffles by default, with the seed 0, in batches of 32. Each epoch has a new order.
/// - Workers are threads. They always persist, and read on across the end of an epoch. If neither
///   [`workers`](Self::workers) nor [`prefetch_factor`](Self::prefetch_factor) is set, both tune
///   themselves.
/// - With a [`device`](Self::device), memory is pinned by default, and the copy is made for you.
/// - A data set's `transform` is a [`Dataset::map`]. A [`Cache`](crate::Cache) keeps its results,
///   up to a number of bytes.
/// - In place of a `dict` or a named tuple, use a [`sample!`](crate::sample). Its batches keep the
///   fields' names, on a device too.
/// - In place of `pad_sequence`, use [`Padded`](crate::Padded), or
///   [`PaddedRows`](crate::PaddedRows) for several dimensions. They also give a mask, or the
///   lengths.
/// - In place of an `IterableDataset`, start a pipeline from a [`Source`](crate::Source) or a
///   stream. It is read once, and not once in each worker.
/// - No sample is repeated to make the [ranks](Self::rank) equal. If you want that,
///   [`shard_padded`](crate::Plan::shard_padded) fills the last step with pads that are flagged.
/// - In place of `in_order=False`, follow a `par_map` with `unordered`. The pipeline then has no
///   checkpoints.
#[must_use = "a loader does nothing until it is made a pipeline"]
pub struct Loader<D, Target = ()> {
    dataset: Arc<D>,
    options: LoaderOptions,
    rank: Option<Rank>,
    /// The `Device` that batches go to, or `()` to leave them on the host.
    target: Target,
}

impl<D: Dataset> Loader<D> {
    /// Starts from the default [options](LoaderOptions).
    // With this bound on the `impl`, the compiler would not print the advice of `Collate`.
    pub fn new(dataset: D) -> Self
    where
        D::Item: Collate,
    {
        Self {
            dataset: Arc::new(dataset),
            options: LoaderOptions::default(),
            rank: None,
            target: (),
        }
    }
}

impl<D: Dataset<Item: Collate>> Loader<D> {
    /// Delivers the batches on `device`, as [`to_device`](crate::Pipeline::to_device) does.
    ///
    /// That stage has a thread, which also does the loading if there are no workers.
    pub fn device(self, device: &Device) -> Loader<D, Device> {
        Loader {
            dataset: self.dataset,
            options: self.options,
            rank: self.rank,
            target: device.clone(),
        }
    }

    /// Builds the pipeline. A wrong option is its first error.
    pub fn pipeline(&self) -> ResumablePipeline<BatchOf<D>> {
        self.batches()
    }
}

impl<D: Dataset<Item: Collate<Batch: Transfer<OnDevice: Send>>>> Loader<D, Device> {
    /// Builds the pipeline. A wrong option is its first error.
    pub fn pipeline(&self) -> ResumablePipeline<<BatchOf<D> as Transfer>::OnDevice> {
        self.batches()
            .to_device(&self.target)
            .pin_memory(self.options.pin_memory)
            .boxed_resumable()
    }
}

impl<D: Dataset<Item: Collate>, Target> Loader<D, Target> {
    /// Replaces all the options, so call it before the methods that set one.
    pub fn options(self, options: LoaderOptions) -> Self {
        Self { options, ..self }
    }

    /// Sets [`LoaderOptions::batch_size`].
    pub fn batch_size(mut self, batch_size: usize) -> Self {
        self.options.batch_size = batch_size;
        self
    }

    /// Sets [`LoaderOptions::shuffle`].
    pub fn shuffle(mut self, shuffle: bool) -> Self {
        self.options.shuffle = shuffle;
        self
    }

    /// Sets [`LoaderOptions::seed`].
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Sets [`LoaderOptions::epochs`].
    pub fn epochs(mut self, epochs: u64) -> Self {
        self.options.epochs = epochs;
        self
    }

    /// Sets [`LoaderOptions::workers`].
    pub fn workers(mut self, workers: usize) -> Self {
        self.options.workers = Some(workers);
        self
    }

    /// Sets [`LoaderOptions::prefetch_factor`].
    pub fn prefetch_factor(mut self, prefetch_factor: usize) -> Self {
        self.options.prefetch_factor = Some(prefetch_factor);
        self
    }

    /// Sets [`LoaderOptions::drop_last`].
    pub fn drop_last(mut self, drop_last: bool) -> Self {
        self.options.drop_last = drop_last;
        self
    }

    /// Sets [`LoaderOptions::pin_memory`].
    pub fn pin_memory(mut self, pin_memory: bool) -> Self {
        self.options.pin_memory = pin_memory;
        self
    }

    /// Loads only this rank's [share](crate::Plan::shard).
    ///
    /// Every sample comes once an epoch, unless `drop_last` is set, and the ranks take equal steps.
    /// For that, the last one or two batches may be short, and may differ by one sample between
    /// ranks. Any rank's checkpoint restores at any world size that keeps the global batch.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let loader = Loader::new(InMemory::from_iter(0..1000u32)).rank(Rank::new(7, 8)?);
    /// let sizes = Vec::from_iter(loader.pipeline().into_iter().map(|batch| batch.unwrap().len()));
    /// assert_eq!(sizes, [32, 32, 32, 29]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// In a job of several processes, a loader that shuffles needs this call, or all would train on
    /// the same batches. `Rank::default()` says that this process is to read all of its data set.
    pub fn rank(self, rank: Rank) -> Self {
        let rank = Some(rank);
        Self { rank, ..self }
    }

    fn batches(&self) -> ResumablePipeline<BatchOf<D>> {
        let (dataset, options) = (self.dataset.clone(), &self.options);
        let mut plan = if options.shuffle {
            dataset.shuffle()
        } else {
            dataset.in_order()
        };
        let (rank, drops) = (self.rank.unwrap_or_default(), options.drop_last);
        let remainder = match drops || rank.world_size() > 1 {
            true => Remainder::Divided,
            false => Remainder::Uneven,
        };
        plan.sharding = Sharding {
            is_stated: self.rank.is_some(),
            ..Sharding::new(rank, remainder)
        };
        let batches = plan
            .epochs(options.epochs)
            .batches(options.batch_size)
            .seed(options.seed);
        let batches = if drops { batches.drop_last() } else { batches };
        let batches = match (options.workers, options.prefetch_factor) {
            (Some(0), _) => batches.adjust(|load| load.options.is_trivial = true),
            (None, None) => batches.adjust(|load| load.options.per_worker = Some(PREFETCH)),
            (workers, prefetch_factor) => {
                let workers = workers.unwrap_or_else(cores);
                let depth = workers.saturating_mul(prefetch_factor.unwrap_or(PREFETCH).max(1));
                batches.workers(workers).depth(depth)
            }
        };
        let (len, global) = (
            self.dataset.len(),
            options.batch_size.saturating_mul(rank.world_size()),
        );
        batches
            .require(!drops || !(1..global).contains(&len), || {
                format!("{len} samples are fewer than the global batch of {global}, so all would be dropped; use a smaller batch")
            })
            .nonzero(options.prefetch_factor.unwrap_or(1), "`prefetch_factor`")
            .require(options.config_error().is_none(), || {
                options.config_error().unwrap_or_default().to_owned()
            })
            .boxed_resumable()
    }
}

impl<D, Target: Clone> Clone for Loader<D, Target> {
    fn clone(&self) -> Self {
        Self {
            dataset: self.dataset.clone(),
            options: self.options.clone(),
            rank: self.rank,
            target: self.target.clone(),
        }
    }
}

impl<D, Target: fmt::Debug> fmt::Debug for Loader<D, Target> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("options", &self.options)
            .field("rank", &self.rank)
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}
