//! Data with random access, and the order in which to read it.

mod asynchronous;
mod cache;
mod concat;
mod episodes;
mod lineage;
mod load_batch;
mod mapped;
mod memory;
mod order;
mod plan;
mod recent;
mod runs;
mod sharding;
mod share;
mod subset;
mod zip;

use std::path::PathBuf;
use std::sync::Arc;

pub use asynchronous::AsyncDataset;
pub use cache::Cache;
pub use concat::Concat;
pub(crate) use lineage::{Lineage, Loading, Wrapper};
pub(crate) use load_batch::LoadBatch;
pub use mapped::Mapped;
pub use memory::{FromFn, InMemory, from_fn};
pub(crate) use order::{Order, Schedule, out_of_bounds};
pub use plan::Plan;
pub(crate) use recent::RecentEpochs;
pub use sharding::MarkPads;
pub(crate) use share::{Remainder, Sharding};
pub use subset::Subset;
pub use zip::Zip;

pub(crate) use crate::checkpoint::EarlierRule;
use crate::error::{BoxError, Error, Place, Result};
use crate::pipeline::{Loaded, Pipeline};
use crate::rank::Lane;
use crate::rng::Rng;
use crate::tensor::{Buffers, Collate};

/// A batch of a data set's samples.
pub type BatchOf<D> = <<D as Dataset>::Item as Collate>::Batch;

/// A data set of any type.
pub(crate) type AnyDataset<T> = Box<dyn Dataset<Item = T>>;

/// A fixed number of samples, each loaded by its index.
///
/// Implement [`len`](Self::len) and [`load`](Self::load), or use [`InMemory`] or
/// [`from_fn`]. To share one data set among pipelines, put it in an [`Arc`].
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::BoxError;
///
/// struct Squares;
///
/// impl Dataset for Squares {
///     type Item = usize;
///
///     fn len(&self) -> usize { 100 }
///
///     fn load(&self, index: usize) -> Result<usize, BoxError> { Ok(index * index) }
/// }
///
/// let (train, held_out) = Squares.split(0.8, 7)?;
/// assert_eq!(train.shuffle().epochs(3).pipeline().blocking().count(), 240);
/// assert_eq!(held_out.len(), 20);
/// # Ok::<(), feedrail::Error>(())
/// ```
pub trait Dataset: Send + Sync + 'static {
    /// One sample.
    type Item: Send + 'static;

    /// The number of samples. It must not change.
    fn len(&self) -> usize;

    /// Loads the sample at `index`, which is below `len`. It may block.
    ///
    /// The same index must always give the same sample. A transient
    /// [`io::Error`](std::io::Error) is tried three more times.
    fn load(&self, index: usize) -> Result<Self::Item, BoxError>;

    /// Loads and stacks a whole batch, for [`Plan::batches`].
    ///
    /// Override it where samples can be copied straight into the batch. Boxes, subsets, zips and
    /// padded shares pass the call on. A [`concat`](Self::concat) does so for a batch that lies in
    /// one of its parts, and loads any other sample by sample.
    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<Self>>
    where
        Self::Item: Collate,
    {
        load_singly(self, indices, buffers)
    }

    /// Whether there are no samples.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `load` is so cheap that handing it to a worker would cost more.
    fn is_in_memory(&self) -> bool {
        false
    }

    /// The file that holds a sample, for error messages.
    fn path(&self, _index: usize) -> Option<PathBuf> {
        None
    }

    /// This is not part of the API.
    #[doc(hidden)]
    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        &()
    }

    /// Tells this data from other data of the same length.
    ///
    /// A checkpoint is refused if it has changed. Leave out what may change
    /// harmlessly, such as the folder that holds the files.
    fn identity(&self) -> String {
        String::new()
    }

    /// The samples at `indices`, in that order. An index may repeat.
    ///
    /// # Errors
    ///
    /// If an index is out of bounds.
    fn subset(self, indices: impl IntoIterator<Item = usize>) -> Result<Subset<Self>>
    where
        Self: Sized,
    {
        Subset::listed(self, indices.into_iter().collect())
    }

    /// Splits at random into two parts, the first with `fraction` of the samples.
    ///
    /// The parts depend on `seed` alone, and not on any pipeline's seed or epoch.
    ///
    /// Windows of tokens that overlap are split in runs, so that no token is in both parts. The
    /// larger part loses those that touch the smaller one. Windows over a table's episodes are split
    /// by whole episodes.
    ///
    /// # Errors
    ///
    /// Unless `fraction` is from 0 to 1, or if overlapping windows are too few to keep apart.
    fn split(self, fraction: f64, seed: u64) -> Result<(Subset<Self>, Subset<Self>)>
    where
        Self: Sized,
    {
        Subset::split(self, fraction, seed)
    }

    /// One lane's share: a sample from each run of `lane.count()`. See [`lanes`](crate::lanes).
    ///
    /// A plan that shuffles it or reads it in order takes other samples in each pass, so that all
    /// repeat equally often. As a data set, and so to `weighted`, `sampler`, `concat`, `split`,
    /// `subset` or a [`Cache`], it is every `lane.count()`th sample: call those before `lane`.
    fn lane(self, lane: Lane) -> Subset<Self>
    where
        Self: Sized,
    {
        Subset::lane(self, lane)
    }

    /// This data set's samples, then those of `other`.
    fn concat<D: Dataset<Item = Self::Item>>(self, other: D) -> Concat<Self, D>
    where
        Self: Sized,
    {
        Concat::new(self, other)
    }

    /// Pairs each sample with that of `other` at the same index, such as its label.
    ///
    /// # Errors
    ///
    /// If the two differ in length, or if their files show that the pairs would be wrong: two texts
    /// have blank lines in different places, or a wildcard has listed `x_10` before `x_2` on one side
    /// only. `Files::from_paths` keeps any order that it is given.
    fn zip<D: Dataset>(self, other: D) -> Result<Zip<Self, D>>
    where
        Self: Sized,
    {
        Zip::new(self, other)
    }

    /// Transforms each sample as it is loaded, on the loading workers.
    ///
    /// The result is still a data set, to split, shuffle or [cache](crate::Cache), and errors still
    /// name the sample's path. `f` must be pure, as a bad sample and those near it may be loaded
    /// twice. For augmentation, use [`with_rng`](Pipeline::with_rng) in the pipeline.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let lengths = InMemory::new(vec!["a", "abc"]).map(str::len);
    /// assert_eq!(lengths.load(1)?, 3);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    fn map<T, F>(self, f: F) -> Mapped<Self, T>
    where
        Self: Sized,
        F: Fn(Self::Item) -> T + Send + Sync + 'static,
    {
        Mapped::new(self, move |sample| Ok(f(sample)))
    }

    /// Like [`map`](Self::map), but an `Err` is treated as one from [`load`](Self::load).
    fn try_map<T, E, F>(self, f: F) -> Mapped<Self, T>
    where
        Self: Sized,
        F: Fn(Self::Item) -> Result<T, E> + Send + Sync + 'static,
        E: Into<BoxError>,
    {
        Mapped::new(self, move |sample| f(sample).map_err(Into::into))
    }

    /// Plans one epoch, in index order.
    fn in_order(self) -> Plan<Self>
    where
        Self: Sized,
    {
        Plan::new(self, Order::Sequential)
    }

    /// Plans one epoch in a random order, drawn from the pipeline's seed and the epoch.
    ///
    /// The order is computed, so it takes no memory and no time to restore.
    fn shuffle(self) -> Plan<Self>
    where
        Self: Sized,
    {
        Plan::new(self, Order::Shuffled)
    }

    /// Plans one epoch of draws with replacement, in proportion to each sample's weight. There are
    /// as many draws as samples.
    ///
    /// To balance classes, weigh each sample by one over the size of its class.
    ///
    /// # Errors
    ///
    /// Unless there is a weight for each sample, none is negative, and one is above zero.
    fn weighted(self, weights: impl IntoIterator<Item = f64>) -> Result<Plan<Self>>
    where
        Self: Sized,
    {
        let order = Order::weighted(weights.into_iter(), self.len())?;
        Ok(Plan::new(self, order))
    }

    /// Plans one epoch of the indices that `choose` returns, given the epoch's number.
    ///
    /// `choose` must be pure. Epochs may differ in length, so the pipeline's length is not known.
    /// For the same indices in every epoch, use [`subset`](Self::subset).
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// // A curriculum: two more samples in each epoch.
    /// let plan = InMemory::from_iter("abcdef".chars())
    ///     .sampler(|epoch, _rng| (0..2 * (epoch as usize + 1)).collect())
    ///     .epochs(2);
    /// let seen: String = plan.pipeline().blocking().collect::<Result<_, _>>()?;
    /// assert_eq!(seen, "ababcd");
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    fn sampler(
        self,
        choose: impl Fn(u64, &mut Rng) -> Vec<usize> + Send + Sync + 'static,
    ) -> Plan<Self>
    where
        Self: Sized,
    {
        Plan::new(self, Order::Sampler(Arc::new(choose)))
    }

    /// Plans `epochs` epochs, in index order.
    fn epochs(self, epochs: u64) -> Plan<Self>
    where
        Self: Sized,
    {
        self.in_order().epochs(epochs)
    }

    /// Loads one epoch, in index order. See [`Plan::pipeline`].
    fn pipeline(self) -> Pipeline<Loaded<Self::Item>>
    where
        Self: Sized,
    {
        self.in_order().pipeline()
    }
}

/// Where the sample at `index` can be found.
pub(crate) fn place<D: Dataset + ?Sized>(dataset: &D, index: usize) -> Place {
    Place::sample_in(index as u64, dataset.path(index))
}

/// Loads one sample, and names it if that fails.
pub(crate) fn load<D: Dataset + ?Sized>(dataset: &D, index: usize) -> Result<D::Item> {
    let loaded = crate::error::catch_panic(|| dataset.load(index).map_err(Error::from_user));
    loaded.map_err(|error| error.at(place(dataset, index)))
}

/// Loads several samples in one call, if that is faster and none is bad.
pub(crate) fn load_together<D>(dataset: &D, indices: &[usize]) -> Option<Vec<D::Item>>
where
    D: Dataset + ?Sized,
{
    let lineage = Some(dataset.lineage()).filter(|lineage| lineage.loading() > Loading::Singly)?;
    crate::error::catch_panic(|| Ok(lineage.load_together(indices))).ok()?
}

/// Loads several samples, in one call if it can. An error names the first that is bad.
pub(crate) fn load_all<D>(dataset: &D, indices: &[usize]) -> Result<Vec<D::Item>>
where
    D: Dataset + ?Sized,
{
    let each = || indices.iter().map(|&index| load(dataset, index)).collect();
    load_together(dataset, indices).map_or_else(each, Ok)
}

/// Loads the samples of a batch, and then stacks them.
fn load_singly<D>(dataset: &D, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<D>>
where
    D: Dataset<Item: Collate> + ?Sized,
{
    let mut samples = load_all(dataset, indices)?;
    Collate::collate_taking(&mut samples, |sample| sample, |sample| sample, buffers)
}

/// Restates the error that a part of `whole` gave for a batch.
///
/// The part names a sample by an index of its own, so this looks for the bad one in `whole`.
fn restate<D: Dataset>(error: Error, whole: &D, indices: &[usize]) -> Error {
    if error.place().and_then(Place::index).is_none() || error.is_panic() {
        return error;
    }
    let found = indices.iter().find_map(|&index| load(whole, index).err());
    found.unwrap_or(error)
}

impl<D: Dataset> Dataset for Arc<D> {
    type Item = D::Item;

    fn len(&self) -> usize {
        D::len(self)
    }

    fn load(&self, index: usize) -> Result<Self::Item, BoxError> {
        D::load(self, index)
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<Self>>
    where
        Self::Item: Collate,
    {
        D::load_batch(self, indices, buffers)
    }

    fn is_in_memory(&self) -> bool {
        D::is_in_memory(self)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        D::path(self, index)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        D::lineage(self)
    }

    fn identity(&self) -> String {
        D::identity(self)
    }
}

/// A data set chosen at run time.
impl<T: Send + 'static> Dataset for Box<dyn Dataset<Item = T>> {
    type Item = T;

    fn len(&self) -> usize {
        (**self).len()
    }

    fn load(&self, index: usize) -> Result<T, BoxError> {
        (**self).load(index)
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<T::Batch>
    where
        T: Collate,
    {
        (**self).load_batch(indices, buffers)
    }

    fn is_in_memory(&self) -> bool {
        (**self).is_in_memory()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        (**self).path(index)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        (**self).lineage()
    }

    fn identity(&self) -> String {
        (**self).identity()
    }
}
