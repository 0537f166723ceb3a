//! Pinned batches that stay on the host.

use feedrail::prelude::*;

use crate::common::*;
use crate::contract::filled;
use crate::driver::Gpu;

#[test]
fn batches_are_built_in_pinned_memory_that_is_used_again_and_never_copied() {
    let (gpu, device) = Gpu::open();
    // Together they take three times the pool's first slab.
    let batches = filled(300, |_| 10_000).prefetch(2).pinned(&device);
    for (i, batch) in (0..).zip(batches) {
        let batch = batch.unwrap();
        assert!(batch.is_pinned());
        assert_eq!(*batch, [i; 10_000]);
    }
    assert_eq!([gpu.get("pinned allocations"), gpu.get("uploads")], [1, 0]);
}

#[test]
fn a_full_pool_gives_plain_batches() {
    let (_gpu, device) = Gpu::open();
    let device = device.with_pinned_memory(64 << 10).unwrap();
    let kept = all(filled(2, |_| 8000).pinned(&device));
    assert_eq!((kept[0].is_pinned(), kept[1].is_pinned()), (true, false));
    assert_eq!(*kept[1], [1; 8000]);
}

#[test]
fn the_host_device_does_not_undo_a_later_stages_pinning() {
    let (_gpu, device) = Gpu::open();
    let batches = filled(1, |_| 9).pinned(&Device::host()).pinned(&device);
    assert!(all(batches)[0].is_pinned());
}
