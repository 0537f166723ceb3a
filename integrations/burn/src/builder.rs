//! A stand-in for burn's `DataLoaderBuilder`.

use std::num::NonZero;
use std::sync::Arc;

use burn::data::dataloader::DataLoader;
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataset::Dataset;
use burn::tensor::Device;

use crate::loader::{Loader, Settings};

/// Builds a [`DataLoader`] over burn's own `Dataset` and `Batcher`. Each call of its `iter` gives the
/// next epoch.
///
/// The batches and their order follow from the seed and the epoch alone, at any number of workers.
/// A wrong setting, an error of the data set and a panic in the batcher are each an `Err`, which
/// ends the epoch.
#[must_use]
pub struct LoaderBuilder<I, O> {
    batcher: Arc<dyn Batcher<I, O>>,
    settings: Settings,
}

impl<I: Clone + Send + Sync + 'static, O: Send + 'static> LoaderBuilder<I, O> {
    /// Starts with batches of 1, in order, on the default device, and a worker for each core.
    pub fn new(batcher: impl Batcher<I, O> + 'static) -> Self {
        Self {
            batcher: Arc::new(batcher),
            settings: Settings {
                batch_size: 1,
                seed: None,
                workers: std::thread::available_parallelism().map_or(1, NonZero::get),
                device: Device::default(),
                first_epoch: 0,
            },
        }
    }

    /// Sets the size of a batch. Each epoch's last may be short.
    pub fn batch_size(mut self, batch_size: usize) -> Self {
        self.settings.batch_size = batch_size;
        self
    }

    /// Gives each epoch a new order, over the whole data set.
    pub fn shuffle(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// Sets the number of threads that load and batch. With 0, the caller's thread does.
    pub fn num_workers(mut self, workers: usize) -> Self {
        self.settings.workers = workers;
        self
    }

    /// Sets the device that the batcher is given.
    pub fn set_device(mut self, device: Device) -> Self {
        self.settings.device = device;
        self
    }

    /// Leaves out the first `epochs` epochs, to go with `SupervisedTraining::checkpoint(epochs)`.
    pub fn skip_epochs(mut self, epochs: u64) -> Self {
        self.settings.first_epoch = epochs;
        self
    }

    /// Makes the loader. It starts no thread until its first batch is asked for.
    pub fn build(self, dataset: impl Dataset<I> + 'static) -> Arc<dyn DataLoader<O>> {
        Loader::share(Arc::new(dataset), self.batcher, self.settings)
    }
}
