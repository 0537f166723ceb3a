//! The kernels after `to_device`: their results, their fences, what they upload, and their errors.

use feedrail::prelude::*;
use feedrail::vision::{BatchMix, Erasing, Image, Layout, Transform};
use feedrail::{Element, ErrorKind, ResumablePipeline};

use crate::common::*;
use crate::driver::Gpu;
use crate::finishing::CLAUSES;
use crate::kernels::Kernels;

type Mixed = (DeviceTensor<f32>, DeviceTensor<f32>);

pub fn read<T: Element>(tensor: &DeviceTensor<T>) -> Vec<T> {
    tensor.readback().unwrap().blocking_wait().unwrap().to_vec()
}

pub fn photos(count: u8) -> InMemory<(Image, u32)> {
    let photo = |shade| Image::from_rgb(8, 8, vec![shade; 192]).unwrap();
    InMemory::from_iter((0..count).map(|shade| (photo(shade), u32::from(shade) % 10)))
}

pub fn recipe() -> Transform {
    let crop = Transform::padded_random_crop(8, 1).random_horizontal_flip();
    crop.normalize_for_imagenet()
        .random_erasing(Erasing::new(0.5))
}

fn mixed(device: &Device, count: u8, classes: usize) -> ResumablePipeline<Mixed> {
    let images = photos(count).pipeline().augment_deferred::<f32>(recipe());
    let batches = images.batch(4).collate().to_device(device);
    (batches.mix_batch(BatchMix::new(classes).mixup(1.0))).boxed_resumable()
}

#[test]
fn every_kernel_equals_the_host() {
    let (gpu, device) = Gpu::open();
    for (name, clause) in CLAUSES {
        clause(&Device::host(), 1).unwrap_or_else(|cause| panic!("host: {name}: {cause}"));
        clause(&device, 1).unwrap_or_else(|cause| panic!("{name}: {cause}"));
    }
    let entries = include_str!("../../src/kernels/kernels.ptx").split(".entry ");
    for name in entries.skip(1).filter_map(|entry| entry.split('(').next()) {
        assert!(gpu.get(&format!("launches of {name}")) > 0, "{name}");
    }
    assert_eq!([gpu.get("modules"), gpu.get("synchronizing calls")], [1, 0]);
}

#[test]
fn a_quarter_of_the_bytes_are_uploaded() {
    let (gpu, device) = Gpu::open();
    let images = photos(8).pipeline().augment::<f32>(recipe());
    all(images.batch(4).collate().to_device(&device));
    assert_eq!(gpu.get("uploaded bytes"), 8 * (4 * 192 + 4));

    let (gpu, device) = Gpu::open();
    all(mixed(&device, 8, 10));
    assert_eq!(gpu.get("uploaded bytes"), 8 * (192 + 24 + 4));

    let (gpu, device) = Gpu::open();
    let rows = InMemory::new(vec![vec![1u16; 100]; 2])
        .pipeline()
        .pack(100, 0);
    all(rows.batch(2).collate_deferred().to_device(&device));
    assert_eq!(gpu.get("uploaded bytes"), 2 * (2 * 100 + 24) + 4);
}

#[test]
fn batches_are_delivered_while_the_device_stands_still() {
    let (gpu, device) = Gpu::open();
    gpu.set("hold uploads", 1);
    gpu.hold_compute(&device, true);
    let batches = all(mixed(&device, 20, 10));
    assert_eq!(batches.len(), 5);
    let copy = batches[0].1.readback().unwrap();
    gpu.hold_compute(&device, false);
    gpu.let_the_reactor_poll();
    assert!(!copy.is_done());
    gpu.set("hold uploads", 0);
    let shares = copy.blocking_wait().unwrap();
    assert!((shares.row(0)[0] + shares.row(0)[3] - 1.0).abs() < 1e-6);
}

#[test]
fn kernels_run_ahead_of_a_busy_compute_stream() {
    let (gpu, device) = Gpu::open();
    gpu.hold_compute(&device, true);
    for (images, labels) in all(mixed(&device, 12, 10)) {
        let written = images.fence().unwrap().join(labels.fence().unwrap());
        written.blocking_wait().unwrap();
    }
    gpu.hold_compute(&device, false);
}

#[test]
fn finished_and_mixed_batches_can_lie_in_fixed_buffers() {
    let (gpu, device) = Gpu::open();
    let mix = BatchMix::new(10).mixup(1.0).cutmix(1.0).probability(0.6);
    let on_host = photos(60).pipeline().augment::<f32>(recipe());
    let expected = all(on_host.batch(2).collate().mix_batch(mix.clone()));
    let images = photos(60).pipeline().augment_deferred::<f32>(recipe());
    let batches = images.batch(2).collate().to_device(&device);
    let mut batches = batches.mix_batch(mix).fixed_buffers();
    let stream = device.cuda_stream().unwrap();
    let kept = device.zeros::<f32>(&[2 * 192]).unwrap();
    let mut step = feedrail::GraphStep::new(kept, |kept, (images, _): &Mixed| {
        feedrail::ok(stream.memcpy_dtod(&images.cuda(stream)?, &mut kept.cuda_mut(stream)?)?)
    });
    for (images, labels) in expected {
        let batch = batches.blocking_next().unwrap().unwrap();
        assert_eq!(read(&batch.1), *labels);
        step.run(batch).unwrap();
        assert_eq!(read(step.state()), *images);
    }
    // A batch that is not mixed stays in the buffer that it was finished in.
    assert!(gpu.get("graphs") <= 2 * 4 && gpu.get("replays") == 29);
}

#[test]
fn max_bytes_counts_what_a_cast_makes() {
    let (gpu, device) = Gpu::open();
    let bytes = InMemory::new(vec![[1u8; 1000]; 30]).in_order().batches(1);
    let mut widened = (bytes.to_device(&device).depth(64).max_bytes(20_000))
        .map_on_device(|bytes, _| bytes.cast::<i64>());
    for taken in 1..=20 {
        take(&mut widened, 1)[0]
            .fence()
            .unwrap()
            .blocking_wait()
            .unwrap();
        assert!(gpu.get("launches") <= taken + 3);
    }
}

#[test]
fn a_scatter_finishes_each_part_on_its_own_device() {
    let [(_a, first), (_b, second)] = [Gpu::open(), Gpu::open()];
    let on_host = photos(5).pipeline().augment::<f32>(recipe());
    let expected = all(on_host.batch(5).collate()).remove(0).0;
    let images = photos(5).pipeline().augment_deferred::<f32>(recipe());
    let parts = all(images.batch(5).collate().scatter(&[first, second.clone()])).remove(0);
    assert_eq!(parts[1].0.device(), &second);
    assert_eq!([read(&parts[0].0), read(&parts[1].0)].concat(), *expected);
}

#[test]
fn a_users_kernel_runs_on_the_copy_stream_and_the_step_waits_for_no_later_batch() {
    let (gpu, device) = Gpu::open();
    let kernels = Kernels::load(&device).unwrap();
    let values = InMemory::from_iter([1.0f32, 2.0, 3.0]).pipeline();
    let gate = Latch::default();
    let second = gate.clone();
    let mut doubled = (values.map(move |value| {
        if value > 1.0 {
            second.wait();
        }
        value
    }))
    .batch(1)
    .collate()
    .to_device(&device)
    .map_on_device(move |batch, upload| {
        let (kernels, mut sum) = (kernels.on(upload.cuda_stream()?), upload.zeros(&[1])?);
        kernels.add(&mut sum, &batch)?;
        kernels.add(&mut sum, &batch).map(|()| sum)
    });
    gpu.hold_compute(&device, true);
    let first = doubled.blocking_next().unwrap().unwrap();
    // Any fence that is recorded from now on would follow the uploads that are held below.
    let earlier = device.upload(Tensor::from(vec![0u8])).unwrap();
    earlier.fence().unwrap().blocking_wait().unwrap();
    gpu.set("hold uploads", 1);
    gate.open();
    let rest = drain(&mut doubled);
    gpu.hold_compute(&device, false);
    assert_eq!(read(&first), [2.0]);
    gpu.set("hold uploads", 0);
    assert_eq!([read(&rest[0]), read(&rest[1])], [[4.0], [6.0]]);
}

#[test]
fn a_module_or_a_launch_that_fails_is_an_error_that_names_the_device() {
    for (setting, what) in [
        ("module error", "cannot load feedrail's kernels"),
        ("launch error", "cannot launch the kernel \"finish\""),
    ] {
        let (gpu, device) = Gpu::open();
        gpu.set(setting, 218);
        let error = error_of(mixed(&device, 8, 10).skip_errors(10));
        assert_eq!(error.kind(), ErrorKind::Device);
        assert_mentions(&error, &[&device.to_string(), what, "INVALID_PTX"]);
        gpu.set(setting, 0);
        assert_eq!(all(mixed(&device, 8, 10)).len(), 2);
    }
}

#[test]
fn a_label_that_is_no_class_is_an_error_wherever_the_labels_come_from() {
    let (gpu, device) = Gpu::open();
    let error = error_of(mixed(&device, 8, 6));
    assert_mentions(&error, &["the label 6 is not one of the 6 classes"]);

    // The host's copy of the labels is out of date once they have been written to.
    gpu.hold_compute(&device, true);
    let images = photos(4).pipeline().augment_deferred::<f32>(recipe());
    let relabelled = images.batch(4).collate().to_device(&device);
    let relabelled = relabelled.map_on_device(|(images, mut labels), upload| {
        let stream = upload.cuda_stream()?;
        stream.memcpy_htod(&[0u32, 1, 77, 2], &mut labels.cuda_mut(&stream)?)?;
        feedrail::ok((images, labels))
    });
    let error = error_of(relabelled.mix_batch(BatchMix::new(10).cutmix(1.0)));
    assert_mentions(&error, &["the label 77"]);
    gpu.hold_compute(&device, false);
}

#[test]
fn what_a_device_cannot_do_exactly_is_refused() {
    let host = Device::host();
    let tokens = host.upload(Tensor::from(vec![1u32])).unwrap();
    assert_mentions(
        &tokens.cast::<i32>().unwrap_err(),
        &["u32 to i32", "try_map"],
    );
    let floats = host.zeros::<f32>(&[1]).unwrap();
    assert_mentions(&floats.cast::<i64>().unwrap_err(), &["f32 to i64"]);

    let bytes = host.zeros::<u8>(&[2, 8, 8, 3]).unwrap();
    let normalize = |mean, from| bytes.normalize::<f32>([mean; 3], [1.0; 3], from, Layout::Chw);
    assert_mentions(&normalize(0.5, Layout::Chw).unwrap_err(), &["layout Chw"]);
    assert_mentions(&normalize(127.0, Layout::Hwc).unwrap_err(), &["255"]);

    let deep = InMemory::new(vec![(b"P5 1 1 65535\n\x01\x02".to_vec(), 0u8)]);
    let error = error_of(deep.pipeline().augment_deferred::<f32>(recipe()));
    assert_mentions(&error, &["16 bits", "round_to_8_bits"]);

    let plain = Transform::center_crop(8);
    let [a, b] = [recipe(), plain].map(|it| photos(1).pipeline().augment_deferred::<f32>(it));
    let error = error_of(feedrail::chain([a, b]).batch(2).collate());
    assert_mentions(&error, &["differ", "`augment`"]);

    let parts = (numbers(4).in_order().batches(2)).scatter(&[host.clone(), host]);
    let parts = parts.map_on_device(|parts, _| feedrail::ok(parts));
    assert_mentions(&error_of(parts), &["cannot follow a `scatter`"]);
}
