//! Pins host memory, and gives it back when that is safe.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;

use super::driver::Handle;
use super::gpu::Gpu;
use crate::error::Result;

/// One allocation of pinned memory, from which leases and staging buffers are cut.
pub(super) struct Slab {
    gpu: &'static Gpu,
    start: Handle<*mut u8>,
    bytes: usize,
}

impl Slab {
    /// Returns a slab of at least `bytes` initialised bytes.
    pub(super) fn new(gpu: &'static Gpu, bytes: usize) -> Result<Arc<Self>> {
        let (start, bytes) = match take_spare(gpu, bytes) {
            Some(spare) => spare,
            None => (pin(gpu, bytes)?, bytes),
        };
        Ok(Arc::new(Self { gpu, start, bytes }))
    }

    pub(super) fn at(&self, offset: usize) -> *mut u8 {
        self.start.0.wrapping_add(offset)
    }
}

/// Takes the smallest spare slab that is large enough.
fn take_spare(gpu: &Gpu, bytes: usize) -> Option<(Handle<*mut u8>, usize)> {
    let mut spare = gpu.spare_slabs.lock();
    let fitting = (0..spare.len()).filter(|&index| spare[index].1 >= bytes);
    let best = fitting.min_by_key(|&index| spare[index].1)?;
    Some(spare.swap_remove(best))
}

fn pin(gpu: &Gpu, bytes: usize) -> Result<Handle<*mut u8>> {
    let mut start = null_mut();
    // Not write-combined, which would make reading it back slow.
    let flags = sys::CU_MEMHOSTALLOC_PORTABLE;
    let what = format!("cannot pin {bytes} bytes of host memory");
    // The driver's teardown may unmap the memory, so it is cleared as a part of the call.
    // SAFETY: the pointer is to a local, and on success the driver has allocated these bytes.
    gpu.driver.call(&what, || unsafe {
        let code = sys::cuMemHostAlloc(&mut start, bytes, flags);
        if code == sys::CUresult::CUDA_SUCCESS {
            start.cast::<u8>().write_bytes(0, bytes);
        }
        code
    })?;
    Ok(Handle(start.cast()))
}

fn is_nccl_loaded() -> bool {
    std::fs::read("/proc/self/maps")
        .is_ok_and(|maps| String::from_utf8_lossy(&maps).contains("/libnccl"))
}

impl Drop for Slab {
    /// Freeing may wait for the device, and hold up other threads' launches meanwhile. If the device
    /// is in an NCCL collective that needs one of those launches, that is a deadlock. So a process
    /// with NCCL keeps the slab for its next pool. Any other frees it on a thread of its own,
    /// because neither the trainer nor the reactor may be held up.
    fn drop(&mut self) {
        let (gpu, start) = (self.gpu, self.start);
        let free = move || {
            let start: Handle<*mut u8> = start;
            // SAFETY: every lease has ended, and leases outlive their copies.
            gpu.driver
                .raw(|| unsafe { sys::cuMemFreeHost(start.0.cast()) });
        };
        let thread = std::thread::Builder::new().name("feedrail-unpin".into());
        if is_nccl_loaded() || thread.spawn(free).is_err() {
            gpu.spare_slabs.lock().push((start, self.bytes));
        }
    }
}
