//! Allocates and frees device memory. Ordering the work that uses it is left to `Block`.

use cudarc::driver::sys::{self, CUdeviceptr};

use super::gpu::Gpu;
use super::stream::Stream;
use crate::error::Result;

/// A block of device memory. Drop it only once no stream uses it.
pub(super) struct Allocation {
    pub(super) gpu: &'static Gpu,
    pub(super) address: CUdeviceptr,
    pub(super) bytes: usize,
}

impl Allocation {
    /// Allocates memory for work that is ordered after everything submitted to `stream` so far.
    pub(super) fn new(stream: &Stream, wanted: usize) -> Result<Self> {
        let (gpu, mut address) = (stream.gpu, 0);
        // Round up to one of eight sizes for each power of two, so that batches of varying size can
        // reuse blocks.
        let step = (1 << wanted.max(4096).ilog2()) / 8;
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
            });
        }
        drop(spare);
        let what = format!("cannot allocate {wanted} bytes");
        let mut allocate = || {
            // SAFETY: the pointer is to a local, and the pool is of this device.
            stream.submit(&what, |stream| unsafe {
                match gpu.heap.pool {
                    Some(pool) => sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool.0, stream),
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
                // SAFETY: the block came from `cuMemAlloc`, and nothing uses it.
                gpu.driver.raw(|| unsafe { sys::cuMemFree_v2(idle) });
            }
            allocate()
        })?;
        Ok(Self {
            gpu,
            address,
            bytes,
        })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.gpu.heap.retiring.prune();
        if self.gpu.heap.pool.is_none() {
            return self.gpu.heap.spare.lock().push((self.address, self.bytes));
        }
        // SAFETY: all work on the block has ended, so any stream may free it. On
        // the copy stream, the next upload can have it at once.
        let free = |stream| unsafe { sys::cuMemFreeAsync(self.address, stream) };
        // This fails only on a failed device, which every other call reports.
        let _ = self.gpu.copy_stream().submit("cannot free memory", free);
    }
}
