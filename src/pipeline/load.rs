//! Turning a plan into a pipeline.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Pipeline;
use super::entry::EPOCHS;
use crate::dataset::{self, Dataset, EarlierRule, Plan};
use crate::error::{Place, retrying};
use crate::exec::{CallContext, WorkerFn};
use crate::protocol::Origin;
use crate::stages::{Batch, Before, Collated, Data, Indices, ParMap};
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
    /// the polling thread, unless [`workers`](Pipeline::workers) asks otherwise.
    pub fn pipeline(self) -> Pipeline<Loaded<D::Item>> {
        let ((indices, other), is_trivial) = (self.indices(), self.dataset.is_in_memory());
        let has_files = AtomicBool::new(false);
        let (located, dataset) = (Arc::new(Located(self.dataset.clone())), self.dataset);
        let load = move |(): &mut (), call: CallContext<'_>, index: usize| {
            if let Some(other) = other.if_read() {
                call.tag.origin.0 = Some(other.clone());
                return retrying(|| dataset::load(&*other.0, index));
            }
            // Cloning the `Arc` for each sample has a cost, so skip it until one turns out to have
            // a file.
            if !has_files.load(Relaxed) && D::path(&dataset, index).is_some() {
                has_files.store(true, Relaxed);
            }
            if has_files.load(Relaxed) {
                call.tag.origin.0 = Some(located.clone());
            }
            retrying(|| dataset::load(&*dataset, index))
        };
        let loaded =
            indices.then(|indices| ParMap::new(indices, "load", WorkerFn::new(|| (), load)));
        loaded.adjust(|load| load.options.is_trivial = is_trivial)
    }

    /// Loads whole batches in parallel, with [`Dataset::load_batch`].
    ///
    /// The batches and checkpoints are those of `pipeline().batch(size).collate()`.
    /// With small samples this is much faster, as none is handled on its own.
    /// But a bad sample fails its whole batch, and cannot be skipped.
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
        let (indices, other) = self.indices();
        let batches = indices.batch(size).then(Collated::of_indices);
        let dataset = self.dataset;
        let load = move |(): &mut (), call: CallContext<'_>, indices: Tensor<usize>| {
            let dataset: &dyn Dataset<Item = D::Item> = match other.if_read() {
                Some(other) => &*other.0,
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
        batches.then(|batches| ParMap::new(batches, "load", WorkerFn::new(|| (), load)))
    }

    fn indices(&self) -> (Pipeline<Indices>, OtherData<D::Item>) {
        let mut indices = Indices::new(self, describe(self.dataset.clone()));
        let (dataset, earlier) = (self.dataset.clone(), Arc::new(OnceLock::new()));
        let slot = earlier.clone();
        let is_earlier_read = indices.or_earlier(move |rules| {
            let data = under_rules(&*dataset, rules)?;
            let identity = data.identity();
            let kept: &Erased<_> = slot.get_or_init(|| Arc::new(Located(data.into())));
            (kept.0.identity() == identity).then(|| describe(kept.0.clone()))
        });
        let whole = (self.dataset.lineage().lane_of())
            .filter(|(lane, whole)| indices.deal_anew(*lane, whole.len()))
            .map(|(_, whole)| Arc::new(Located(whole.into())));
        let other = OtherData {
            earlier,
            is_earlier_read,
            whole,
        };
        (Pipeline::new(indices).nonzero(self.epochs, EPOCHS), other)
    }
}

/// The data set as it was under all of `rules`, unless they make no difference.
fn under_rules<T: Send + 'static>(
    dataset: &dyn Dataset<Item = T>,
    rules: &[EarlierRule],
) -> Option<Box<dyn Dataset<Item = T>>> {
    rules.iter().fold(None, |earlier, &rule| {
        let so_far = earlier.as_deref().unwrap_or(dataset);
        so_far.lineage().as_earlier(rule).or(earlier)
    })
}

fn describe<T: Send + 'static>(dataset: Arc<dyn Dataset<Item = T>>) -> Data {
    let mut data = Data::new(dataset.len() as u64, dataset.identity());
    data.files = dataset.lineage().file_lists();
    data.is_split_in_runs = dataset.lineage().as_earlier(EarlierRule::Split).is_some();
    data.parted_by = dataset.lineage().parted_by();
    data.growing(move |was| {
        let (len, identity) = dataset.lineage().before_appending(was)?;
        // A lane's identity ends with that of the whole, in brackets.
        let whole = (dataset.lineage().lane_of())
            .and_then(|(_, whole)| whole.lineage().before_appending(was.strip_suffix(')')?));
        Some(Before {
            len,
            identity,
            whole: whole.map(|(len, _)| len),
        })
    })
}

/// # After `Plan::batches`
impl<B: Send + 'static> Pipeline<LoadedBatches<B>> {
    /// Drops each epoch's last batch if it is short.
    pub fn drop_last(self) -> Self {
        self.adjust(|load| load.upstream.upstream.drop_last = true)
    }
}

type Erased<T> = Arc<Located<dyn Dataset<Item = T>>>;

/// The data sets that a plan may read in place of its own.
struct OtherData<T> {
    /// The one that a restore has made, and whether the open run reads it.
    earlier: Arc<OnceLock<Erased<T>>>,
    is_earlier_read: Arc<AtomicBool>,
    /// The one that the plan's own is a lane of.
    whole: Option<Erased<T>>,
}

impl<T> OtherData<T> {
    fn if_read(&self) -> Option<&Erased<T>> {
        match self.is_earlier_read.load(Relaxed) {
            true => self.earlier.get(),
            false => self.whole.as_ref(),
        }
    }
}

/// Lets a later stage's error name the sample's file.
struct Located<D: ?Sized>(Arc<D>);

impl<D: Dataset + ?Sized> Origin for Located<D> {
    fn place(&self, index: u64) -> Place {
        dataset::place(&*self.0, index as usize)
            .in_row(self.0.lineage().row_in_file(index as usize))
    }
}
