//! Each of feedrail's kernels must give what the host's stages give, to the bit, and leave the same
//! checkpoints. `cargo test` runs these on the stand-in and on the host device.

use feedrail::half::{bf16, f16};
use feedrail::prelude::*;
use feedrail::vision::{BatchMix, Channel, Erasing, Image, Layout, Step, Transform};
use feedrail::{BoxError, Document, Element, PackedBatch, Resident, ResumablePipeline, Rng};

use crate::contract::ensure;

type Result<T = ()> = std::result::Result<T, BoxError>;

/// Each takes a scale for its sizes, which is 1 where the kernels are interpreted.
type Clause = fn(&Device, usize) -> Result;

pub const CLAUSES: [(&str, Clause); 6] = [
    ("images are finished and mixed as on the host", deferred),
    ("bytes are normalised as on the host", normalized),
    ("casts give the host's values", casts),
    ("packed rows get the host's labels and positions", packed),
    ("a resident table gives the host's batches", resident_table),
    ("resident images give the host's batches", resident_images),
];

/// The shape and the bytes of each tensor of a batch.
type Bits = Vec<(Vec<usize>, Vec<u8>)>;

fn bits<T: Element>(tensor: &DeviceTensor<T>) -> feedrail::Result<(Vec<usize>, Vec<u8>)> {
    let values = tensor.readback()?.blocking_wait()?;
    Ok((values.shape().into(), bytemuck::cast_slice(&values).into()))
}

fn pairs<A: Element, B: Element>(
    batches: Pipeline<impl Resume<Item = (DeviceTensor<A>, DeviceTensor<B>)>>,
) -> ResumablePipeline<Bits> {
    let read = batches.try_map(|(a, b)| feedrail::ok(vec![bits(&a)?, bits(&b)?]));
    read.boxed_resumable()
}

/// Says where two batches first differ.
fn difference(expected: &Bits, found: &Bits) -> String {
    for (field, ((_, expected), (_, found))) in expected.iter().zip(found).enumerate() {
        let mut wrong = (expected.iter().zip(found).enumerate()).filter(|(_, (a, b))| a != b);
        if let Some((at, (right, first))) = wrong.next() {
            let (count, len) = (1 + wrong.count(), expected.len());
            return format!(
                "in {count} of the {len} bytes of tensor {field}, and byte {at} is {first}, not {right}"
            );
        }
    }
    "in its shapes".into()
}

/// Compares each batch. Before every other one, the run moves from the host to the device.
fn compare(
    case: impl std::fmt::Debug,
    mut on_host: ResumablePipeline<Bits>,
    mut on_device: ResumablePipeline<Bits>,
) -> Result {
    for step in 0.. {
        if step % 2 == 1 {
            on_device.restore(&on_host.checkpoint())?;
        }
        let expected = on_host.blocking_next().transpose()?;
        let found = on_device.blocking_next().transpose()?;
        if found != expected {
            let how = difference(&expected.unwrap_or_default(), &found.unwrap_or_default());
            return Err(format!("batch {step} differs {how}: {case:?}").into());
        }
        let [saved, moved] = [&on_host, &on_device].map(|run| run.checkpoint());
        ensure(
            saved == moved,
            format!("checkpoint {step} differs: {case:?}"),
        )?;
        if expected.is_none() {
            return ensure(step > 1, "too few batches were compared");
        }
    }
    Ok(())
}

pub fn photos(count: u16, [height, width]: [usize; 2]) -> InMemory<(Image, u16)> {
    let mut rng = Rng::new(1);
    InMemory::from_iter((0..count).map(|index| {
        let pixels = Vec::from_iter((0..3 * height * width).map(|_| rng.range(0..=255u8)));
        let image = Image::from_rgb(height, width, pixels).expect("the pixels fill it");
        (image, index % 5)
    }))
}

/// `crop` in both layouts, with one channel and three, and with each way of erasing and of mixing.
fn recipes(crop: Transform, is_float: bool) -> Vec<(Transform, BatchMix)> {
    let (colour, grey) = (
        crop.clone().fill([9, 99, 199]),
        crop.fill([7; 3]).one_channel(),
    );
    let (erasing, mix) = (Erasing::new(0.7), BatchMix::new(5));
    let (colour, grey, noise) = match is_float {
        true => (
            colour.normalize_for_imagenet(),
            grey.normalize([0.1; 3], [0.3; 3]),
            erasing.clone().noise(),
        ),
        false => (colour, grey, erasing.clone()),
    };
    let both = mix.clone().mixup(0.8).cutmix(1.0).probability(0.8);
    vec![
        (colour.clone(), mix.clone().mixup(0.8)),
        (colour.clone().random_erasing(noise.clone()), both.clone()),
        (
            colour.layout(Layout::Hwc).random_erasing(noise),
            mix.cutmix(1.0).layout(Layout::Hwc),
        ),
        (grey.random_erasing(erasing.value(1.7)), both),
    ]
}

fn on_host<T: Channel>(
    photos: &InMemory<(Image, u16)>,
    (transform, mix): (Transform, BatchMix),
) -> ResumablePipeline<Bits> {
    let images = photos.clone().shuffle().pipeline().augment::<T>(transform);
    let mixed = images.batch(3).collate().mix_batch(mix);
    pairs(mixed.to_device(&Device::host()))
}

fn deferred(device: &Device, scale: usize) -> Result {
    fn check<T: Channel>(device: &Device, scale: usize) -> Result {
        let photos = photos(8, [20 * scale, 30 * scale]);
        let crop = Transform::random_resized_crop(1).size(5 * scale, 35 * scale);
        let crop = crop.random_horizontal_flip().step(Step::rand_augment(1, 9));
        for recipe in recipes(crop, size_of::<T>() > 1) {
            let (transform, mix) = recipe.clone();
            let images = (photos.clone().shuffle().pipeline()).augment_deferred::<T>(transform);
            let mixed = images.batch(3).collate().to_device(device).mix_batch(mix);
            compare(&recipe, on_host::<T>(&photos, recipe.clone()), pairs(mixed))?;
        }
        Ok(())
    }
    let checks = [check::<u8>, check::<f32>, check::<f16>, check::<bf16>];
    checks.iter().try_for_each(|check| check(device, scale))
}

fn resident_images(device: &Device, scale: usize) -> Result {
    fn check<T: Channel>(device: &Device, scale: usize) -> Result {
        let photos = photos(8, [6 * scale, 9 * scale]);
        let resident = Resident::new(photos.clone(), device)?;
        let crops = [
            Transform::padded_random_crop(7 * scale, 2),
            // Some of these show nothing but padding.
            Transform::padded_random_crop(2, 5 * scale),
            Transform::center_crop(1).size(9 * scale, 4),
        ];
        let flipped = crops.map(|crop| crop.random_horizontal_flip().random_vertical_flip());
        let is_float = size_of::<T>() > 1;
        for recipe in flipped.into_iter().flat_map(|crop| recipes(crop, is_float)) {
            let (transform, mix) = recipe.clone();
            let images = (resident.clone().shuffle().pipeline()).augment_resident::<T>(transform);
            let mixed = images.batch(3).collate().to_device(device).mix_batch(mix);
            compare(&recipe, on_host::<T>(&photos, recipe.clone()), pairs(mixed))?;
        }
        Ok(())
    }
    check::<u8>(device, scale).and(check::<f32>(device, scale))
}

fn normalized(device: &Device, scale: usize) -> Result {
    let (mean, std, size) = ([0.5, 0.4, 0.3], [0.2, 0.3, 0.1], [3 * scale, 40 * scale]);
    let photos = photos(5, size);
    for layout in [Layout::Chw, Layout::Hwc] {
        let transform = Transform::center_crop(1).size(size[0], size[1]);
        let transform = transform.normalize(mean, std).layout(layout);
        let expected = photos.clone().pipeline().augment::<f16>(transform);
        let expected = expected.batch(2).collate().to_device(&Device::host());
        // `augment` draws numbers, and a checkpoint says so.
        let bytes = photos.clone().pipeline().with_rng().map(|(photo, _)| photo);
        let floats = bytes.batch(2).collate().to_device(device);
        let floats = floats.map_on_device(move |(bytes, labels), _| {
            let floats = bytes.normalize::<f16>(mean, std, Layout::Hwc, layout)?;
            feedrail::ok((floats, labels))
        });
        compare(layout, pairs(expected), pairs(floats))?;
    }
    Ok(())
}

fn casts(device: &Device, scale: usize) -> Result {
    fn check<T: Element, U: Element>(device: &Device, words: &[u64], cast: fn(T) -> U) -> Result {
        // A device may give any NaN for another, and a NaN differs from itself.
        let values = bytemuck::cast_slice::<_, T>(words).iter().copied();
        let values = Vec::from_iter(values.filter(|value| value.eq(value)));
        let expected = Tensor::from(Vec::from_iter(values.iter().copied().map(cast)));
        let found = device.upload(Tensor::from(values))?.cast::<U>()?;
        let is_same = bits(&found)? == bits(&Device::host().upload(expected)?)?;
        ensure(is_same, std::any::type_name::<fn(T) -> U>())
    }
    let mut rng = Rng::new(2);
    let random = (0..150 * scale * scale).map(|_| rng.next_u64() >> (37 * rng.range(0..2)));
    let words = &Vec::from_iter(random.chain([0, u64::MAX, 1 << 63, u64::MAX >> 1]));
    check::<u16, i64>(device, words, Into::into)?;
    check::<u32, u64>(device, words, Into::into)?;
    check::<i16, i32>(device, words, Into::into)?;
    check::<i32, i64>(device, words, Into::into)?;
    check::<u8, u8>(device, words, Into::into)?;
    check::<i8, i16>(device, words, Into::into)?;
    check::<u8, bf16>(device, words, Into::into)?;
    check::<f16, f32>(device, words, Into::into)?;
    check::<bf16, f64>(device, words, Into::into)?;
    check(device, words, f16::from_f32)?;
    check(device, words, bf16::from_f32)?;
    check(device, words, |value: u64| value as f32)?;
    check(device, words, |value: u64| value as f64)?;
    check(device, words, |value: i64| value as f32)?;
    check(device, words, |value: i64| value as f64)?;
    check(device, words, |value: f64| value as f32)
}

fn packed(device: &Device, scale: usize) -> Result {
    type Batch = PackedBatch<DeviceTensor<u16>, DeviceTensor<i64>>;
    fn read(parts: Pipeline<impl Resume<Item = Vec<Batch>>>) -> ResumablePipeline<Bits> {
        let read = |parts: Vec<Batch>| {
            let mut all = Bits::new();
            for part in parts {
                all.extend([bits(&part.tokens)?, bits(&part.cumulative_lengths)?]);
                all.push((vec![part.max_length], Vec::new()));
                for list in [&part.labels, &part.positions, &part.lengths, &part.tags] {
                    all.push(bits(list)?);
                }
                for list in part.values.iter().chain([&part.loss_mask]) {
                    all.push(bits(list)?);
                }
            }
            feedrail::ok(all)
        };
        parts.try_map(read).boxed_resumable()
    }
    let mut rng = Rng::new(3);
    let document = |index: usize| {
        let tokens = Vec::from_iter((0..rng.range(1..60 * scale)).map(|_| rng.range(0..=u16::MAX)));
        let mask = Vec::from_iter(tokens.iter().map(|token| index > 8 || token % 3 > 0));
        let values = Vec::from_iter(tokens.iter().map(|_| rng.f32()));
        // A document may have the padding's tag.
        let document = Document::new(tokens).with_tag(index as i64 % 3 - 1);
        document.with_loss_mask(mask)?.with_values(values)
    };
    let documents: InMemory<_> = (0..24).map(document).collect::<feedrail::Result<_>>()?;
    for (is_whole, room) in [(false, None), (true, None), (true, Some(7))] {
        let rows = || {
            let (documents, len) = (documents.clone().pipeline(), 70 * scale);
            let rows = match is_whole {
                true => documents.pack_whole(len, 0).boxed_resumable(),
                false => (documents.pack(len, 0))
                    .when_too_long(feedrail::TooLong::Split)
                    .boxed_resumable(),
            };
            let rows = match room {
                Some(room) => rows.fixed_shapes(room).boxed_resumable(),
                None => rows,
            };
            rows.batch(3)
        };
        let expected = rows().collate().scatter(&vec![Device::host(); 2]);
        let found = rows().collate_deferred().scatter(&vec![device.clone(); 2]);
        compare((is_whole, room), read(expected), read(found))?;
    }
    Ok(())
}

fn resident_table(device: &Device, scale: usize) -> Result {
    // The rows take 1, 2, 4 and 8 bytes at a time.
    for width in [3, 2 * 33, 4 * 5, 8 * 130 * scale] {
        let mut rng = Rng::new(4);
        let row = |index| {
            (
                Vec::from_iter((0..width).map(|_| rng.range(0..=255u8))),
                index,
            )
        };
        let rows = InMemory::from_iter((0..20 * scale as i64).map(row));
        let expected = rows.clone().shuffle().epochs(2).batches(8 * scale);
        let resident = Resident::new(rows, device)?;
        let found = resident.shuffle().epochs(2).batches(8 * scale);
        let expected = pairs(expected.to_device(&Device::host()));
        compare(width, expected, pairs(found.to_device(device)))?;
    }
    Ok(())
}
