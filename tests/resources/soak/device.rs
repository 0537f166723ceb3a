//! The stages that finish a batch on a device, or hand it to a framework.

use feedrail::prelude::*;
use feedrail::vision::{BatchMix, Erasing, Image, Transform};
use feedrail::{Element, Framework, Resident, ResumablePipeline};

use super::{digest, digest_of_floats};
use crate::common::*;

fn images() -> InMemory<(Image, u32)> {
    InMemory::from_iter((0..50).map(|n| {
        let pixels = Vec::from_iter((0..8 * 8 * 3).map(|at| (at * n) as u8));
        (Image::from_rgb(8, 8, pixels).unwrap(), n % 10)
    }))
}

fn transform() -> Transform {
    let crop = Transform::padded_random_crop(8, 2).random_horizontal_flip();
    crop.normalize_for_clip().random_erasing(Erasing::new(0.5))
}

pub fn deferred_images() -> ResumablePipeline<u64> {
    (images().shuffle().repeat().pipeline())
        .augment_deferred::<f32>(transform())
        .batch(4)
        .collate()
        .to_device(&Device::host())
        .mix_batch(BatchMix::new(10).mixup(0.8).cutmix(1.0))
        .try_map(|(images, labels)| {
            feedrail::ok(digest_of_floats(images.host()?) ^ digest_of_floats(labels.host()?))
        })
        .boxed_resumable()
}

pub fn resident_images() -> ResumablePipeline<u64> {
    let device = Device::host();
    let resident = Resident::new(images(), &device).unwrap();
    (resident.shuffle().repeat().pipeline())
        .augment_resident::<f32>(transform())
        .batch(4)
        .collate()
        .to_device(&device)
        .try_map(|(images, _)| feedrail::ok(digest_of_floats(images.host()?)))
        .boxed_resumable()
}

pub fn deferred_rows() -> ResumablePipeline<u64> {
    (numbers(300).shuffle().repeat().pipeline())
        .map(|n| vec![n as u16; 2 + n as usize % 9])
        .pack(16, 0)
        .fixed_shapes(10)
        .batch(2)
        .drop_last()
        .collate_deferred()
        .to_device(&Device::host())
        .map_on_device(|batch, _| feedrail::ok((batch.tokens.cast::<i64>()?, batch.labels)))
        .fixed_buffers()
        .try_map(|batch| {
            let values = batch.0.host()?.iter().chain(batch.1.host()?.iter());
            feedrail::ok(digest(values.map(|value| value.unsigned_abs())))
        })
        .boxed_resumable()
}

/// A framework whose tensors are vectors.
struct Vectors;

impl Framework for Vectors {
    type Tensor<T: Element> = Vec<T>;

    fn import<T: Element>(&self, tensor: DeviceTensor<T>) -> feedrail::Result<Vec<T>> {
        Ok(tensor.into_host()?.into_vec())
    }

    fn keeps_vectors(&self) -> bool {
        true
    }
}

pub fn handed_over() -> ResumablePipeline<u64> {
    (numbers(300).shuffle().repeat().batches(8))
        .pinned(&Device::host())
        .map_tensors(Vectors)
        .map(digest)
        .boxed_resumable()
}
