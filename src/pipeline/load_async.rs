//! Turning the plan of an `AsyncDataset` into a pipeline.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::Pipeline;
use super::entry::EPOCHS;
use crate::dataset::{AsyncDataset, Plan};
use crate::error::{Error, Place, Result, backoff};
use crate::exec::runtime::Timer;
use crate::protocol::Origin;
use crate::stages::{Data, Indices, MapAsync};

/// The stages that fetch a plan's samples.
type Fetched<T> = MapAsync<Indices, BoxFuture<'static, Result<T>>, T>;

impl<D: AsyncDataset> Plan<D> {
    /// Fetches up to `concurrency` samples at once, and delivers them in the plan's order.
    ///
    /// The loading stage is a [`try_map_async`](Pipeline::try_map_async), and takes the same
    /// modifiers.
    pub fn pipeline_async(self, concurrency: usize) -> Pipeline<Fetched<D::Item>> {
        let data = Data::new(self.dataset.len() as u64, self.dataset.identity());
        let mut indices = Indices::new(data, &self.order, self.epochs, self.sharding);
        indices.origin.0 = Some(Arc::new(Located(self.dataset.clone())));
        let dataset = self.dataset;
        Pipeline::new(indices)
            .nonzero(self.epochs, EPOCHS)
            .nonzero(concurrency, "the concurrency of `pipeline_async`")
            .try_map_async(concurrency, move |index| {
                fetch(dataset.clone(), index).boxed()
            })
            .named("load")
    }
}

/// Loads one sample, and tries again after a transient error as for a `Dataset`.
async fn fetch<D: AsyncDataset>(dataset: Arc<D>, index: usize) -> Result<D::Item> {
    let mut retries = 0;
    loop {
        let mut error = match D::load(&dataset, index).await {
            Ok(sample) => return Ok(sample),
            Err(cause) => Error::from_user(cause),
        };
        let delay = backoff(&mut error, retries).ok_or(error)?;
        Timer::ambient()?.sleep(delay).await;
        retries += 1;
    }
}

/// Lets an error name the sample's path.
struct Located<D>(Arc<D>);

impl<D: AsyncDataset> Origin for Located<D> {
    fn place(&self, index: u64) -> Place {
        Place::sample_in(index, self.0.path(index as usize))
    }
}
