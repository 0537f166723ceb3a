//! Frees that fail or deadlock on real drivers.

#![allow(unsafe_code, reason = "it loads a library")]

use std::sync::LazyLock;

use crate::common::child::{child_case, passes};
use crate::common::*;
use crate::contract::{filled, read_all};
use crate::driver::{Gpu, STUBS, child_on_stand_in};

/// Under `ulimit -v` the driver is out of memory. A sharing layer returns -1, which is no code,
/// and a newer driver may return a code that cudarc lacks.
const POOL_FREE_ERRORS: [i64; 3] = [2, u32::MAX as i64, 12_345];

#[test]
fn blocks_that_the_pool_refuses_are_used_again_with_one_warning() {
    for code in POOL_FREE_ERRORS {
        let (gpu, device) = Gpu::open();
        gpu.set("pool free error", code);
        let mut batches = filled(200, |_| 1024).to_device(&device);
        assert_eq!(
            read_all(&device, &mut batches).unwrap(),
            Vec::from_iter(0..200)
        );
        assert!(gpu.get("device bytes") < 200 * 4096);
        assert_eq!(gpu.get("synchronizing calls"), 0);
        let start = format!("{device}: the driver cannot free");
        let warnings = feedrail::warnings();
        assert_eq!(
            warnings
                .iter()
                .filter(|text| text.starts_with(&start))
                .count(),
            1
        );
    }
}

#[test]
fn a_full_device_gets_refused_blocks_back_by_a_plain_free() {
    let (gpu, device) = Gpu::open();
    gpu.set("pool free error", POOL_FREE_ERRORS[0]);
    gpu.set("capacity", 1 << 20);
    for kib in [600, 700, 800] {
        drop(device.zeros::<u8>(&[kib << 10]).unwrap());
    }
}

#[test]
fn beside_nccl_pinned_memory_is_used_again_and_never_freed() {
    if child_case().is_none() {
        LazyLock::force(&STUBS);
        passes(&mut child_on_stand_in("nccl"));
        return;
    }
    let (gpu, device) = Gpu::open();
    // Only the name of the file matters.
    let folder = tempfile::tempdir().unwrap();
    let nccl = folder.path().join("libnccl.so.2");
    std::fs::copy(STUBS.join("libcuda.so"), &nccl).unwrap();
    // SAFETY: the library is our own.
    let _nccl = unsafe { libloading::Library::new(&nccl) }.unwrap();

    gpu.set("collective", 1);
    for mib in [8, 8, 2, 5] {
        drop(device.clone().with_pinned_memory(mib << 20).unwrap());
        assert_eq!(gpu.get("pinned allocations"), 2);
        assert_eq!(gpu.get("pinned bytes"), 8 << 20);
    }
    let device = device.with_pinned_memory(4 << 20).unwrap();
    let batches = all(filled(3, |_| 9).to_device(&device));
    assert_eq!(
        *batches[2].readback().unwrap().blocking_wait().unwrap(),
        [2; 9]
    );
}
