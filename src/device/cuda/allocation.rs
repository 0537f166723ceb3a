//! Allocates and frees device memory. Ordering the work that uses it is left to `Block`.

use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::{self, CUdeviceptr, CUresult};

use super::gpu::Gpu;
use super::stream::Stream;
use crate::error::{Result, warning};

/// A block of device memory. Drop it only once no stream uses it.
pub(super) struct Allocation {
    pub(super) gpu: &'static Gpu,
    pub(super) address: CUdeviceptr,
    pub(super) bytes: usize,
    is_given_up: AtomicBool,
}

impl Allocation {
    /// Allocates memory for work that is ordered after everything submitted to `stream` so far.
    pub(super) fn new(stream: &Stream, wanted: usize) -> Result<Self> {
        let (gpu, mut address) = (stream.gpu, 0);
        // Round up to one of eight sizes for each power of two, so that batches of varying size can
        // reuse blocks. The steps stop growing, so that a resident data set wastes little.
        let step = (1 << wanted.clamp(4096, 1 << 28).ilog2()) / 8;
        let bytes = wanted
            .max(1)
            .checked_next_multiple_of(step)
            .unwrap_or(wanted);
        let mut spare = gpu.heap.spare.lock();
        if let Some(index) = spare.iter().rposition(|block| block.1 == bytes) {
            let (address, _) = spare.swap_remove(index);
            return Ok(Self {
                gpu,
                address,
                bytes,
                is_given_up: false.into(),
            });
        }
        drop(spare);
        let what = format!("cannot allocate {wanted} bytes");
        let mut allocate = || {
            // SAFETY: the pointer is to a local, and the pool is of this device.
            stream.submit(&what, |stream| unsafe {
                match gpu.heap.pool {
                    Some(pool) => {
                        sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool.handle.0, stream)
                    }
                    None => sys::cuMemAlloc_v2(&mut address, bytes),
                }
            })
        };
        allocate().or_else(|_| {
            // The device may be full. Wait until the dropped blocks are freed, free the spare ones
            // too, and try once more.
            gpu.heap.retiring.drain()?;
            gpu.reactor.sweep(Vec::new());
            gpu.copy_stream().record_event()?.blocking_wait()?;
            for (idle, _) in std::mem::take(&mut *gpu.heap.spare.lock()) {
                // SAFETY: nothing uses the block, and a plain free takes a pool's blocks too.
                gpu.driver.raw(|| unsafe { sys::cuMemFree_v2(idle) });
            }
            allocate()
        })?;
        Ok(Self {
            gpu,
            address,
            bytes,
            is_given_up: false.into(),
        })
    }

    /// We will never free the memory or use it again: it has another owner, or its last use is unknown.
    pub(super) fn give_up(&self) {
        self.is_given_up.store(true, Ordering::Release);
    }

    pub(super) fn is_given_up(&self) -> bool {
        self.is_given_up.load(Ordering::Acquire)
    }

    /// Returns whether a pool took the block. It may refuse on a healthy device, as under
    /// `ulimit -v` or a layer that shares the GPU.
    fn return_to_pool(&self) -> bool {
        let (gpu, stream) = (self.gpu, self.gpu.copy.0);
        let Some(pool) = gpu.heap.pool else {
            return false;
        };
        // SAFETY: all work on the block has ended, so any stream may free it. On
        // the copy stream, the next upload can have it at once.
        let free = || unsafe { pool.free.call(self.address, stream) };
        if gpu.driver.raw(free) == CUresult::CUDA_SUCCESS {
            return true;
        }
        // A failed device needs no warning, since every other call reports it.
        if !gpu.heap.refusal.is_completed() && gpu.copy_stream().record_event().is_ok() {
            gpu.heap.refusal.call_once(|| {
                warning!(
                    "cuda:{}: the driver cannot free memory from a pool, as under `ulimit -v` or \
                     GPU sharing; feedrail keeps such blocks for reuse, but slices from \
                     `into_cuda` may leak",
                    gpu.ordinal()
                );
            });
        }
        false
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.is_given_up() {
            return;
        }
        self.gpu.heap.retiring.prune();
        if !self.return_to_pool() {
            self.gpu.heap.spare.lock().push((self.address, self.bytes));
        }
    }
}
