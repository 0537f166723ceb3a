//! Reuses the memory of dropped batches.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::{Element, Pinned, Shape, Storage, Tensor, volume};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::Mutex;

/// A pool of memory for batches, which [`Collate`](crate::Collate) draws from.
///
/// Each pipeline has its own. It keeps the buffers of dropped tensors, and no
/// more than were once in use together. Clones share the pool.
///
/// ```
/// let mut batch = feedrail::Buffers::new().tensor::<f32>(&[2, 3])?;
/// batch.fill(1.0);
/// assert_eq!(batch.row(1), [1.0; 3]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone, Default)]
pub struct Buffers {
    shelf: Arc<Mutex<Shelf>>,
    /// Asked first.
    supply: Option<Supply>,
    /// Add up the bytes lent by the pool, and through this handle.
    total: Arc<AtomicU64>,
    counter: Option<Arc<AtomicU64>>,
}

/// Lends so many bytes of pinned memory, if it can without waiting.
pub(crate) type Supply = Arc<dyn Fn(usize) -> Option<Box<dyn Pinned>> + Send + Sync>;

/// Words, so that a block is aligned for every [`Element`].
type Block = Vec<u64>;

#[derive(Default)]
struct Shelf {
    /// The blocks not in use, least recently used first.
    idle: VecDeque<Block>,
}

impl Shelf {
    /// What is kept after a consumer lets go of many batches at once.
    const MAX_BLOCKS: usize = 1024;

    /// Takes the warmest block that fits without wasting half of itself.
    fn take(&mut self, words: usize) -> Option<Block> {
        let fits = |block: &Block| (words..=words.saturating_mul(2)).contains(&block.len());
        self.idle.remove(self.idle.iter().rposition(fits)?)
    }
}

impl Buffers {
    /// Creates an empty pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same pool, but with pinned memory for as long as `supply` has some.
    pub(crate) fn preferring(self, supply: Option<Supply>) -> Self {
        Self { supply, ..self }
    }

    /// The same pool, adding the size of each tensor to `counter`.
    pub(crate) fn counting(self, counter: &Arc<AtomicU64>) -> Self {
        let counter = Some(counter.clone());
        Self { counter, ..self }
    }

    /// Returns a tensor of the given shape, for the caller to fill.
    ///
    /// It may hold an earlier batch's values, so write every element.
    ///
    /// # Errors
    ///
    /// If the memory cannot be had.
    pub fn tensor<T: Element>(&self, shape: &[usize]) -> Result<Tensor<T>> {
        let pinned = |bytes| self.supply.as_ref()?(bytes).map(Storage::Pinned);
        let storage = volume(shape)
            .and_then(|len| len.checked_mul(size_of::<T>()))
            .and_then(|bytes| pinned(bytes).or_else(|| self.lease(bytes).map(Storage::Leased)))
            .ok_or_else(|| {
                let message = format!("out of memory for a tensor of shape {shape:?}");
                Error::new(ErrorKind::BadBatch, message)
            })?;
        let shape = Shape::from_slice(shape);
        let tensor = Tensor { storage, shape };
        for counter in self.counter.iter().chain([&self.total]) {
            counter.fetch_add(size_of_val::<[T]>(&tensor) as u64, Ordering::Relaxed);
        }
        Ok(tensor)
    }

    /// The bytes of all the tensors that it has made.
    pub(crate) fn bytes_made(&self) -> u64 {
        self.total.load(Ordering::Relaxed)
    }

    fn lease(&self, bytes: usize) -> Option<Lease> {
        let words = bytes.div_ceil(size_of::<u64>());
        let mut shelf = self.shelf.lock();
        let block = match shelf.take(words) {
            Some(block) => {
                drop(shelf);
                block
            }
            None => {
                // One in, one out: blocks of sizes that no longer occur do not pile up.
                let stale = shelf.idle.pop_front();
                drop((shelf, stale));
                bytemuck::allocation::try_zeroed_vec(words).ok()?
            }
        };
        let home = Arc::downgrade(&self.shelf);
        Some(Lease { block, bytes, home })
    }
}

impl fmt::Debug for Buffers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffers").finish_non_exhaustive()
    }
}

/// A block on loan.
pub(super) struct Lease {
    block: Block,
    bytes: usize,
    home: Weak<Mutex<Shelf>>,
}

impl Lease {
    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.block)[..self.bytes]
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.block)[..self.bytes]
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(home) = self.home.upgrade() {
            let mut shelf = home.lock();
            if shelf.idle.len() < Shelf::MAX_BLOCKS {
                shelf.idle.push_back(std::mem::take(&mut self.block));
            }
        }
    }
}
