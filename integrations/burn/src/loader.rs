//! One pipeline that runs through all the epochs, lent to burn an epoch at a time.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::{DataLoader, DataLoaderIterator, Progress};
use burn::data::dataset::transform::PartialDataset;
use burn::data::dataset::{Dataset, DatasetError};
use burn::tensor::Device;
use feedrail::{BoxError, BoxPipeline, Dataset as _, Error, ErrorKind, Rank};
use rayon::{ThreadPool, ThreadPoolBuilder};

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) batch_size: usize,
    pub(crate) seed: Option<u64>,
    pub(crate) workers: usize,
    pub(crate) device: Device,
    pub(crate) first_epoch: u64,
}

/// Batches, each with its number of samples.
type Batches<O> = BoxPipeline<(O, usize)>;

/// feedrail orders the indices, and burn's `get_many` loads them.
struct Indices(usize);

impl feedrail::Dataset for Indices {
    type Item = usize;

    fn len(&self) -> usize {
        self.0
    }

    fn load(&self, index: usize) -> Result<usize, BoxError> {
        Ok(index)
    }

    fn is_in_memory(&self) -> bool {
        true
    }
}

pub(crate) struct Loader<I, O: Send + 'static> {
    dataset: Arc<dyn Dataset<I>>,
    batcher: Arc<dyn Batcher<I, O>>,
    settings: Settings,
    /// burn's GPU backends keep a stream and its memory for each thread that they have seen, so
    /// the batcher gets threads that last as long as the loader. feedrail's own come and go.
    threads: OnceLock<Result<Arc<ThreadPool>, String>>,
    next: Mutex<Next<O>>,
}

/// The epoch that `iter` gives next, and the pipeline that has read ahead into it.
struct Next<O: Send + 'static> {
    epoch: u64,
    batches: Option<Batches<O>>,
}

impl<I: Clone + Send + Sync + 'static, O: Send + 'static> Loader<I, O> {
    pub(crate) fn share(
        dataset: Arc<dyn Dataset<I>>,
        batcher: Arc<dyn Batcher<I, O>>,
        settings: Settings,
    ) -> Arc<dyn DataLoader<O>> {
        let (epoch, batches) = (settings.first_epoch, None);
        Arc::new(Self {
            dataset,
            batcher,
            settings,
            threads: OnceLock::new(),
            next: Mutex::new(Next { epoch, batches }),
        })
    }

    fn next(&self) -> MutexGuard<'_, Next<O>> {
        self.next.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The settings of a loader that goes on from this one's next epoch.
    fn onward(&self) -> Settings {
        Settings {
            first_epoch: self.next().epoch,
            ..self.settings.clone()
        }
    }

    fn threads(&self) -> feedrail::Result<Arc<ThreadPool>> {
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(self.settings.workers);
            let pool = builder
                .thread_name(|index| format!("batcher-{index}"))
                .build();
            pool.map(Arc::new).map_err(|cause| cause.to_string())
        };
        let threads = self.threads.get_or_init(start).clone();
        threads.map_err(|cause| Error::new(ErrorKind::Io, cause))
    }

    fn open(&self, epoch: u64) -> feedrail::Result<Batches<O>> {
        let (dataset, batcher) = (self.dataset.clone(), self.batcher.clone());
        let Settings {
            batch_size,
            seed,
            workers,
            device,
            ..
        } = self.settings.clone();
        let indices = Indices(dataset.len());
        let plan = match seed {
            Some(_) => indices.shuffle(),
            None => indices.in_order(),
        };
        // burn divides the data itself, with `slice`.
        let indices = plan
            .shard(Rank::default())
            .repeat()
            .pipeline()
            .seed(seed.unwrap_or(0))
            .batch(batch_size);
        let load = move |indices: Vec<usize>| -> Result<(O, usize), DatasetError> {
            let len = indices.len();
            Ok((batcher.batch(dataset.get_many(indices)?, &device), len))
        };
        let batches = if workers == 0 {
            indices.try_map(load).boxed()
        } else {
            let threads = self.threads()?;
            let batches = indices.try_par_map(move |indices| threads.install(|| load(indices)));
            // Twice as many callers as threads, so that each thread finds its next batch waiting.
            batches.workers(2 * workers).depth(4 * workers).boxed()
        };
        let mut batches = batches.named("batcher");
        batches.reset(epoch)?;
        Ok(batches)
    }
}

impl<I: Clone + Send + Sync + 'static, O: Send + 'static> DataLoader<O> for Loader<I, O> {
    fn iter<'a>(&'a self) -> Box<dyn DataLoaderIterator<O> + 'a> {
        let mut next = self.next();
        next.epoch += 1;
        Box::new(Epoch {
            loader: self,
            epoch: next.epoch - 1,
            batches: next.batches.take(),
            done: 0,
            has_failed: false,
        })
    }

    fn num_items(&self) -> usize {
        self.dataset.len()
    }

    fn to_device(&self, device: &Device) -> Arc<dyn DataLoader<O>> {
        let settings = Settings {
            device: device.clone(),
            ..self.onward()
        };
        Self::share(self.dataset.clone(), self.batcher.clone(), settings)
    }

    fn slice(&self, start: usize, end: usize) -> Arc<dyn DataLoader<O>> {
        let part = PartialDataset::new(self.dataset.clone(), start, end);
        Self::share(Arc::new(part), self.batcher.clone(), self.onward())
    }
}

struct Epoch<'a, I, O: Send + 'static> {
    loader: &'a Loader<I, O>,
    epoch: u64,
    batches: Option<Batches<O>>,
    /// The samples delivered.
    done: usize,
    has_failed: bool,
}

impl<I: Clone + Send + Sync + 'static, O: Send + 'static> Epoch<'_, I, O> {
    fn pull(&mut self) -> feedrail::Result<O> {
        let mut batches = match self.batches.take() {
            Some(batches) => batches,
            None => self.loader.open(self.epoch)?,
        };
        let (batch, len) = batches.blocking_next().expect("the plan repeats")?;
        self.done += len;
        let mut next = self.loader.next();
        if self.done < self.loader.num_items() {
            self.batches = Some(batches);
        } else if next.epoch == self.epoch + 1 {
            next.batches = Some(batches);
        }
        Ok(batch)
    }
}

impl<I: Clone + Send + Sync + 'static, O: Send + 'static> Iterator for Epoch<'_, I, O> {
    type Item = Result<O, DatasetError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed || self.done == self.loader.num_items() {
            return None;
        }
        let pulled = self.pull();
        self.has_failed = pulled.is_err();
        Some(pulled.map_err(DatasetError::new))
    }
}

impl<I: Clone + Send + Sync + 'static, O: Send + 'static> DataLoaderIterator<O>
    for Epoch<'_, I, O>
{
    fn progress(&self) -> Progress {
        Progress::new(self.done, self.loader.num_items(), Some("items".to_owned()))
    }
}
