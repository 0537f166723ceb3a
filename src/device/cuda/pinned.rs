//! Page-locked host memory, cut from a few large slabs.
//!
//! Pinning is slow and freeing may synchronize, so slabs stay until the pool is dropped. Nothing
//! ever waits for a lease. A caller that gets none copies through the staging buffers, which is
//! slower.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;
use range_alloc::RangeAllocator;

use super::driver::Handle;
use super::event::GpuEvent;
use super::gpu::Gpu;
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

/// One allocation of pinned memory, from which leases are cut.
struct Slab {
    gpu: &'static Gpu,
    start: Handle<*mut u8>,
}

impl Slab {
    fn new(gpu: &'static Gpu, bytes: usize) -> Result<Arc<Self>> {
        let mut start = null_mut();
        // Not write-combined, which would make reading it back slow.
        let flags = sys::CU_MEMHOSTALLOC_PORTABLE;
        let what = format!("cannot pin {bytes} bytes of host memory");
        // SAFETY: the pointer is to a local.
        gpu.driver.call(&what, || unsafe {
            sys::cuMemHostAlloc(&mut start, bytes, flags)
        })?;
        // SAFETY: the driver has just allocated these bytes. Slices need them initialised.
        unsafe { start.cast::<u8>().write_bytes(0, bytes) };
        Ok(Arc::new(Self {
            gpu,
            start: Handle(start.cast()),
        }))
    }
}

impl Drop for Slab {
    /// Frees the slab on a thread of its own, because freeing may wait for the device, and neither
    /// the trainer nor the reactor may be held up.
    fn drop(&mut self) {
        let (gpu, start) = (self.gpu, self.start);
        let free = move || {
            let start: Handle<*mut u8> = start;
            // SAFETY: every lease has ended, and leases outlive their copies.
            gpu.driver
                .raw(|| unsafe { sys::cuMemFreeHost(start.0.cast()) });
        };
        if std::thread::Builder::new()
            .name("feedrail-unpin".into())
            .spawn(free)
            .is_err()
        {
            free();
        }
    }
}

/// A range of a slab, which nothing else uses.
pub(super) struct Lease {
    slab: Arc<Slab>,
    range: Range<usize>,
    /// The free list to return the range to, and the index of the slab in it. A staging buffer has
    /// none.
    home: Option<(Arc<Mutex<FreeList>>, usize)>,
}

impl Lease {
    pub(super) fn start(&self) -> *mut u8 {
        self.slab.start.0.wrapping_add(self.range.start)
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
        if let Some((home, slab)) = &self.home {
            let (mut free_list, padded) = (home.lock(), self.range.len().next_multiple_of(ALIGN));
            free_list.slabs[*slab]
                .1
                .free_range(self.range.start..self.range.start + padded);
            free_list.leased -= padded;
        }
    }
}

#[derive(Default)]
struct FreeList {
    slabs: Vec<(Arc<Slab>, RangeAllocator<usize>)>,
    pinned: usize,
    leased: usize,
}

/// Two buffers that are never leased out, each with the event after its last copy. Data that gets
/// no lease passes through them in turn.
pub(super) type StagingBuffers = [(Lease, Option<GpuEvent>); 2];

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
                let home = Some((self.free_list.clone(), index));
                return Some(Lease {
                    slab,
                    range: start..start + bytes,
                    home,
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
        work(staging.insert([0, self.half].map(|start| {
            let (slab, range) = (slab.clone(), start..start + self.half);
            (
                Lease {
                    slab,
                    range,
                    home: None,
                },
                None,
            )
        })))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for (buffer, busy) in self.staging.lock().take().into_iter().flatten() {
            if let Some(busy) = busy {
                busy.keep(Box::new(buffer));
            }
        }
    }
}
