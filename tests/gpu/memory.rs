//! Bounds on pinned and device memory, and that all of it comes back.

use std::sync::{Arc, Mutex};

use feedrail::prelude::*;

use crate::common::*;
use crate::contract::{filled, read_all};
use crate::driver::Gpu;

#[test]
fn batches_of_varying_size_stay_under_the_cap() {
    let (gpu, device) = Gpu::open();
    let device = device.with_pinned_memory(300_000).unwrap();
    let batches = filled(1000, |i| 1 + (i as usize * 7919) % 20_000).prefetch(4);
    assert_eq!(
        read_all(&device, &mut batches.to_device(&device)).unwrap(),
        Vec::from_iter(0..1000)
    );
    assert!(gpu.get("pinned bytes") <= 300_000);
    assert_eq!(
        [gpu.get("synchronizing calls"), gpu.get("pageable copies")],
        [0, 0]
    );
    assert_eq!(device.pinned_bytes() as i64, gpu.get("pinned bytes"));
}

#[test]
fn a_consumer_that_keeps_every_buffer_never_hangs() {
    let (_gpu, device) = Gpu::open();
    let device = device.with_pinned_memory(64 << 10).unwrap();
    let hoard = Arc::new(Mutex::new(Vec::new()));
    let batches = filled(50, |_| 2000).map(move |batch| {
        let copy = batch.clone();
        hoard.lock().unwrap().push(batch);
        copy
    });
    let kept = all(batches.to_device(&device));
    let copies = kept
        .iter()
        .map(|batch| batch.readback().unwrap())
        .collect::<Vec<_>>();
    assert!(
        copies
            .into_iter()
            .map(|copy| copy.blocking_wait().unwrap()[1999])
            .eq(0..50)
    );
}

#[test]
fn a_consumer_with_no_sink_cannot_fill_the_device() {
    let (gpu, device) = Gpu::open();
    gpu.hold_compute(&device, true);
    let mut batches = filled(100, |_| 1 << 18).to_device(&device);
    let stream = device.cuda_stream().unwrap();
    let mut consume =
        |batch: feedrail::Result<DeviceTensor<u32>>| _ = batch.unwrap().cuda(stream).unwrap();
    batches.by_ref().take(65).blocking().for_each(&mut consume);
    assert!(gpu.get("device bytes") <= 68 << 20);
    std::thread::scope(|threads| {
        let rest = threads.spawn(|| batches.blocking().for_each(consume));
        // The uploader is now the one that polls, and it uploads nothing.
        let calls = gpu.get("calls");
        eventually(|| gpu.get("calls") > calls + 20_000);
        assert!(gpu.get("uploads") <= 68 && !rest.is_finished());
        gpu.hold_compute(&device, false);
    });
}

#[test]
fn a_byte_bound_admits_one_batch_however_large() {
    let (gpu, device) = Gpu::open();
    let mut batches = filled(9, |_| 1000).to_device(&device).depth(8).max_bytes(1);
    batches.start().unwrap();
    eventually(|| gpu.get("uploads") == 1);
    batches.controller().pause();
    batches.controller().blocking_quiet();
    assert_eq!(gpu.get("uploads"), 1);
    batches.controller().resume();
    assert_eq!(all(batches).len(), 9);
}

#[test]
fn everything_can_be_dropped_in_mid_copy_and_is_freed_afterwards() {
    let (gpu, device) = Gpu::open();
    gpu.set("hold uploads", 1);
    for _ in 0..1000 {
        let mut batches = filled(9, |_| 64).to_device(&device);
        let mut copy = take(&mut batches, 1)[0].readback().unwrap();
        assert!(poll_once(&mut copy).is_pending());
    }
    drop(device);
    assert!(gpu.get("pinned bytes") > 0);
    gpu.set("hold uploads", 0);
    eventually(|| ["pinned bytes", "device bytes", "events"].map(|name| gpu.get(name)) == [0; 3]);
}
