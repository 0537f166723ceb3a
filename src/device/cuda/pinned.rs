//! Page-locked host memory, cut from a few large slabs.
//!
//! Pinning is slow and freeing may synchronize, so slabs stay until the pool is dropped. Nothing
//! ever waits for a lease. A caller that gets none copies through the staging buffers, which is
//! slower.

use std::ops::Range;
use std::sync::Arc;

use range_alloc::RangeAllocator;

use super::gpu::Gpu;
use super::slab::Slab;
use super::staging::StagingBuffer;
use crate::error::Result;
use crate::sync::Mutex;
use crate::tensor::{Pinned, PinnedAllocator};

const DEFAULT_CAP: usize = 2 << 30;
const ALIGN: usize = 256;

/// The size of a new slab: 24 times the request that caused it, kept between 4 and 128 MiB, but
/// never less than twice the request.
fn slab_size(request: usize) -> usize {
    request
        .saturating_mul(24)
        .clamp(4 << 20, 128 << 20)
        .max(request.saturating_mul(2))
}

/// A range of a slab, which nothing else uses.
pub(super) struct Lease {
    slab: Arc<Slab>,
    range: Range<usize>,
    /// The free list to return the range to.
    home: Arc<Mutex<FreeList>>,
    /// The index of the slab in that list.
    index: usize,
}

impl Lease {
    fn start(&self) -> *mut u8 {
        self.slab.at(self.range.start)
    }
}

impl Pinned for Lease {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the range is initialised, inside the slab, and this lease's alone.
        unsafe { std::slice::from_raw_parts(self.start(), self.range.len()) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.range.len()) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (mut free_list, padded) = (self.home.lock(), self.range.len().next_multiple_of(ALIGN));
        free_list.slabs[self.index]
            .1
            .free_range(self.range.start..self.range.start + padded);
        free_list.leased -= padded;
    }
}

#[derive(Default)]
struct FreeList {
    slabs: Vec<(Arc<Slab>, RangeAllocator<usize>)>,
    pinned: usize,
    leased: usize,
}

/// Two buffers that are never leased out. Data that gets no lease passes through them in turn.
type StagingBuffers = [StagingBuffer; 2];

pub(super) struct Pool {
    gpu: &'static Gpu,
    /// The most bytes that the slabs may take together.
    cap: usize,
    /// The size of each of the two staging buffers.
    half: usize,
    free_list: Arc<Mutex<FreeList>>,
    /// The size of the smallest slab that the driver has refused. This lock is held while the pool
    /// grows, which is slow, so that `free_list` can stay unlocked.
    refused: Mutex<usize>,
    staging: Mutex<Option<StagingBuffers>>,
}

impl Pool {
    /// How many quarters of the pool may be on lease after a request for a batch, and after one for
    /// a readback. Batches get less, so that they cannot keep a loss from being read back.
    pub(super) const BATCHES: usize = 3;
    pub(super) const READBACKS: usize = 4;

    fn new(gpu: &'static Gpu, bytes: usize) -> Arc<Self> {
        let half = (bytes / 16 / ALIGN * ALIGN).min(2 << 20);
        let cap = (bytes - 2 * half) / ALIGN * ALIGN;
        Arc::new(Self {
            gpu,
            cap,
            half,
            free_list: Arc::default(),
            refused: Mutex::new(usize::MAX),
            staging: Mutex::default(),
        })
    }

    pub(super) fn growing(gpu: &'static Gpu) -> Arc<Self> {
        Self::new(gpu, DEFAULT_CAP)
    }

    pub(super) fn fixed(gpu: &'static Gpu, bytes: usize) -> Result<Arc<Self>> {
        let pool = Self::new(gpu, bytes);
        pool.with_staging(|_| Ok(()))?;
        pool.grow(pool.cap)?;
        Ok(pool)
    }

    pub(super) fn pinned_bytes(&self) -> usize {
        self.free_list.lock().pinned
    }

    fn grow(&self, bytes: usize) -> Result<()> {
        let slab = Slab::new(self.gpu, bytes)?;
        let mut free_list = self.free_list.lock();
        free_list.slabs.push((slab, RangeAllocator::new(0..bytes)));
        free_list.pinned += bytes;
        Ok(())
    }

    /// Leases `bytes`, and grows the pool if need be. Returns `None` if it cannot grow, or if more
    /// than `quarters` quarters of it would then be on lease.
    pub(super) fn lease(&self, bytes: usize, quarters: usize) -> Option<Lease> {
        let padded = bytes
            .checked_next_multiple_of(ALIGN)
            .filter(|&padded| padded > 0)?;
        let mut growing = None;
        loop {
            let mut free_list = self.free_list.lock();
            if padded > (self.cap / 4 * quarters).saturating_sub(free_list.leased) {
                return None;
            }
            let found = free_list
                .slabs
                .iter_mut()
                .enumerate()
                .find_map(|(index, (slab, free))| {
                    Some((index, free.allocate_range(padded).ok()?.start, slab.clone()))
                });
            if let Some((index, start, slab)) = found {
                free_list.leased += padded;
                return Some(Lease {
                    slab,
                    range: start..start + bytes,
                    home: self.free_list.clone(),
                    index,
                });
            }
            let held: usize = free_list
                .slabs
                .iter()
                .map(|(_, free)| free.initial_range().end)
                .sum();
            drop(free_list);
            // Look once more after taking the lock: another thread may have grown the pool.
            let Some(refused) = &mut growing else {
                growing = Some(self.refused.lock());
                continue;
            };
            let size = slab_size(padded).min(self.cap - held).min(**refused / 2) / ALIGN * ALIGN;
            if size < padded {
                return None;
            }
            if self.grow(size).is_err() {
                **refused = size;
            }
        }
    }

    pub(super) fn allocator(self: &Arc<Self>, quarters: usize) -> PinnedAllocator {
        let pool = self.clone();
        Arc::new(move |bytes| Some(Box::new(pool.lease(bytes, quarters)?)))
    }

    pub(super) fn with_staging<T>(
        &self,
        work: impl FnOnce(&mut StagingBuffers) -> Result<T>,
    ) -> Result<T> {
        let mut staging = self.staging.lock();
        if let Some(staging) = &mut *staging {
            return work(staging);
        }
        let slab = Slab::new(self.gpu, 2 * self.half)?;
        self.free_list.lock().pinned += 2 * self.half;
        work(staging.insert(StagingBuffer::pair(&slab, self.half)))
    }
}
