//! `Cache`, which keeps a data set's samples in memory up to a budget.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{AnyDataset, Dataset, Lineage, Wrapper};
use crate::error::BoxError;
use crate::sync::Mutex;

/// The samples are spread over this many maps, so that workers seldom wait for each other.
const SHARDS: usize = 64;

type Weigh<T> = Arc<dyn Fn(&T) -> usize + Send + Sync>;

/// Keeps the samples of a data set that fit in a budget, so that later epochs do not load them.
///
/// The first samples to be loaded stay, and the rest are loaded each time, because under a shuffle
/// eviction would gain nothing. Errors are not kept. The output and the checkpoints are the same as
/// without the cache. Each hit is a clone, which is free for [`Bytes`](crate::Bytes) or an `Arc`.
///
/// Besides the budget, it takes about 50 bytes for each sample that it keeps, and nothing for the
/// others.
///
/// ```
/// use feedrail::Cache;
/// use feedrail::prelude::*;
/// use std::sync::Arc;
///
/// let decoded = InMemory::from_iter(0..100u8).map(|n| vec![n; 1000]);
/// let cache = Arc::new(Cache::new(decoded, 64_000, Vec::len));
/// assert_eq!(cache.clone().shuffle().epochs(2).pipeline().blocking().count(), 200);
/// assert_eq!(cache.cached_bytes(), 64_000);
/// ```
pub struct Cache<D: Dataset> {
    pub(crate) inner: D,
    shards: [Mutex<HashMap<usize, Arc<D::Item>>>; SHARDS],
    weigh: Weigh<D::Item>,
    /// A copy that a restore makes draws on the same budget.
    bytes: Arc<AtomicUsize>,
    max_bytes: usize,
}

impl<D: Dataset<Item: Clone + Sync>> Cache<D> {
    /// Creates an empty cache, for samples that weigh `max_bytes` in all, by `weigh`.
    ///
    /// A sample counts as at least the size of its type, and at least one byte.
    pub fn new(
        dataset: D,
        max_bytes: usize,
        weigh: impl Fn(&D::Item) -> usize + Send + Sync + 'static,
    ) -> Self {
        Self {
            inner: dataset,
            shards: std::array::from_fn(|_| Mutex::default()),
            weigh: Arc::new(weigh),
            bytes: Arc::default(),
            max_bytes,
        }
    }

    /// What the samples that it holds weigh.
    pub fn cached_bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    fn keep_if_it_fits(&self, index: usize, sample: &D::Item) {
        let size = (self.weigh)(sample).max(size_of::<D::Item>()).max(1);
        let add = |held: usize| held.checked_add(size).filter(|&sum| sum <= self.max_bytes);
        // Another worker may have loaded the same sample meanwhile.
        if let Entry::Vacant(slot) = self.shards[index % SHARDS].lock().entry(index)
            && self.bytes.fetch_update(Relaxed, Relaxed, add).is_ok()
        {
            slot.insert(Arc::new(sample.clone()));
        }
    }
}

impl<D: Dataset<Item: Clone + Sync>> Dataset for Cache<D> {
    type Item = D::Item;

    fn len(&self) -> usize {
        self.inner.len()
    }

    fn load(&self, index: usize) -> Result<D::Item, BoxError> {
        let kept = self.shards[index % SHARDS].lock().get(&index).cloned();
        if let Some(sample) = kept {
            return Ok(Arc::unwrap_or_clone(sample));
        }
        let sample = self.inner.load(index)?;
        self.keep_if_it_fits(index, &sample);
        Ok(sample)
    }

    fn is_in_memory(&self) -> bool {
        self.inner.is_in_memory()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.inner.path(index)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.inner.identity()
    }
}

impl<D: Dataset<Item: Clone + Sync>> Wrapper for Cache<D> {
    type Inner = D;

    /// Other samples in each pass would never be found again.
    const FOLLOWS_LANES: bool = false;

    fn inner(&self) -> &D {
        &self.inner
    }

    fn around(&self, inner: AnyDataset<D::Item>) -> AnyDataset<D::Item> {
        Box::new(Cache {
            inner,
            shards: std::array::from_fn(|_| Mutex::default()),
            weigh: self.weigh.clone(),
            bytes: self.bytes.clone(),
            max_bytes: self.max_bytes,
        })
    }
}

impl<D: Dataset> fmt::Debug for Cache<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("cached_bytes", &self.bytes)
            .field("max_bytes", &self.max_bytes)
            .finish_non_exhaustive()
    }
}
