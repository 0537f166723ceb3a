//! The crop decoder against zune-jpeg, on each instruction set, with and without an index.

#[path = "../../../../tests/common/corpus.rs"]
mod corpus;
#[path = "../../../../tests/common/effort.rs"]
#[allow(dead_code, reason = "only the rounds are needed")]
mod effort;
mod progressive;
mod writer;

use std::ops::Range;

use corpus::{corpus, files_in, needs};
use effort::rounds;
use progressive::random_progressive_jpeg;
use writer::{jpeg_with_a_false_code, random_jpeg};

use super::*;
use crate::rng::Rng;
use crate::vision::decode::Body;
use crate::vision::render::Renderer;
use crate::vision::{Decoder, ImageSource, Interpolation, Transform};

/// Every other file is progressive.
fn random_file(seed: u64, rng: &mut Rng, longest: usize) -> Vec<u8> {
    match seed % 2 {
        0 => random_jpeg(rng, longest),
        _ => random_progressive_jpeg(rng, longest),
    }
}

fn decoders() -> Vec<CropDecoder> {
    Isa::all().map(CropDecoder::new).collect()
}

fn random_crop(size: [usize; 2], rng: &mut Rng) -> [Range<usize>; 2] {
    size.map(|side| {
        let start = rng.range(0..side);
        start..rng.range(start + 1..=side)
    })
}

/// The file's planes from zune-jpeg, or `None` if the crop decoder does not take its kind.
fn oracle(file: &[u8]) -> Option<(Frame<'_>, [Plane; 3])> {
    let (header, Body::Jpeg(jpeg)) = Decoder::new().open(file).ok()? else {
        return None;
    };
    jpeg.crop_frame()?;
    let (frame, mut planes) = (Frame::parse(file)?, <[Plane; 3]>::default());
    if frame.components.len() == 3 {
        jpeg.decode_planes(&mut planes).unwrap();
    } else {
        let mut rgb = Vec::new();
        let size = Body::Jpeg(jpeg).decode(header, &mut rgb, 1).unwrap();
        planes[0] = Plane {
            values: rgb.into_iter().step_by(3).collect(),
            stride: size[0],
            origin: [0; 2],
            size,
            density: [1.0; 2],
        };
    }
    Some((frame, planes))
}

/// Compares the whole image and some crops, and returns whether the crop decoder takes the file.
fn equals_oracle(decoders: &mut [CropDecoder], file: &[u8], rng: &mut Rng, case: &str) -> bool {
    let Some((frame, expected)) = oracle(file) else {
        return false;
    };
    let (index, mut planes) = (JpegIndex::new(u64::MAX), Default::default());
    if decoders[0]
        .decode(&frame, &[0..1, 0..1], 1, None, &mut planes)
        .is_none()
    {
        return false;
    }
    for decoder in decoders {
        let whole = frame.size.map(|side| 0..side);
        let [a, b] = [(); 2].map(|()| random_crop(frame.size, rng));
        for (crop, index) in [(whole, Some(&index)), (a, None), (b, Some(&index))] {
            let found = decoder.decode(&frame, &crop, 1, index, &mut planes);
            for (found, expected) in found.expect(case).iter().zip(&expected) {
                assert_eq!(
                    (found.size, found.density),
                    (expected.size, expected.density)
                );
                let [columns, rows] = [0, 1].map(|axis| {
                    let at = |pixel: usize| pixel as f64 * found.density[axis];
                    at(crop[axis].start) as usize..at(crop[axis].end).ceil() as usize
                });
                for y in rows {
                    let [found, expected] = [found, expected]
                        .map(|plane| &plane.part(&columns, &(y..y + 1)).bytes[..columns.len()]);
                    assert_eq!(found, expected, "{case}, {:?}, {crop:?}", decoder.isa);
                }
            }
        }
    }
    true
}

#[test]
fn random_files_give_the_planes_of_zune_jpeg() {
    let mut decoders = decoders();
    for seed in 0..rounds(240) {
        let rng = &mut Rng::new(seed);
        let file = random_file(seed, rng, if seed % 40 < 2 { 300 } else { 70 });
        assert!(
            equals_oracle(&mut decoders, &file, rng, &format!("seed {seed}")),
            "seed {seed}"
        );
    }
}

#[test]
fn a_stream_that_reads_past_the_scan_spoils_no_other() {
    let (file, rng) = (jpeg_with_a_false_code(), &mut Rng::new(0));
    assert!(equals_oracle(&mut decoders(), &file, rng, "a false code"));
}

#[test]
fn a_progressive_file_that_lacks_a_scan_is_left_to_the_general_decoder() {
    let (mut decoder, mut planes) = (CropDecoder::new(Isa::best()), Default::default());
    let mut takes = |file: &[u8]| {
        let decode = |frame| {
            decoder
                .decode(&frame, &[0..1, 0..1], 1, None, &mut planes)
                .is_some()
        };
        Frame::parse(file).is_some_and(decode)
    };
    for seed in 0..rounds(40) {
        let file = random_progressive_jpeg(&mut Rng::new(seed), 40);
        assert!(takes(&file));
        // The writer starts each scan with its interval.
        let starts = Vec::from_iter(memchr::memmem::find_iter(&file, b"\xff\xdd\0\x04"));
        for (&start, &end) in starts
            .iter()
            .zip(starts[1..].iter().chain([&(file.len() - 2)]))
        {
            assert!(
                !takes(&[&file[..start], &file[end..]].concat()),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn the_general_decoder_takes_any_codes_that_the_crop_decoder_does() {
    let mut taken = 0;
    for seed in 0..rounds(2000) {
        let rng = &mut Rng::new(seed);
        let mut file = random_jpeg(rng, 16);
        let codes = memchr::memmem::find(&file, &[0xff, 0xc4]).unwrap();
        file[codes + rng.range(4..100usize)] = rng.range(0..32);
        if Frame::parse(&file).is_some() {
            let bytes = zune_jpeg::zune_core::bytestream::ZCursor::new(&file);
            let headers = zune_jpeg::JpegDecoder::new(bytes).decode_headers();
            assert!(headers.is_ok(), "seed {seed}: {headers:?}");
            taken += 1;
        }
    }
    assert!(taken > rounds(200), "{taken}");
}

/// Returns how many of the JPEGs in these folders the crop decoder takes.
fn count_equal(folders: &[std::path::PathBuf]) -> usize {
    let (mut decoders, rng) = (decoders(), &mut Rng::new(0));
    let paths = folders.iter().flat_map(|folder| files_in(folder, "jpg"));
    let is_taken = |path: &std::path::PathBuf| {
        let file = std::fs::read(path).unwrap();
        equals_oracle(&mut decoders, &file, rng, &path.to_string_lossy())
    };
    paths.filter(is_taken).count()
}

#[test]
#[ignore = "needs FEEDRAIL_CORPUS, a folder of public test files"]
fn the_public_files_give_the_planes_of_zune_jpeg() {
    let root = corpus();
    let taken = count_equal(&["images", "jpeg", "jpeg/mozilla"].map(|name| root.join(name)));
    assert!(taken >= 15, "{taken}");
}

#[test]
#[ignore = "needs FEEDRAIL_PHOTOS, a folder of JPEGs"]
fn real_photos_give_the_planes_of_zune_jpeg() {
    let folder = needs("FEEDRAIL_PHOTOS");
    assert!(count_equal(&[folder.into()]) > 0);
}

/// The pixels of a random crop, or `None` for a bad sample. A caught panic fails the test.
fn render(
    renderer: &mut Renderer,
    transform: &Transform,
    file: &[u8],
    seed: u64,
) -> Option<Vec<u8>> {
    let mut out = vec![0; transform.shape().iter().product()];
    let (views, rng) = (std::slice::from_ref(transform), &mut Rng::new(seed));
    match Transform::apply_views(views, renderer, file.content(), rng, [&mut out[..]]) {
        Ok(()) => Some(out),
        Err(error) => {
            assert!(!error.to_string().contains("panic"), "seed {seed}: {error}");
            None
        }
    }
}

/// Some of these decode at a reduced size, and the last is mostly all padding.
fn transforms() -> [Transform; 7] {
    [
        Transform::random_resized_crop(70),
        Transform::random_resized_crop(9),
        Transform::resize(3, 2),
        Transform::resize_and_center_crop(200, 20).interpolation(Interpolation::Bicubic),
        Transform::resize_and_center_crop(15, 3).interpolation(Interpolation::Bicubic),
        Transform::center_crop(5),
        Transform::padded_random_crop(4, 100),
    ]
    .map(|transform| transform.decoder(Decoder::new().max_pixels(1 << 16)))
}

#[test]
fn a_crop_has_the_pixels_that_the_general_decoder_gives() {
    let mut renderer = Renderer::new(Isa::best());
    for seed in 0..rounds(120) {
        let file = random_file(seed, &mut Rng::new(seed), 120);
        // A byte of padding before a marker is valid, and the crop decoder does not take it.
        let padded = [&file[..2], &[0xff], &file[2..]].concat();
        assert!(Frame::parse(&padded).is_none());
        for transform in transforms() {
            let [ours, general] =
                [&file, &padded].map(|file| render(&mut renderer, &transform, file, seed).unwrap());
            let most = ours.iter().zip(general).map(|(a, b)| a.abs_diff(b)).max();
            assert!(most <= Some(1), "seed {seed}, {transform:?}: {most:?}");
        }
    }
}

#[test]
fn a_damaged_file_has_one_verdict_and_the_same_pixels_every_way() {
    let (mut renderers, mut verdicts) = (Vec::from_iter(Isa::all().map(Renderer::new)), [0; 2]);
    for seed in 0..rounds(600) {
        let rng = &mut Rng::new(seed);
        let mut file = random_file(seed, rng, 48);
        for _ in 0..rng.range(1..3) {
            // Half of the damage is in the frame's header, or near it.
            let end = if rng.chance(0.5) { 120 } else { file.len() };
            let at = rng.range(2..end);
            match rng.range(0..6) {
                0 => drop(file.remove(at)),
                1 => file.insert(at, 0xff),
                2 => file[at] = rng.range(0..=255),
                _ => file[at] ^= 1 << rng.range(0..8),
            }
        }
        let index = JpegIndex::new(u64::MAX);
        let is_good = transforms().map(|transform| {
            let plain = render(&mut renderers[0], &transform, &file, seed);
            let indexed = transform.jpeg_index(index.clone());
            let renderer = rng.range(0..renderers.len());
            assert!(
                plain == render(&mut renderers[renderer], &indexed, &file, seed),
                "seed {seed}"
            );
            plain.is_some()
        });
        assert_eq!(is_good, [is_good[0]; 7], "seed {seed}");
        verdicts[usize::from(is_good[0])] += 1;
    }
    assert!(
        verdicts.iter().all(|&count| count > rounds(60)),
        "{verdicts:?}"
    );
}

#[test]
fn false_marks_are_followed_but_do_no_harm() {
    let (mut renderer, transform) = (Renderer::new(Isa::best()), Transform::center_crop(16));
    let mut spoilt = 0;
    for seed in 0..40 {
        let rng = &mut Rng::new(seed);
        let (file, index) = (random_jpeg(rng, 100), JpegIndex::new(u64::MAX));
        let spacing = Spacing::of(&Frame::parse(&file).unwrap(), ENTRY_OVERHEAD);
        let len = spacing.map_or(0, |spacing| spacing.bytes);
        let byte = |_| [0, 0xff, rng.range(0..=255)][rng.range(0..3usize)];
        index.insert(Key::of(&file), Vec::from_iter((0..len).map(byte)));
        let before = render(&mut renderer, &transform, &file, 0);
        let misled = render(
            &mut renderer,
            &transform.clone().jpeg_index(index),
            &file,
            0,
        );
        assert!(misled.is_some() && before == render(&mut renderer, &transform, &file, 0));
        spoilt += usize::from(misled != before);
    }
    assert!(spoilt > 5, "{spoilt}");
}
