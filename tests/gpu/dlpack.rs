//! DLPack's rules for streams, with a consumer that knows only `dlpack.h` and the driver.

#![allow(unsafe_code, reason = "the consumer is a C program in all but name")]

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtrMut, sys};
use feedrail::prelude::*;
use feedrail::{Dlpack, DlpackTensor, Fence, MapTensors};

use crate::common::*;
use crate::driver::Gpu;

/// The start of a `DLManagedTensorVersioned`.
#[repr(C)]
struct Managed {
    version: [u32; 2],
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
    flags: u64,
    data: u64,
    device: [i32; 2],
}

struct Consumer(*mut Managed);

// SAFETY: the deleter may be called on any thread.
unsafe impl Send for Consumer {}

impl Consumer {
    fn new(tensor: DlpackTensor, stream: Option<isize>) -> feedrail::Result<Self> {
        // SAFETY: each test keeps its streams for longer than its consumers.
        Ok(Self(unsafe { tensor.export(stream) }?.as_ptr().cast()))
    }

    fn managed(&self) -> &Managed {
        // SAFETY: the deleter has not been called.
        unsafe { &*self.0 }
    }

    /// Submits a copy of the two values on `stream`, with no ordering of its own.
    fn read(&self, stream: &Arc<CudaStream>) -> DeviceTensor<u32> {
        let mut copy = Device::from_stream(stream).unwrap().zeros(&[2]).unwrap();
        let to = copy.cuda_mut(stream).unwrap().device_ptr_mut(stream).0;
        stream.context().bind_to_thread().unwrap();
        // SAFETY: both have 8 bytes.
        let code =
            unsafe { sys::cuMemcpyDtoDAsync_v2(to, self.managed().data, 8, stream.cu_stream()) };
        code.result().unwrap();
        copy
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // SAFETY: this is the only call.
        unsafe { (self.managed().deleter)(self.0) }
    }
}

fn pair(device: &Device, value: u32) -> DeviceTensor<u32> {
    device.upload(Tensor::from(vec![value; 2])).unwrap()
}

fn packed(tensor: DeviceTensor<u32>) -> DlpackTensor {
    tensor.map_tensors(&Dlpack).unwrap()
}

fn values(tensor: &DeviceTensor<u32>) -> Vec<u32> {
    let copy = tensor.readback().unwrap();
    copy.blocking_wait().unwrap().into_vec()
}

fn number(stream: &CudaStream) -> Option<isize> {
    Some(stream.cu_stream().addr() as isize)
}

#[test]
fn each_kind_of_stream_waits_for_the_upload_and_the_host_does_not() {
    for kind in 0..4 {
        let (gpu, device) = Gpu::open();
        let context = device.cuda_stream().unwrap().context();
        let own = device.cuda_stream().unwrap().fork().unwrap();
        let (stream, number) = match kind {
            0 => (context.default_stream(), None),
            1 => (context.default_stream(), Some(1)),
            2 => (context.per_thread_stream(), Some(2)),
            _ => (own.clone(), number(&own)),
        };
        gpu.set("hold uploads", 1);
        let tensor = packed(pair(&device, 7));
        assert_eq!(tensor.device(), (2, gpu.0 as i32));
        let consumer = Consumer::new(tensor, number).unwrap();
        let managed = consumer.managed();
        assert_eq!((managed.version[0], managed.flags), (1, 0));
        assert_eq!(managed.device, [2, gpu.0 as i32]);
        let copy = consumer.read(&stream);
        let read = Fence::record(&stream).unwrap();
        std::thread::spawn(move || drop(consumer)).join().unwrap();
        assert!(!read.is_done());
        gpu.set("hold uploads", 0);
        assert_eq!(values(&copy), [7, 7]);
        assert_eq!(gpu.get("synchronizing calls"), 0);
    }
}

#[test]
fn the_memory_outlives_the_deleter_until_the_stream_has_caught_up() {
    let (gpu, device) = Gpu::open();
    let stream = device.cuda_stream().unwrap().fork().unwrap();
    let theirs = Device::from_stream(&stream).unwrap();
    let tensor = pair(&device, 7);
    tensor.fence().unwrap().blocking_wait().unwrap();
    gpu.hold_compute(&theirs, true);
    let consumer = Consumer::new(packed(tensor), number(&stream)).unwrap();
    let copy = consumer.read(&stream);
    let held = gpu.get("device bytes");
    drop(consumer);
    gpu.let_the_reactor_poll();
    assert_eq!(gpu.get("device bytes"), held);
    gpu.hold_compute(&theirs, false);
    assert_eq!(values(&copy), [7, 7]);
    eventually(|| gpu.get("device bytes") < held);
}

#[test]
fn a_consumer_that_writes_waits_for_earlier_readers() {
    let (gpu, device) = Gpu::open();
    let stream = device.cuda_stream().unwrap().fork().unwrap();
    gpu.hold_compute(&device, true);
    let (tensor, ours) = (pair(&device, 7), device.cuda_stream().unwrap());
    let mut copy = device.zeros(&[2]).unwrap();
    let (from, mut to) = (tensor.cuda(ours).unwrap(), copy.cuda_mut(ours).unwrap());
    ours.memcpy_dtod(&from, &mut to).unwrap();
    let consumer = Consumer::new(packed(tensor), number(&stream)).unwrap();
    // SAFETY: the tensor has 8 bytes.
    let code = unsafe { sys::cuMemsetD8Async(consumer.managed().data, 0, 8, stream.cu_stream()) };
    code.result().unwrap();
    gpu.hold_compute(&device, false);
    assert_eq!(values(&copy), [7, 7]);
    assert_eq!(values(&consumer.read(&stream)), [0, 0]);
}

#[test]
fn minus_one_orders_nothing() {
    let (gpu, device) = Gpu::open();
    let legacy = device.cuda_stream().unwrap().context().default_stream();
    gpu.set("hold uploads", 1);
    let tensor = packed(pair(&device, 7));
    let uploaded = tensor.fence().unwrap();
    let consumer = Consumer::new(tensor, Some(-1)).unwrap();
    let passed = Fence::record(&legacy).unwrap();
    eventually(|| passed.is_done());
    uploaded.order(&legacy).unwrap();
    let copy = consumer.read(&legacy);
    gpu.set("hold uploads", 0);
    assert_eq!(values(&copy), [7, 7]);
}

#[test]
fn a_stream_that_the_standard_forbids_is_refused() {
    let (_gpu, device) = Gpu::open();
    let host = Device::host();
    for (device, stream) in [(&device, 0), (&device, -2), (&host, 1), (&host, -1)] {
        let error = Consumer::new(packed(pair(device, 7)), Some(stream)).err();
        let names = [device.to_string(), format!("stream {stream};")];
        assert_mentions(&error.unwrap(), &[&names[0], &names[1]]);
    }
}

#[test]
fn a_pinned_batch_is_exported_in_place_as_host_memory() {
    let (_gpu, device) = Gpu::open();
    let batch = all(crate::contract::filled(1, |_| 2).pinned(&device)).remove(0);
    assert!(batch.is_pinned());
    let address = batch.as_ptr().addr() as u64;
    let consumer = Consumer::new(batch.map_tensors(&Dlpack).unwrap(), None).unwrap();
    let managed = consumer.managed();
    assert_eq!((managed.data, managed.device), (address, [1, 0]));
}
