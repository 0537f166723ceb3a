//! WebP, of which libwebp decodes the still images, against the decoder that takes the others.

use std::io::Cursor;

use feedrail::vision::{Decoder, Interpolation, Transform};
use feedrail::{ErrorKind, Rng};

use crate::common::effort::{offsets, rounds};
use crate::kinds::fixture;

fn files() -> Vec<Vec<u8>> {
    let (mut lossless, pixels) = (Vec::new(), crate::tile(45, 37));
    let encoder = image_webp::WebPEncoder::new(&mut lossless);
    (encoder.encode(
        pixels.pixels().as_flattened(),
        45,
        37,
        image_webp::ColorType::Rgb8,
    ))
    .unwrap();
    let lossy = ["lossy.webp", "lossy-alpha.webp", "lossy-frames.webp"].map(fixture);
    lossy.into_iter().chain([lossless]).collect()
}

/// The pixels from `image-webp`, and their number of channels.
fn oracle(file: &[u8]) -> Option<(Vec<u8>, usize)> {
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(file)).ok()?;
    let mut pixels = vec![0; decoder.output_buffer_size()?];
    decoder.read_image(&mut pixels).ok()?;
    Some((pixels, 3 + usize::from(decoder.has_alpha())))
}

fn crops() -> [Transform; 4] {
    [
        Transform::random_resized_crop_with(12, 0.01..=1.0, 0.5..=2.0),
        Transform::random_resized_crop(7).interpolation(Interpolation::Bicubic),
        Transform::padded_random_crop(5, 6),
        Transform::resize_and_center_crop(20, 9),
    ]
    .map(|transform| transform.decoder(Decoder::new().max_pixels(1 << 16)))
}

#[test]
fn both_decoders_give_the_same_pixels() {
    for file in files() {
        let (pixels, channels) = oracle(&file).unwrap();
        let expected = Vec::from_iter(pixels.chunks(channels).map(|pixel| &pixel[..3]));
        let image = Decoder::new().decode(&file).unwrap();
        assert_eq!(expected, image.pixels());
    }
}

#[test]
fn alpha_lets_the_background_through() {
    let file = fixture("lossy-alpha.webp");
    let image = Decoder::new().background([9; 3]).decode(&file).unwrap();
    let (pixels, _) = oracle(&file).unwrap();
    for (found, pixel) in image.pixels().iter().zip(pixels.chunks(4)) {
        let alpha = f32::from(pixel[3]) / 255.0;
        let over = |at: usize| (f32::from(pixel[at]) * alpha + 9.0 * (1.0 - alpha)).round() as u8;
        assert_eq!(*found, [0, 1, 2].map(over));
    }
}

#[test]
fn a_crop_of_a_file_equals_that_of_its_whole_image() {
    let files = files();
    let images = Vec::from_iter(
        files
            .iter()
            .map(|file| Decoder::new().decode(file).unwrap()),
    );
    // Whatever a crop leaves out is then not already in the thread's buffer.
    let black = crate::blank(45, 37);
    for seed in 0..rounds(400) {
        for (file, image) in files.iter().zip(&images) {
            for crop in crops() {
                let rng = || Rng::new(seed);
                crop.apply::<u8>(&black, &mut rng()).unwrap();
                let found = crop.apply::<u8>(file, &mut rng()).unwrap();
                let expected = crop.apply::<u8>(image, &mut rng()).unwrap();
                assert_eq!(found, expected, "seed {seed}, {crop:?}");
            }
        }
    }
}

#[test]
fn a_damaged_file_is_bad_for_every_crop_or_for_none() {
    let (rng, mut verdicts) = (&mut Rng::new(0), [0; 2]);
    for file in files() {
        for at in offsets(0..file.len()) {
            let mut damaged = file.clone();
            damaged[at] = rng.range(0..=255);
            let whole = Decoder::new().max_pixels(1 << 16).decode(&damaged);
            let kind = whole.err().map(|error| error.kind());
            assert!(matches!(kind, None | Some(ErrorKind::BadSample)));
            for crop in crops() {
                let error = crop.apply::<u8>(&damaged, rng).err();
                assert_eq!(error.map(|error| error.kind()), kind, "damage at {at}");
                let error = crop.apply::<u8>(&file[..at], rng).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::BadSample, "cut at {at}");
            }
            verdicts[usize::from(kind.is_none())] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 0), "{verdicts:?}");
}
