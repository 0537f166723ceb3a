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
    for hands_over in [false, true] {
        let (gpu, device) = Gpu::open();
        gpu.hold_compute(&device, true);
        let (batches, stream) = (
            filled(100, |_| 1 << 18).to_device(&device),
            device.cuda_stream().unwrap(),
        );
        let consume = |batch: DeviceTensor<u32>| match hands_over {
            true => drop(batch.into_cuda(stream).unwrap()),
            false => _ = batch.cuda(stream).unwrap(),
        };
        std::thread::scope(|threads| {
            let consumer =
                threads.spawn(|| batches.into_iter().map(Result::unwrap).for_each(consume));
            eventually(|| gpu.get("uploads") >= 65);
            // The reactor now polls for the uploader, which uploads nothing.
            let calls = gpu.get("calls");
            eventually(|| gpu.get("calls") > calls + 1500 || consumer.is_finished());
            let held = gpu.get("device bytes");
            gpu.hold_compute(&device, false);
            assert!(held <= 68 << 20, "{held}");
        });
    }
}

#[test]
fn a_large_scratch_tensor_does_not_hold_uploads_back() {
    let (gpu, device) = Gpu::open();
    gpu.hold_compute(&device, true);
    drop(device.zeros::<u8>(&[65 << 20]).unwrap());
    assert_eq!(all(filled(4, |_| 9).to_device(&device)).len(), 4);
    gpu.hold_compute(&device, false);
}

#[test]
fn memory_that_is_about_to_be_free_is_waited_for() {
    let (gpu, device) = Gpu::open();
    gpu.set("capacity", 5000);
    for _ in 0..1000 {
        device
            .zeros::<u8>(&[4096])
            .unwrap()
            .cuda(device.cuda_stream().unwrap())
            .unwrap();
    }
    assert!(gpu.get("device bytes") <= 4096);
}

#[test]
fn uploads_leave_room_to_read_a_loss_back() {
    let (gpu, device) = Gpu::open();
    let device = device.with_pinned_memory(64 << 10).unwrap();
    gpu.set("hold uploads", 1);
    gpu.hold_compute(&device, true);
    let _staged = [(); 6].map(|()| device.upload(Tensor::from(vec![0u8; 8 << 10])).unwrap());
    let loss = device.zeros::<f32>(&[2 << 10]).unwrap().readback().unwrap();
    let second = device.zeros::<f32>(&[1]).unwrap().readback().unwrap();
    assert!(!loss.is_done() && !second.is_done());
    gpu.set("hold uploads", 0);
    gpu.hold_compute(&device, false);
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
