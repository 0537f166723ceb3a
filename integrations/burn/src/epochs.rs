//! Any pipeline as a `DataLoader`, for burn's own training loop.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::data::dataloader::{DataLoader, DataLoaderIterator, Progress};
use burn::data::dataset::DatasetError;
use burn::tensor::Device;
use feedrail::{BoxPipeline, Error, ErrorKind, MapTensors, Pipeline, Result, Stage};

use crate::tensor::Burn;

/// Makes a [`DataLoader`] of a pipeline, for `SupervisedTraining`.
///
/// Each batch's tensors become [`AnyTensor`](crate::AnyTensor)s for the loader's device, and `finish`
/// makes the step's input of them, on the trainer's thread. The first `iter` goes on from where the
/// pipeline stands, and each later one gives the next epoch. Its items, in `num_items` and
/// `progress`, are batches.
///
/// If an epoch's length is unknown, as after `filter`, `num_items` is 0. The iterator then reads one
/// batch ahead, so that `progress` can tell burn which batch is the last.
///
/// An iterator gives an error if a newer one exists, or if burn has divided the loader among devices.
pub fn data_loader<S, In, Out>(
    pipeline: Pipeline<S>,
    finish: impl Fn(In) -> Result<Out> + Send + Sync + 'static,
) -> Arc<dyn DataLoader<Out>>
where
    S: Stage<Item: MapTensors<Burn, Output = In>>,
    Out: 'static,
{
    let (batches, begun) = (pipeline.boxed(), None);
    Arc::new(Epochs {
        len: batches.remaining_in_epoch().unwrap_or(0) as usize,
        feed: Arc::new(Mutex::new(Feed { batches, begun })),
        convert: Arc::new(move |batch: S::Item, burn| finish(batch.map_tensors(burn)?)),
        burn: Burn::new(&Device::default()),
        is_slice: false,
    })
}

type Convert<B, O> = Arc<dyn Fn(B, &Burn) -> Result<O> + Send + Sync>;

struct Epochs<B: Send + 'static, O> {
    /// The loaders that `to_device` makes share it.
    feed: Arc<Mutex<Feed<B>>>,
    /// The length of the first epoch.
    len: usize,
    convert: Convert<B, O>,
    burn: Burn,
    is_slice: bool,
}

struct Feed<B: Send + 'static> {
    batches: BoxPipeline<B>,
    /// The epoch of the newest iterator.
    begun: Option<u64>,
}

fn refusal(message: &str) -> Error {
    Error::new(ErrorKind::Config, message)
}

impl<B: Send + 'static, O> Epochs<B, O> {
    fn feed(&self) -> MutexGuard<'_, Feed<B>> {
        self.feed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn share(&self, burn: Burn, is_slice: bool) -> Arc<Self> {
        Arc::new(Self {
            feed: self.feed.clone(),
            len: self.len,
            convert: self.convert.clone(),
            burn,
            is_slice,
        })
    }

    /// Moves to the next epoch, and returns its number, and its length if that is known.
    fn begin(&self) -> Result<(u64, Option<u64>)> {
        if self.is_slice {
            return Err(refusal(
                "a pipeline cannot be divided among burn's devices; use `LoaderBuilder`, or a process for each device and `shard`",
            ));
        }
        let Feed { batches, begun } = &mut *self.feed();
        let now = batches.controller().epoch();
        let epoch = *begun.insert(begun.map_or(now, |last| last + 1));
        if epoch != now || batches.status().is_over() {
            batches.reset(epoch)?;
        }
        Ok((epoch, batches.remaining_in_epoch()))
    }

    fn pull(&self, epoch: u64) -> Result<Option<O>> {
        let mut feed = self.feed();
        if feed.begun != Some(epoch) {
            return Err(refusal("a newer iterator has moved the pipeline on"));
        }
        let batch = feed.batches.epoch().blocking_next().transpose()?;
        batch
            .map(|batch| (self.convert)(batch, &self.burn))
            .transpose()
    }
}

impl<B: Send + 'static, O: 'static> DataLoader<O> for Epochs<B, O> {
    fn iter<'a>(&'a self) -> Box<dyn DataLoaderIterator<O> + 'a> {
        let begun = self.begin();
        Box::new(Epoch {
            loader: self,
            len: begun.as_ref().ok().and_then(|&(_, len)| len),
            done: 0,
            ahead: None,
            epoch: Some(begun.map(|(epoch, _)| epoch)),
        })
    }

    fn num_items(&self) -> usize {
        self.len
    }

    fn to_device(&self, device: &Device) -> Arc<dyn DataLoader<O>> {
        self.share(Burn::new(device), self.is_slice)
    }

    fn slice(&self, _: usize, _: usize) -> Arc<dyn DataLoader<O>> {
        self.share(self.burn.clone(), true)
    }
}

struct Epoch<'a, B: Send + 'static, O> {
    loader: &'a Epochs<B, O>,
    len: Option<u64>,
    done: usize,
    ahead: Option<Result<O>>,
    /// It is `None` after the end, or after an error.
    epoch: Option<Result<u64>>,
}

impl<B: Send + 'static, O> Epoch<'_, B, O> {
    fn pull(&mut self) -> Option<Result<O>> {
        let pulled = self.epoch.take()?.and_then(|epoch| {
            let batch = self.loader.pull(epoch)?;
            self.epoch = batch.is_some().then_some(Ok(epoch));
            Ok(batch)
        });
        pulled.transpose()
    }
}

impl<B: Send + 'static, O> Iterator for Epoch<'_, B, O> {
    type Item = Result<O, DatasetError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.ahead.take().or_else(|| self.pull())?;
        self.done += 1;
        if self.len.is_none() {
            self.ahead = self.pull();
        }
        Some(batch.map_err(DatasetError::new))
    }
}

impl<B: Send + 'static, O> DataLoaderIterator<O> for Epoch<'_, B, O> {
    fn progress(&self) -> Progress {
        let at_least = self.done + usize::from(self.epoch.is_some() || self.ahead.is_some());
        let total = self.len.map_or(at_least, |len| len as usize);
        Progress::new(self.done, total, Some("batches".to_owned()))
    }
}
