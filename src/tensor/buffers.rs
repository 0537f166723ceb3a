//! Reuses the memory of dropped batches.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::allocation::try_zeroed_vec;

use super::lease::{FreeList, Lease};
use super::{Element, Pinned, Shape, Storage, Tensor, volume};
use crate::error::{Error, ErrorKind, Result};
use crate::outlined::Outlined;
use crate::sync::Mutex;

/// A pool of memory for batches, which [`Collate`](crate::Collate) draws from.
///
/// Each pipeline has its own. It keeps the buffers of dropped tensors, and no
/// more than were once in use together. Clones share the pool. Once it is dropped, its
/// buffers wait a second for another pool to take them.
///
/// ```
/// let mut batch = feedrail::Buffers::new().tensor::<f32>(&[2, 3])?;
/// batch.fill(1.0);
/// assert_eq!(batch.row(1), [1.0; 3]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone, Default)]
pub struct Buffers(Arc<Handle>);

#[derive(Clone, Default)]
struct Handle {
    free_list: Arc<Mutex<FreeList>>,
    /// The source of pinned memory, which is tried before the free list.
    allocator: Option<PinnedAllocator>,
    /// Whether to allocate a `Vec` for each tensor, in place of the free list.
    is_unpooled: bool,
    /// The bytes lent by the whole pool. `counter` adds up those lent through this handle.
    total: Arc<AtomicU64>,
    counter: Option<Arc<AtomicU64>>,
}

/// Lends the given number of bytes of pinned memory, if it can without waiting.
pub(crate) type PinnedAllocator = Arc<dyn Fn(usize) -> Option<Box<dyn Pinned>> + Send + Sync>;

impl Buffers {
    /// Creates an empty pool.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same pool, but with pinned memory for as long as `allocator` has some.
    pub(crate) fn preferring(mut self, allocator: Option<PinnedAllocator>) -> Self {
        Arc::make_mut(&mut self.0).allocator = allocator;
        self
    }

    /// The same counters, but with memory that `Tensor::into_vec` can give away.
    pub(crate) fn unpooled(mut self) -> Self {
        Arc::make_mut(&mut self.0).is_unpooled = true;
        self
    }

    /// The same pool, adding the size of each tensor to `counter`.
    pub(crate) fn counting(mut self, counter: &Arc<AtomicU64>) -> Self {
        Arc::make_mut(&mut self.0).counter = Some(counter.clone());
        self
    }

    /// Returns a tensor of the given shape, for the caller to fill.
    ///
    /// It may hold an earlier batch's values, so write every element.
    ///
    /// # Errors
    ///
    /// If the memory cannot be had.
    pub fn tensor<T: Element>(&self, shape: &[usize]) -> Result<Tensor<T>> {
        let pinned = |bytes| self.0.allocator.as_ref()?(bytes).map(Storage::Pinned);
        let pageable = |bytes| match self.0.is_unpooled {
            true => try_zeroed_vec(bytes / size_of::<T>())
                .ok()
                .map(Storage::Owned),
            false => Lease::new(&self.0.free_list, bytes).map(Storage::Leased),
        };
        let storage = volume(shape)
            .and_then(|len| len.checked_mul(size_of::<T>()))
            .and_then(|bytes| pinned(bytes).or_else(|| pageable(bytes)))
            .ok_or_else(|| out_of_memory(shape))?;
        let (storage, shape) = (Outlined::new(storage), Shape::from_slice(shape));
        let tensor = Tensor { storage, shape };
        for counter in self.0.counter.iter().chain([&self.0.total]) {
            counter.fetch_add(size_of_val::<[T]>(&tensor) as u64, Ordering::Relaxed);
        }
        Ok(tensor)
    }

    /// Has `fill` write all of `len` bytes, whose memory comes back when the last copy is dropped.
    #[cfg(feature = "arrow")]
    pub(crate) fn bytes(
        &self,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<bytes::Bytes> {
        // A header is not worth a block, for which the pool would free a batch's.
        if len < 1 << 10 {
            let mut bytes = vec![0; len];
            return fill(&mut bytes).map(|()| bytes.into());
        }
        let mut memory = self.tensor::<u8>(&[super::leftovers::rounded(len)])?;
        fill(&mut memory[..len])?;
        Ok(bytes::Bytes::from_owner(memory).slice(..len))
    }

    /// Adds to this handle's counter a tensor that was lent through another handle.
    pub(super) fn count_as_made_here<T: Element>(&self, tensor: &Tensor<T>) {
        if let Some(counter) = &self.0.counter {
            counter.fetch_add(size_of_val::<[T]>(tensor) as u64, Ordering::Relaxed);
        }
    }

    /// The bytes of all the tensors that it has made.
    pub(crate) fn bytes_made(&self) -> u64 {
        self.0.total.load(Ordering::Relaxed)
    }
}

fn out_of_memory(shape: &[usize]) -> Error {
    let message = format!("out of memory for a tensor of shape {shape:?}");
    Error::new(ErrorKind::BadBatch, message)
}

impl fmt::Debug for Buffers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffers").finish_non_exhaustive()
    }
}
