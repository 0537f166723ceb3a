//! Data with random access through a future.

use std::path::PathBuf;
use std::sync::Arc;

use super::sharding::MarkPads;
use super::{Order, Plan};
use crate::error::BoxError;

/// A fixed number of samples, each fetched by its index through a future, such as a request.
///
/// Plan it as a [`Dataset`](crate::Dataset): with a shuffle, epochs and a rank's share. Then
/// [`Plan::pipeline_async`] fetches a bounded number at once. The order and the checkpoints are
/// those of a `Dataset` with the same length and identity.
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::{AsyncDataset, BoxError};
///
/// struct Service;
///
/// impl AsyncDataset for Service {
///     type Item = String;
///
///     fn len(&self) -> usize { 100 }
///
///     async fn load(&self, index: usize) -> Result<String, BoxError> {
///         tokio::time::sleep(std::time::Duration::from_millis(1)).await;
///         Ok(format!("sample {index}"))
///     }
/// }
///
/// let plan = Service.shuffle().epochs(2).shard(Rank::new(0, 4)?);
/// let mut train = plan.pipeline_async(32).batch(5);
/// assert_eq!(train.blocking().count(), 10);
/// assert_eq!(train.checkpoint().step(), 10);
/// # Ok::<(), feedrail::Error>(())
/// ```
pub trait AsyncDataset: Send + Sync + 'static {
    /// One sample.
    type Item: Send + 'static;

    /// The number of samples. It must not change.
    fn len(&self) -> usize;

    /// Fetches the sample at `index`, which is below `len`. It should not compute or block.
    ///
    /// The same index must always give the same sample. A transient
    /// [`io::Error`](std::io::Error) or a tokio time-out is tried three more times. For other
    /// errors, or more patience, add a [`Retry`](crate::Retry).
    fn load(&self, index: usize) -> impl Future<Output = Result<Self::Item, BoxError>> + Send;

    /// Whether there are no samples.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The file or the URL of a sample, for error messages.
    fn path(&self, _index: usize) -> Option<PathBuf> {
        None
    }

    /// See [`Dataset::identity`](crate::Dataset::identity).
    fn identity(&self) -> String {
        String::new()
    }

    /// Plans one epoch, in index order.
    fn in_order(self) -> Plan<Self>
    where
        Self: Sized,
    {
        Plan::new(self, Order::Sequential)
    }

    /// Plans one epoch in a random order, drawn from the pipeline's seed and the epoch.
    fn shuffle(self) -> Plan<Self>
    where
        Self: Sized,
    {
        Plan::new(self, Order::Shuffled)
    }
}

impl<D: AsyncDataset> AsyncDataset for Arc<D> {
    type Item = D::Item;

    fn len(&self) -> usize {
        D::len(self)
    }

    async fn load(&self, index: usize) -> Result<D::Item, BoxError> {
        D::load(self, index).await
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        D::path(self, index)
    }

    fn identity(&self) -> String {
        D::identity(self)
    }
}

impl<D: AsyncDataset> AsyncDataset for MarkPads<D> {
    type Item = (D::Item, bool);

    fn len(&self) -> usize {
        self.0.len()
    }

    async fn load(&self, index: usize) -> Result<Self::Item, BoxError> {
        let padded = index.checked_sub(self.len());
        let sample = self.0.load(padded.unwrap_or(index)).await?;
        Ok((sample, padded.is_some()))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.0.path(index.checked_sub(self.len()).unwrap_or(index))
    }

    fn identity(&self) -> String {
        self.0.identity()
    }
}
