//! Devices that are missing, full or broken.

use feedrail::prelude::*;
use feedrail::{Error, ErrorKind};

use crate::common::*;
use crate::contract::filled;
use crate::driver::Gpu;

#[track_caller]
fn assert_device_error(error: &Error, parts: &[&str]) {
    assert_eq!(error.kind(), ErrorKind::Device, "{error}");
    assert_mentions(error, parts);
}

#[test]
fn a_fault_fails_every_waiter() {
    let [(gpu, device), (other, elsewhere)] = [Gpu::open(), Gpu::open()];
    let small = device.clone().with_pinned_memory(64 << 10).unwrap();
    gpu.hold_compute(&device, true);
    other.hold_compute(&elsewhere, true);
    gpu.set("hold uploads", 1);
    let joined = elsewhere.fence().unwrap().join(device.fence().unwrap());
    let copy = device.zeros::<f32>(&[1]).unwrap().readback().unwrap();
    let mut sink = DeviceSink::new(&device, |_: u64| feedrail::ok(()));
    // One item, and then a source that never answers.
    let mut starved =
        futures::StreamExt::chain(futures::stream::iter([1]), futures::stream::pending())
            .pipeline();
    let control = starved.controller();
    let errors = std::thread::scope(|threads| {
        let waiters = [
            threads.spawn(|| joined.blocking_wait().unwrap_err()),
            threads.spawn(|| copy.blocking_wait().unwrap_err()),
            threads.spawn(|| sink.blocking_run(&mut starved).unwrap_err()),
            // It waits for the staging buffer.
            threads.spawn(|| error_of(filled(3, |_| 1 << 16).to_device(&small).skip_errors(9))),
        ];
        eventually(|| control.step() == 1 && gpu.get("uploads") == 2);
        gpu.set("fault", 700);
        waiters.map(|waiter| waiter.join().unwrap())
    });
    let later = [
        sink.blocking_run(&mut starved).unwrap_err(),
        device.fence().unwrap_err(),
    ];
    for error in errors.iter().chain(&later) {
        assert_device_error(error, &[&device.to_string(), "CUDA_ERROR_ILLEGAL_ADDRESS"]);
    }
    other.hold_compute(&elsewhere, false);
}

#[test]
fn a_wrong_ordinal_and_exhausted_memory_are_errors() {
    let (gpu, device) = Gpu::open();
    for ordinal in [512, usize::MAX] {
        assert_device_error(&Device::cuda(ordinal).unwrap_err(), &["no such GPU", "512"]);
    }
    assert_device_error(
        &device.zeros::<u8>(&[usize::MAX]).unwrap_err(),
        &["OUT_OF_MEMORY"],
    );
    gpu.set("capacity", 20_000);
    let mut batches = filled(9, |_| 2048).to_device(&device);
    let (kept, error) = until_error(&mut batches);
    assert_device_error(&error, &["to_device", "8192 bytes", "OUT_OF_MEMORY"]);
    assert_eq!((kept.len(), batches.checkpoint().step()), (2, 2));

    let (gpu, device) = Gpu::open();
    gpu.set("no pinning", 1);
    assert_device_error(
        &error_of(filled(9, |_| 9).to_device(&device)),
        &["cannot pin"],
    );
    assert_device_error(
        &device.with_pinned_memory(1 << 20).unwrap_err(),
        &["cannot pin"],
    );
}

#[test]
fn a_tensor_is_refused_on_the_wrong_device() {
    let [(_near, first), (_far, second)] = [Gpu::open(), Gpu::open()];
    let (tensor, stream) = (
        first.zeros::<u8>(&[1]).unwrap(),
        second.cuda_stream().unwrap(),
    );
    assert_mentions(&tensor.host().unwrap_err(), &["readback"]);
    assert_mentions(
        &tensor.cuda(stream).unwrap_err(),
        &[&first.to_string(), &second.to_string()],
    );
    assert_mentions(
        &Device::host()
            .zeros::<u8>(&[1])
            .unwrap()
            .cuda(stream)
            .unwrap_err(),
        &["host"],
    );
}

#[test]
fn empty_tensors_travel_too() {
    let (_gpu, device) = Gpu::open();
    let empty = Tensor::<f32>::from_vec(vec![], &[3, 0]).unwrap();
    let parts = feedrail::scatter(empty.clone(), &[device.clone(), device.clone()]).unwrap();
    assert_eq!(
        device
            .gather(&parts)
            .unwrap()
            .readback()
            .unwrap()
            .blocking_wait()
            .unwrap(),
        empty
    );
}

#[test]
fn a_fault_reaches_the_devices_that_wait_for_it() {
    let [(_near, first), (far, second)] = [Gpu::open(), Gpu::open()];
    far.hold_compute(&second, true);
    let copy = first
        .gather(&[second.zeros::<u8>(&[1]).unwrap()])
        .unwrap()
        .readback()
        .unwrap();
    far.set("fault", 700);
    assert_device_error(&copy.blocking_wait().unwrap_err(), &["ILLEGAL_ADDRESS"]);
}

#[test]
fn opening_a_gpu_twice_gives_one_stream() {
    let (gpu, device) = Gpu::open();
    assert_eq!(
        Device::cuda(gpu.0).unwrap().cuda_stream().unwrap(),
        device.cuda_stream().unwrap()
    );
}
