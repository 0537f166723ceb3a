//! Plans, which say in what order a data set is read in each epoch.

use std::fmt;
use std::sync::Arc;

use super::{Order, Sharding};
use crate::protocol::Remaining;

/// The order in which to read a data set, and for how many epochs.
///
/// A plan is not itself a [`Dataset`](super::Dataset), so a shuffled one can never be split,
/// which would let samples wander between the parts from epoch to epoch.
/// Turn it into a pipeline with [`pipeline`](Self::pipeline) or [`batches`](Self::batches), or
/// with [`pipeline_async`](Self::pipeline_async) for an [`AsyncDataset`](super::AsyncDataset).
///
/// ```
/// use feedrail::prelude::*;
///
/// let plan = InMemory::from_iter(0..10).shuffle().epochs(3);
/// assert_eq!(plan.clone().pipeline().remaining(), Some(30));
/// assert_eq!(plan.batches(4).remaining(), Some(9));
/// ```
#[must_use = "a plan does nothing until it is made a pipeline"]
pub struct Plan<D> {
    pub(crate) dataset: Arc<D>,
    pub(crate) order: Order,
    pub(crate) epochs: u64,
    pub(crate) sharding: Sharding,
}

impl<D> Plan<D> {
    pub(super) fn new(dataset: D, order: Order) -> Self {
        Self {
            dataset: Arc::new(dataset),
            order,
            epochs: 1,
            sharding: Sharding::none(),
        }
    }

    /// Runs the epochs `0..epochs`. A restored run may have more than the saved one.
    pub fn epochs(mut self, epochs: u64) -> Self {
        self.epochs = epochs;
        self
    }

    /// Runs epoch after epoch without end. One that yields nothing is an error.
    pub fn repeat(self) -> Self {
        self.epochs(Remaining::ENDLESS)
    }

    /// Gives each sample `times` places near each other, each with random numbers of its own. This
    /// is repeated augmentation, and needs a plan that is shuffled or weighted.
    ///
    /// An epoch keeps its length, and so shows one sample in `times`. Which ones differs from epoch to
    /// epoch. The plan gives 128 samples, and then their copies in further rounds. So copies share a
    /// large global batch, but on any number of ranks under 1% of them are neighbours in a batch,
    /// which MixUp would mix with each other.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut thrice = InMemory::from_iter(0..9).shuffle().repeat_samples(3).pipeline();
    /// let mut seen: Vec<_> = thrice.blocking().collect::<Result<_, _>>()?;
    /// seen.sort();
    /// assert!(seen.len() == 9 && seen.chunks(3).all(|copies| copies == [copies[0]; 3]));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn repeat_samples(mut self, times: u64) -> Self {
        if times != 1 {
            self.order = Order::Repeated(Box::new(self.order), times);
        }
        self
    }
}

impl<D> Clone for Plan<D> {
    fn clone(&self) -> Self {
        Self {
            dataset: self.dataset.clone(),
            order: self.order.clone(),
            ..*self
        }
    }
}

impl<D> fmt::Debug for Plan<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("order", &self.order.name())
            .field("epochs", &self.epochs)
            .finish_non_exhaustive()
    }
}
