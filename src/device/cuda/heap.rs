//! Device memory, which is allocated and freed without synchronizing.

use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdeviceptr, CUmemPool_attribute, CUmemoryPool};

use super::Backlog;
use super::gpu::{Caller, Gpu, Handle};
use super::stream::Stream;
use crate::error::Result;
use crate::sync::Mutex;

pub(super) struct Heap {
    pool: Option<Handle<CUmemoryPool>>,
    /// With no pool, the blocks not in use: freeing one would synchronize.
    spare: Mutex<Vec<(CUdeviceptr, usize)>>,
    /// Every dropped block, for an allocation that fails to wait for.
    pub(super) retiring: Backlog,
}

impl Heap {
    pub(super) fn new(driver: &Caller, has_pools: bool) -> Self {
        Self {
            pool: has_pools.then(|| create_pool(driver).ok()).flatten(),
            spare: Mutex::default(),
            retiring: Backlog::default(),
        }
    }
}

/// The default pool gives its memory back at every synchronize, and may make one
/// stream wait for another to reuse a block. Ours does neither.
fn create_pool(driver: &Caller) -> Result<Handle<CUmemoryPool>> {
    const WHAT: &str = "cannot create a memory pool";
    // `CUmemPoolProps`, whose Rust fields differ between CUDA versions while its 88 bytes
    // do not: a pinned allocation, no handle types, on a device, and which one.
    #[repr(C, align(8))]
    struct Properties([i32; 4], [u8; 72]);
    const { assert!(size_of::<Properties>() >= size_of::<sys::CUmemPoolProps>()) };
    let properties = Properties([1, 0, 1, driver.context.cu_device()], [0; 72]);
    let mut pool = null_mut();
    // SAFETY: both pointers are to locals of the right layout.
    driver.call(WHAT, || unsafe {
        sys::cuMemPoolCreate(&mut pool, (&raw const properties).cast())
    })?;
    for (attribute, mut value) in [
        (
            CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            u64::MAX,
        ),
        (
            CUmemPool_attribute::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
            0,
        ),
    ] {
        // SAFETY: the first takes a `u64`; the second an `int`, and any half of zero is zero.
        driver.call(WHAT, || unsafe {
            sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut value).cast())
        })?;
    }
    Ok(Handle(pool))
}

/// A block of device memory. Drop it only once no stream uses it.
pub(super) struct Allocation {
    pub(super) gpu: &'static Gpu,
    pub(super) address: CUdeviceptr,
    pub(super) bytes: usize,
}

impl Allocation {
    /// Allocates for work that is ordered after what `stream` holds now.
    pub(super) fn new(stream: &Stream, wanted: usize) -> Result<Self> {
        let (gpu, mut address) = (stream.gpu, 0);
        // Eight sizes to each power of two, so that batches of varying size reuse blocks.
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
            // Whatever is idle, or will be once the device catches up, may be enough.
            gpu.heap.retiring.drain()?;
            gpu.reactor.sweep(Vec::new());
            gpu.copy_stream().mark()?.blocking_wait()?;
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
