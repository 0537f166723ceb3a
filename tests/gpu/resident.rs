//! A data set that lives on the device.

use feedrail::prelude::*;
use feedrail::vision::{BatchMix, Image, Step, Transform};
use feedrail::{ErrorKind, Resident};

use crate::common::*;
use crate::driver::Gpu;
use crate::finishing_stages::{photos, read, recipe};

feedrail::sample! {
    #[derive(Clone)]
    struct Example {
        features: [f32; 3],
        is_real: bool,
        id: u64,
    }
}

#[test]
fn a_step_copies_only_indices_and_draws() {
    let (gpu, device) = Gpu::open();
    let resident = Resident::new(photos(12), &device).unwrap();
    let mut before = gpu.get("uploaded bytes");
    assert_eq!(before, 12 * (192 + 4));
    let mut since =
        || gpu.get("uploaded bytes") - std::mem::replace(&mut before, gpu.get("uploaded bytes"));
    all(resident.clone().shuffle().batches(4).to_device(&device));
    assert_eq!(since(), 12 * 4);
    for (transform, bytes) in [(Transform::padded_random_crop(8, 2), 16), (recipe(), 40)] {
        let images = (resident.clone().shuffle().pipeline()).augment_resident::<f32>(transform);
        let batches = images.batch(4).collate().to_device(&device);
        all(batches.mix_batch(BatchMix::new(10).mixup(1.0)));
        assert_eq!(since(), 12 * bytes);
    }
    assert_eq!(
        [gpu.get("downloads"), gpu.get("synchronizing calls")],
        [0, 0]
    );
}

#[test]
fn structs_splits_ranks_and_names_work_as_with_the_data_set_itself() {
    let (_gpu, device) = Gpu::open();
    // There are more than one chunk holds.
    let examples = InMemory::from_iter((0..40_000).map(|id| Example {
        features: [id as f32, 0.5, -1.0],
        is_real: id % 3 == 0,
        id,
    }));
    let names = InMemory::from_iter((0..40_000).map(|id| format!("row {id}")));
    let rank = Rank::new(1, 2).unwrap();
    let (held_out, _) = examples.clone().split(0.001, 7).unwrap();
    let expected = all(held_out.shuffle().shard(rank).batches(20)).remove(0);

    let resident = Resident::new(examples, &device).unwrap();
    let (held_out, _) = resident.zip(names).unwrap().split(0.001, 7).unwrap();
    let batches = held_out.shuffle().shard(rank).batches(20);
    let (found, names) = all(batches.to_device(&device)).remove(0);
    assert_eq!(read(&found.id), *expected.id);
    assert_eq!(read(&found.features), *expected.features);
    assert_eq!(read(&found.is_real), *expected.is_real);
    assert_eq!(names[7], format!("row {}", expected.id[7]));
}

#[test]
fn images_keep_their_names_and_the_marks_of_a_padded_share() {
    let (_gpu, device) = Gpu::open();
    let (rank, names) = (Rank::new(1, 2).unwrap(), || {
        ["a", "b", "c"].map(String::from)
    });
    let on_host = photos(3).in_order().shard_padded(rank).pipeline();
    let on_host = on_host.map(|(photo, _)| photo).augment::<f32>(recipe());
    let expected = all(on_host.batch(2).collate()).remove(0).0;

    let resident = Resident::new(photos(3), &device).unwrap();
    let named = resident.zip(InMemory::from_iter(names())).unwrap();
    let images = (named.in_order().shard_padded(rank).pipeline()).augment_resident::<f32>(recipe());
    let batch = all(images.batch(2).collate().to_device(&device)).remove(0);
    let (((images, labels), names), is_pad) = batch;
    assert_eq!(read(&images), *expected);
    assert_eq!((read(&labels)[0], &*names[0]), (1, "b"));
    assert_eq!(read(&is_pad), [0, 1]);
}

#[test]
fn data_that_does_not_fit_is_refused_from_its_first_sample() {
    let (gpu, device) = Gpu::open();
    gpu.set("capacity", 1 << 20);
    for (device, len) in [(device, 1000), (Device::host(), 1 << 32)] {
        let loads = Counter::default();
        let count = loads.tap();
        let rows = feedrail::from_fn(len, move |_| feedrail::ok(count((7u8, vec![0f32; 1000]))));
        let error = Resident::new(rows, &device).unwrap_err();
        assert_eq!((error.kind(), loads.get()), (ErrorKind::Device, 1));
        let size = format!("{len} samples take {} bytes", len * 4001);
        assert_mentions(&error, &[&format!("does not fit on {device}"), &size]);
    }
    eventually(|| gpu.get("device bytes") == 0);
}

#[test]
fn its_memory_is_freed_with_its_last_user() {
    let (gpu, device) = Gpu::open();
    let resident = Resident::new(photos(200), &device).unwrap();
    gpu.set("hold launches", 1);
    let (images, _) = all(resident.in_order().batches(200).to_device(&device)).remove(0);
    gpu.let_the_reactor_poll();
    gpu.set("hold launches", 0);
    assert_eq!(read(&images)[199 * 192], 199);
    drop(images);
    eventually(|| gpu.get("device bytes") == 0);
}

#[test]
fn what_is_no_table_or_lies_elsewhere_is_refused() {
    let (host, (_gpu, device)) = (Device::host(), Gpu::open());
    let named = InMemory::new(vec![(1u8, "one".to_owned())]);
    assert_mentions(&Resident::new(named, &host).unwrap_err(), &["`zip`"]);
    let uneven = InMemory::new(vec![vec![1u8], vec![2], vec![3, 4]]);
    assert_mentions(
        &Resident::new(uneven, &host).unwrap_err(),
        &["sample 2", "shape"],
    );
    let padded = InMemory::from_iter((1..3).map(|len| feedrail::Padded::new(vec![1u8; len], 0)));
    assert_mentions(&Resident::new(padded, &host).unwrap_err(), &["one shape"]);
    assert_mentions(&Resident::new(numbers(0), &host).unwrap_err(), &["not 0"]);
    let sizes = [1, 2].map(|side| Image::from_rgb(side, 1, vec![0; 3 * side]).unwrap());
    let error = Resident::new(InMemory::from_iter(sizes), &host).unwrap_err();
    assert_mentions(&error, &["sample 1", "[2, 1, 3]"]);

    let [a, b] = [(); 2].map(|()| Resident::new(photos(2), &host).unwrap());
    let error = error_of(a.clone().in_order().batches(2).to_device(&device));
    assert_mentions(&error, &["resident on host", &device.to_string()]);
    let error = error_of(a.clone().concat(b).pipeline().batch(4).collate());
    assert_mentions(&error, &["one resident data set"]);
    for transform in [Transform::resize(4, 4), recipe().step(Step::grayscale())] {
        let error = error_of(a.clone().pipeline().augment_resident::<f32>(transform));
        assert_mentions(&error, &["neither resizes nor takes steps"]);
    }
}
