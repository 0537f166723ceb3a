//! Images with alpha, over a background and without one.

use std::io::Cursor;

use feedrail::Rng;
use feedrail::vision::{Decoder, Transform};
use image::{DynamicImage, ImageFormat, Rgba, RgbaImage};

use crate::common::assert_mentions;

/// Three black pixels: clear, half covered and covered. Each file stores them in another way.
fn strokes() -> Vec<(String, Vec<u8>)> {
    let stroke = RgbaImage::from_fn(3, 1, |x, _| Rgba([0, 0, 0, [0, 128, 255][x as usize]]));
    let stroke = DynamicImage::from(stroke);
    let encode = |(image, format): (DynamicImage, ImageFormat)| {
        let mut bytes = Cursor::new(Vec::new());
        image.write_to(&mut bytes, format).unwrap();
        (
            format!("{format:?}, {:?}", image.color()),
            bytes.into_inner(),
        )
    };
    let mut files = Vec::from(
        [
            (stroke.clone(), ImageFormat::Bmp),
            (stroke.clone(), ImageFormat::Tiff),
            (stroke.to_rgba16().into(), ImageFormat::Tiff),
        ]
        .map(encode),
    );
    let (grey, deep) = (
        vec![0, 0, 0, 128, 0, 255],
        [0, 0, 0, 0, 0, 0, 128, 128, 0, 0, 255, 255],
    );
    for (colour, depth, row) in [
        (
            png::ColorType::Rgba,
            png::BitDepth::Eight,
            stroke.as_bytes().to_vec(),
        ),
        (png::ColorType::GrayscaleAlpha, png::BitDepth::Eight, grey),
        (
            png::ColorType::GrayscaleAlpha,
            png::BitDepth::Sixteen,
            deep.into(),
        ),
    ] {
        files.push((
            format!("PNG, {colour:?} {depth:?}"),
            crate::png_of(3, colour, depth, &[row]),
        ));
    }
    let mut webp = Vec::new();
    let encoder = image_webp::WebPEncoder::new(&mut webp);
    (encoder.encode(stroke.as_bytes(), 3, 1, image_webp::ColorType::Rgba8)).unwrap();
    files.push(("WebP".into(), webp));
    files
}

#[test]
fn an_image_that_is_only_alpha_is_a_bad_sample_until_it_has_a_background() {
    let (decoder, whole) = (
        Decoder::new().background([255, 100, 0]),
        Transform::resize(1, 3),
    );
    for (name, file) in strokes() {
        let bytes = Decoder::new().decode(&file).unwrap_err();
        let floats = whole.apply::<f32>(&file, &mut Rng::new(0)).unwrap_err();
        for error in [bytes, floats] {
            assert_eq!(error.kind(), feedrail::ErrorKind::BadSample, "{name}");
            assert_mentions(&error, &["alpha", "`background`"]);
        }
        let expected = [[255, 100, 0], [127, 50, 0], [0, 0, 0]];
        assert_eq!(decoder.decode(&file).unwrap().pixels(), expected, "{name}");
        let floats = whole
            .clone()
            .decoder(decoder)
            .apply::<f32>(&file, &mut Rng::new(0));
        let levels = Vec::from_iter(floats.unwrap().iter().map(|value| (value * 255.0).round()));
        assert_eq!(
            levels,
            [255.0, 127.0, 0.0, 100.0, 50.0, 0.0, 0.0, 0.0, 0.0],
            "{name}"
        );
    }
}

#[test]
fn a_grey_tiff_is_laid_over_the_background_too() {
    let file = include_bytes!("fixtures/grey-alpha.tif");
    let image = Decoder::new().background([9, 8, 7]).decode(file).unwrap();
    // Its first column is clear.
    assert_eq!(image.pixels()[image.width()], [9, 8, 7]);
    assert_ne!(image.pixels()[2], [9, 8, 7]);
}

#[test]
fn a_tiff_tag_that_claims_millions_of_values_is_refused_before_room_is_made() {
    let mut file = include_bytes!("fixtures/colour-alpha.tif").to_vec();
    // The entry for the strips' lengths: its tag, its type and its count of one.
    let is_entry = |entry: &[u8]| entry[..2] == [0x17, 1] && entry[3..] == [0, 1, 0, 0, 0];
    let entry = file.windows(8).position(is_entry).unwrap();
    file[entry + 6] = 0x7f;
    assert_mentions(
        &Decoder::new().decode(&file).unwrap_err(),
        &["a tag claims"],
    );
}
