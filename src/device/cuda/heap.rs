//! Where one GPU's memory comes from. It is allocated and freed without synchronizing.

use std::ptr::null_mut;
use std::sync::Once;

use cudarc::driver::sys::{self, CUdeviceptr, CUmemPool_attribute, CUmemoryPool};

use super::Backlog;
use super::driver::{Caller, Handle};
use super::library::FreeAsync;
use crate::error::Result;
use crate::sync::Mutex;

/// A memory pool of the driver's, and the function that gives blocks back to it.
#[derive(Clone, Copy)]
pub(super) struct DevicePool {
    pub(super) handle: Handle<CUmemoryPool>,
    pub(super) free: FreeAsync,
}

pub(super) struct Heap {
    /// The driver's memory pool, or `None` if this GPU cannot have one.
    pub(super) pool: Option<DevicePool>,
    /// If there is no pool, or it refuses to take a block back, unused blocks are kept here for
    /// reuse, because a plain free would synchronize. Each is an address and a size.
    pub(super) spare: Mutex<Vec<(CUdeviceptr, usize)>>,
    /// Guards the warning that the pool has refused a block.
    pub(super) refusal: Once,
    /// Every dropped block that may still be in use. A failed allocation waits for these.
    pub(super) retiring: Backlog,
}

impl Heap {
    pub(super) fn new(driver: &Caller, free_async: Option<FreeAsync>) -> Self {
        Self {
            pool: free_async.and_then(|free| {
                let handle = create_pool(driver).ok()?;
                Some(DevicePool { handle, free })
            }),
            spare: Mutex::default(),
            refusal: Once::new(),
            retiring: Backlog::default(),
        }
    }
}

/// Creates a memory pool of our own. The default pool gives its memory back at every synchronize,
/// and may make one stream wait for another to reuse a block. Ours does neither.
///
/// Copies between devices need no `cuMemPoolSetAccess`, and it has broken them on real drivers.
fn create_pool(driver: &Caller) -> Result<Handle<CUmemoryPool>> {
    const WHAT: &str = "cannot create a memory pool";
    // This stands for `CUmemPoolProps`, whose Rust fields differ between CUDA versions while its 88
    // bytes do not. The four numbers mean: a pinned allocation, no handle types, located on a
    // device, and that device's id.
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
