//! The Images case, beside a bare loop on every core over the same decoder and resizer.
//!
//! `FEEDRAIL_PHOTOS` names a folder of JPEGs.

mod support;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use feedrail::Rng;
use feedrail::prelude::*;
use feedrail::vision::{Channel, ImageFolder, Transform};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::{JpegDecoder, ScanlineReadStatus};

const SIDE: usize = 224;
const IMAGE: usize = 3 * SIDE * SIDE;
const BATCH: usize = 64;
const BATCHES: usize = 24;

fn ours<T: Channel>(photos: &ImageFolder, transform: &Transform) -> u64 {
    let photos = photos
        .clone()
        .shuffle()
        .repeat()
        .pipeline()
        .steps_per_epoch(u64::MAX);
    let batches = photos
        .augment::<T>(transform.clone())
        .batch(BATCH)
        .collate()
        .take(BATCHES as u64);
    batches
        .into_iter()
        .map(|batch| batch.unwrap().0.len() as u64)
        .sum()
}

/// It stops decoding at the crop's last row, and reuses every buffer.
fn bare<T: Copy + Default>(
    photos: &ImageFolder,
    mut rng: Rng,
    batches: usize,
    convert: impl Fn(u8, usize) -> T,
) -> u64 {
    let (crop, mut resizer) = (Transform::random_resized_crop(SIDE), Resizer::new());
    let (mut pixels, mut resized) = (
        Vec::new(),
        TypedImage::<U8x3>::new(SIDE as u32, SIDE as u32),
    );
    let mut batch = vec![T::default(); BATCH * IMAGE];
    for _ in 0..batches {
        for out in batch.chunks_mut(IMAGE) {
            let (bytes, _) = photos.load(rng.range(0..photos.len())).unwrap();
            let mut decoder = JpegDecoder::new(ZCursor::new(&*bytes));
            decoder.decode_headers().unwrap();
            let (width, height) = decoder.dimensions().unwrap();
            let [y, x] = crop.region(height, width, &mut rng).unwrap();
            let (stride, len) = (3 * width, 3 * width * y.end as usize);
            pixels.resize(pixels.len().max(len), 0);
            let (mut session, mut done) = (decoder.scanline_output(), 0);
            while let Ok(ScanlineReadStatus::RowsProcessed { rows: rows @ 1.. }) =
                session.read_scanlines(&mut pixels[done..len], stride)
            {
                done += rows * stride;
            }
            assert_eq!(done, len);
            let source =
                TypedImageRef::<U8x3>::from_buffer(width as u32, y.end as u32, &pixels[..len])
                    .unwrap();
            let options =
                ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
            resizer
                .resize_typed(
                    &source,
                    &mut resized,
                    &options.crop(x.start, y.start, x.end - x.start, y.end - y.start),
                )
                .unwrap();
            if rng.chance(0.5) {
                resized
                    .pixels_mut()
                    .chunks_mut(SIDE)
                    .for_each(<[_]>::reverse);
            }
            for (channel, plane) in out.chunks_mut(SIDE * SIDE).enumerate() {
                plane
                    .iter_mut()
                    .zip(resized.pixels())
                    .for_each(|(out, pixel)| *out = convert(pixel.0[channel], channel));
            }
        }
        std::hint::black_box(&batch);
    }
    (batches * batch.len()) as u64
}

fn on_every_core(work: impl Fn(Rng, usize) -> u64 + Sync) -> u64 {
    let (cores, work) = (
        std::thread::available_parallelism()
            .unwrap()
            .get()
            .min(BATCHES),
        &work,
    );
    std::thread::scope(|threads| {
        let spawn = |core| {
            threads.spawn(move || work(Rng::new(core as u64), (core..BATCHES).step_by(cores).len()))
        };
        Vec::from_iter((0..cores).map(spawn))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    })
}

fn main() {
    let Some(folder) = std::env::var_os("FEEDRAIL_PHOTOS") else {
        return println!("# skipped: FEEDRAIL_PHOTOS is not set");
    };
    let (photos, items) = (
        &ImageFolder::unlabelled(folder).unwrap(),
        (BATCH * BATCHES) as u64,
    );
    let plain = Transform::random_resized_crop(SIDE).random_horizontal_flip();
    let bytes = || on_every_core(|rng, batches| bare(photos, rng, batches, |byte, _| byte));
    support::compare("images-u8", items, || ours::<u8>(photos, &plain), bytes);

    let normal = plain.normalize_for_imagenet();
    let normalize = |byte: u8, channel: usize| {
        f32::from(byte) * [0.0171, 0.0175, 0.0174][channel] - [2.118, 2.036, 1.804][channel]
    };
    let floats = || on_every_core(|rng, batches| bare(photos, rng, batches, normalize));
    support::compare("images-f32", items, || ours::<f32>(photos, &normal), floats);
}
