//! Each fence, with the stream behind it held so that its absence cannot go unseen.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use feedrail::Fence;
use feedrail::prelude::*;
use futures::FutureExt;

use crate::common::*;
use crate::contract::{CLAUSES, filled};
use crate::driver::Gpu;
use crate::kernels::Kernels;

fn floats(device: &Device, values: &[f32]) -> DeviceTensor<f32> {
    device.upload(Tensor::from(values.to_vec())).unwrap()
}

fn read(tensor: &DeviceTensor<f32>) -> Vec<f32> {
    tensor
        .readback()
        .unwrap()
        .blocking_wait()
        .unwrap()
        .into_vec()
}

#[test]
fn the_contract_holds_with_and_without_memory_pools() {
    for no_pools in [0, 1] {
        let gpus = [Gpu::new(), Gpu::new()];
        let devices = gpus.each_ref().map(|gpu| {
            gpu.set("no pools", no_pools);
            Device::cuda(gpu.0).unwrap()
        });
        for (name, clause) in CLAUSES {
            clause(&devices).unwrap_or_else(|cause| panic!("{name}: {cause}"));
        }
    }
}

#[test]
fn compute_waits_for_the_upload() {
    let (gpu, device) = Gpu::open();
    gpu.set("hold uploads", 1);
    let copies = filled(24, |_| 9)
        .to_device(&device)
        .map(|batch| batch.readback().unwrap());
    let copies = all(copies);
    assert!(!copies[0].is_done());
    gpu.set("hold uploads", 0);
    for (i, copy) in (0..).zip(copies) {
        assert_eq!(*copy.blocking_wait().unwrap(), [i; 9]);
    }
}

#[test]
fn memory_is_not_used_again_while_any_stream_reads_it() {
    let (gpu, device) = Gpu::open();
    let second = Device::from_stream(&device.cuda_stream().unwrap().fork().unwrap()).unwrap();
    let stream = second.cuda_stream().unwrap();
    gpu.hold_compute(&second, true);
    let (batch, mut copy) = (floats(&device, &[1.0, 2.0]), second.zeros(&[2]).unwrap());
    assert_eq!(read(&batch), [1.0, 2.0]);
    stream
        .memcpy_dtod(
            &batch.cuda(stream).unwrap(),
            &mut copy.cuda_mut(stream).unwrap(),
        )
        .unwrap();
    drop(batch);
    assert_eq!(read(&floats(&device, &[8.0, 9.0])), [8.0, 9.0]);
    gpu.hold_compute(&second, false);
    assert_eq!(read(&copy), [1.0, 2.0]);
}

#[test]
fn a_sum_waits_for_the_peer_copy_which_waits_for_its_source() {
    let [(near, first), (far, second)] = [Gpu::open(), Gpu::open()];
    let kernels = [&first, &second].map(|device| Kernels::load(device).unwrap());
    near.set("hold peers", 1);
    far.hold_compute(&second, true);
    let mut part = floats(&second, &[10.0]);
    kernels[1].add(&mut part, &floats(&second, &[5.0])).unwrap();
    let sum = first.reduce(vec![floats(&first, &[1.0]), part], |sum, part| {
        kernels[0].add(sum, part)
    });
    near.set("hold peers", 0);
    far.hold_compute(&second, false);
    assert_eq!(read(&sum.unwrap()), [16.0]);
}

#[test]
fn an_update_waits_for_the_broadcast_that_reads_the_old_weights() {
    let [(_near, first), (far, second)] = [Gpu::open(), Gpu::open()];
    far.set("hold peers", 1);
    let mut weights = floats(&first, &[1.0]);
    let copy = second.upload(&mut weights).unwrap();
    Kernels::load(&first)
        .unwrap()
        .add(&mut weights, &floats(&first, &[2.0]))
        .unwrap();
    far.set("hold peers", 0);
    assert_eq!([read(&copy), read(&weights)], [[1.0], [3.0]]);
}

#[test]
fn a_slice_that_was_handed_over_waits_for_its_upload_on_any_thread() {
    let gpu = Gpu::new();
    let stream = cudarc::driver::CudaContext::new(gpu.0)
        .unwrap()
        .per_thread_stream();
    let device = Device::from_stream(&stream).unwrap();
    gpu.set("hold uploads", 1);
    let slice = floats(&device, &[4.0]).into_cuda(&stream).unwrap();
    let copy = std::thread::spawn(move || device.readback(&slice))
        .join()
        .unwrap()
        .unwrap();
    gpu.set("hold uploads", 0);
    assert_eq!(*copy.blocking_wait().unwrap(), [4.0]);
    assert_eq!(gpu.get("local copies"), 0);
}

struct Bell(Counter);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

#[test]
fn a_joined_fence_waits_for_every_device_and_wakes_its_latest_waker() {
    let [(_near, first), (far, second)] = [Gpu::open(), Gpu::open()];
    far.hold_compute(&second, true);
    let mut both = first
        .fence()
        .unwrap()
        .join(Fence::record(second.cuda_stream().unwrap()).unwrap());
    first.wait(&both).unwrap();
    let (behind, rings) = (first.fence().unwrap(), Counter::default());
    assert!(poll_once(&mut both).is_pending());
    let waker = Waker::from(Arc::new(Bell(rings.clone())));
    assert!(
        both.poll_unpin(&mut Context::from_waker(&waker))
            .is_pending()
    );
    assert!(!behind.is_done());
    far.hold_compute(&second, false);
    eventually(|| rings.get() > 0);
    behind.blocking_wait().unwrap();
    assert!(both.is_done());
}
