//! Turning a plan into a pipeline.

use std::sync::Arc;

use super::Pipeline;
use super::entry::EPOCHS;
use super::plan_data::{AnyData, Located, Sources, describe, samples_of};
use crate::dataset::{self, Dataset, Loading, Plan};
use crate::error::retrying;
use crate::exec::{CallContext, WorkerFn};
use crate::protocol::Tag;
use crate::stages::{Batch, Collated, Data, InBatches, Indices, ParMap};
use crate::tensor::{Collate, Ragged, Tensor};

/// The stages that load a plan's samples.
pub(crate) type Loaded<T> = ParMap<Indices, T>;

/// The stages that load a plan's batches.
type LoadedBatches<B> = ParMap<Collated<Batch<Indices>, Tensor<usize>>, B>;

impl<D: Dataset> Plan<D> {
    /// Loads the samples in parallel, and delivers them in the plan's order.
    ///
    /// The loading stage is a [`par_map`](Pipeline::par_map), and takes the same
    /// modifiers. Data that [is in memory](Dataset::is_in_memory) is loaded on
    /// the polling thread, unless [`workers`](Pipeline::workers) asks otherwise. But if
    /// `batch(size).collate()` follows at once, workers make the batches of an
    /// [`InMemory`](crate::InMemory) that holds over 4 MiB of items.
    pub fn pipeline(self) -> Pipeline<Loaded<D::Item>> {
        let (indices, sources) = self.indices();
        let (loading, dataset) = (self.dataset.lineage().loading(), self.dataset);
        let by_size =
            || Loading::of_memory(dataset.len().saturating_mul(size_of::<D::Item>()) as u64);
        let is_trivial = dataset.is_in_memory();
        let in_batches = (loading >= Loading::InBatches).then(|| InBatches {
            dataset: dataset.clone(),
            origin: sources.origin(),
            is_trivial: loading == Loading::Inline || (is_trivial && by_size() == Loading::Inline),
        });
        let together = (loading > Loading::Singly && !is_trivial).then(|| {
            let (dataset, sources) = (dataset.clone(), sources.clone());
            move |jobs: &mut dyn Iterator<Item = (&mut Tag, &usize)>| {
                let indices = sources.locate_all(jobs);
                match sources.other() {
                    Some(other) => dataset::load_together(samples_of(&**other), &indices),
                    None => dataset::load_together(&*dataset, &indices),
                }
            }
        });
        let load = move |(): &mut (), call: CallContext<'_>, index: usize| {
            // The plan's own data set keeps its type, so that its `load` can be inlined.
            match sources.other() {
                Some(other) => sources.load(samples_of(&**other), call.tag, index),
                None => sources.load(&*dataset, call.tag, index),
            }
        };
        indices.then(|indices| {
            let mut load = ParMap::new(indices, "load", WorkerFn::new(<()>::default, load));
            (load.options.is_trivial, load.in_batches) = (is_trivial, in_batches);
            if let Some(together) = together {
                load.function.set_together(Arc::new(together));
            }
            load
        })
    }

    /// Loads whole batches in parallel, with [`Dataset::load_batch`].
    ///
    /// The batches and checkpoints are those of `pipeline().batch(size).collate()`.
    /// For the crate's own data sets, that chain is as fast. With your own, this calls your
    /// `load_batch`, and so may be faster. But a bad sample fails its whole batch, and cannot be skipped.
    ///
    /// Arrays and plain values of up to 4 MiB in all are loaded on the polling thread, which is quicker
    /// for them, unless [`workers`](Pipeline::workers) asks otherwise.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let rows = InMemory::from_iter((0..100u8).map(|label| ([0.5f32; 8], label)));
    /// let (x, y) = rows.shuffle().batches(32).blocking_next().unwrap()?;
    /// assert_eq!((x.shape(), y.shape()), (&[32, 8][..], &[32][..]));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    // With `BatchOf<D>` in place of `B`, the compiler would not print the advice of `Collate`.
    pub fn batches<B: Send + 'static>(self, size: usize) -> Pipeline<LoadedBatches<B>>
    where
        D::Item: Collate<Batch = B>,
    {
        let (indices, sources) = self.indices();
        let batches = indices.batch(size).then(Collated::of_indices);
        let (loading, dataset) = (self.dataset.lineage().loading(), self.dataset);
        let load = move |(): &mut (), call: CallContext<'_>, indices: Tensor<usize>| {
            let dataset: &dyn Dataset<Item = D::Item> = match sources.other() {
                Some(other) => samples_of(&**other),
                None => &*dataset,
            };
            retrying(|| dataset.load_batch(&indices, call.buffers)).map_err(|error| {
                let error = error.for_whole_batch();
                match Ragged::row_of(&error).and_then(|row| indices.get(row)) {
                    Some(&index) => error.at(dataset::place(dataset, index)),
                    None => error,
                }
            })
        };
        batches.then(|batches| {
            let mut load = ParMap::new(batches, "load", WorkerFn::new(<()>::default, load));
            load.options.is_trivial = loading == Loading::Inline;
            load
        })
    }

    fn indices(&self) -> (Pipeline<Indices>, Arc<Sources>) {
        let own = Arc::new(Located(self.dataset.clone()));
        start(own, self.epochs, &|data| {
            Indices::new(data, &self.order, self.epochs, self.sharding)
        })
    }
}

/// The start of a pipeline over `own`, and the data sets that it may read.
fn start(
    own: Arc<dyn AnyData>,
    epochs: u64,
    indices: &dyn Fn(Data) -> Indices,
) -> (Pipeline<Indices>, Arc<Sources>) {
    let mut indices = indices(describe(own.clone()));
    let sources = Sources::new(own, &mut indices);
    (Pipeline::new(indices).nonzero(epochs, EPOCHS), sources)
}

/// # After `Plan::batches`
impl<B: Send + 'static> Pipeline<LoadedBatches<B>> {
    /// Drops each epoch's last batch if it is short.
    pub fn drop_last(self) -> Self {
        self.adjust(|load| load.upstream.upstream_mut().rule.drop_last = true)
    }
}
