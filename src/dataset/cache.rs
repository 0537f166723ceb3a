//! `Cache`, which keeps a data set's samples in memory up to a budget.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Dataset, EarlierRule};
use crate::checkpoint::FileList;
use crate::error::BoxError;
use crate::sync::Mutex;

/// The samples are spread over this many maps, so that workers seldom wait for each other.
const SHARDS: usize = 64;

type Weigh<T> = Box<dyn Fn(&T) -> usize + Send + Sync>;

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
    inner: D,
    shards: [Mutex<HashMap<usize, Arc<D::Item>>>; SHARDS],
    weigh: Weigh<D::Item>,
    bytes: AtomicUsize,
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
            weigh: Box::new(weigh),
            bytes: AtomicUsize::new(0),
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

    fn row_in_file(&self, index: usize) -> Option<u64> {
        self.inner.row_in_file(index)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        self.inner.before_appending(was)
    }

    fn overlap(&self) -> usize {
        self.inner.overlap()
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<Box<dyn Dataset<Item = Self::Item>>> {
        self.inner.as_earlier(rule)
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.inner.file_lists()
    }

    fn identity(&self) -> String {
        self.inner.identity()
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
