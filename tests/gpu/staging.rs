//! A staging buffer stays guarded when the event after its copy cannot be recorded.

use feedrail::prelude::*;

use crate::common::*;
use crate::driver::Gpu;

/// More than the pool holds, so that it goes through the staging buffers.
const BYTES: usize = 100_000;

fn with_a_small_pool() -> (Gpu, Device) {
    let (gpu, device) = Gpu::open();
    (gpu, device.with_pinned_memory(64 << 10).unwrap())
}

fn leave_an_upload_unfenced(gpu: &Gpu, device: &Device) {
    gpu.set("hold uploads", 1);
    gpu.set("fail record", 1);
    let error = device.upload(Tensor::from(vec![1u8; BYTES])).unwrap_err();
    assert_mentions(&error, &["cannot record an event"]);
    assert_eq!(gpu.get("uploads"), 1);
}

fn assert_freed_only_after(hold: &str, gpu: &Gpu, device: Device) {
    drop(device);
    gpu.let_the_reactor_poll();
    assert!(gpu.get("pinned bytes") > 0);
    gpu.set(hold, 0);
    eventually(|| gpu.get("pinned bytes") == 0);
}

#[test]
fn it_is_not_filled_again_in_mid_copy() {
    let (gpu, device) = with_a_small_pool();
    leave_an_upload_unfenced(&gpu, &device);
    let values = Tensor::from(vec![2u8; BYTES]);
    let arrived = std::thread::scope(|threads| {
        let next = threads.spawn(|| device.upload(values.clone())?.readback()?.blocking_wait());
        eventually(|| gpu.get("uploads") >= 2);
        gpu.let_the_reactor_poll();
        gpu.set("hold uploads", 0);
        next.join().unwrap()
    });
    assert_eq!(arrived.unwrap(), values);
}

#[test]
fn it_is_not_freed_in_mid_upload() {
    let (gpu, device) = with_a_small_pool();
    leave_an_upload_unfenced(&gpu, &device);
    assert_freed_only_after("hold uploads", &gpu, device);
}

#[test]
fn it_is_not_freed_in_mid_download() {
    let (gpu, device) = with_a_small_pool();
    let tensor = device.zeros::<u8>(&[BYTES]).unwrap();
    gpu.set("hold downloads", 1);
    // The first event is the wait for compute.
    gpu.set("fail record", 2);
    assert_mentions(&tensor.readback().unwrap_err(), &["cannot record an event"]);
    assert_eq!(gpu.get("downloads"), 1);
    drop(tensor);
    assert_freed_only_after("hold downloads", &gpu, device);
}
