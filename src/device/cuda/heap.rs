//! Device memory, which is allocated and freed without synchronizing.

use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdeviceptr, CUmemPool_attribute, CUmemoryPool};

use super::Backlog;
use super::driver::{Caller, Handle};
use crate::error::Result;
use crate::sync::Mutex;

pub(super) struct Heap {
    pub(super) pool: Option<Handle<CUmemoryPool>>,
    /// With no pool, the blocks not in use: freeing one would synchronize.
    pub(super) spare: Mutex<Vec<(CUdeviceptr, usize)>>,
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
