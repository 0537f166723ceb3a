//! Images of one channel, and of 16 bits.

use feedrail::vision::{Decoder, Interpolation, Layout, Step, Transform};
use feedrail::{ErrorKind, Rng};
use png::{BitDepth, ColorType};

use crate::common::*;
use crate::png_of;
use crate::reference::{assert_matches, distance};

/// A scan that uses 12 of its 16 bits.
fn scan() -> Vec<u8> {
    let row = |y: usize| {
        Vec::from_iter((0..62).flat_map(|x| (((x * 67 + y * y * 31) % 4096) as u16).to_be_bytes()))
    };
    png_of(
        62,
        ColorType::Grayscale,
        BitDepth::Sixteen,
        &Vec::from_iter((0..47).map(row)),
    )
}

#[test]
fn a_scan_keeps_its_levels_through_each_filter() {
    let filters = [
        Interpolation::Bilinear,
        Interpolation::Bicubic,
        Interpolation::Nearest,
    ];
    let transform = Transform::resize(9, 11).one_channel();
    let found = filters.map(|filter| {
        transform
            .clone()
            .interpolation(filter)
            .apply::<f32>(&scan(), &mut Rng::new(0))
            .unwrap()
    });
    assert_eq!(found[0].shape(), [1, 9, 11]);
    assert_matches("scan", 0.1 / 65535.0, found);
}

#[test]
fn each_format_of_16_bits_keeps_them_and_agrees_with_its_8_bits() {
    let names = [
        "colour-16.tif",
        "grey-16.tif",
        "grey-16.pgm",
        "grey-alpha-16.tif",
    ];
    let read = |name| {
        std::fs::read(format!(
            "{}/tests/vision/fixtures/{name}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    let colour = png_of(
        2,
        ColorType::Rgba,
        BitDepth::Sixteen,
        &[Vec::from_iter((0..16).map(|at| at * 15))],
    );
    for file in names.map(read).into_iter().chain([scan(), colour]) {
        for seed in 0..4 {
            let transform = Transform::letterbox(19, 30)
                .fill([9; 3])
                .random_horizontal_flip()
                .random_vertical_flip();
            let transform = match seed {
                0 => transform.layout(Layout::Hwc),
                1 => transform.one_channel(),
                _ => transform,
            };
            let transform = transform.normalize([0.5; 3], [1.0 / 255.0; 3]);
            let [shallow, deep] = [
                transform.clone().decoder(Decoder::new().round_to_8_bits()),
                transform,
            ]
            .map(|each| each.apply::<f32>(&file, &mut Rng::new(seed)).unwrap());
            assert!(
                (1e-3..=2.0).contains(&distance(&shallow, &deep)),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn floats_have_all_the_levels_of_12_bits() {
    let row = Vec::from_iter((0..4096u16).flat_map(u16::to_be_bytes));
    let file = png_of(4096, ColorType::Grayscale, BitDepth::Sixteen, &[row]);
    let found = Transform::resize(1, 4096).apply::<f32>(&file, &mut Rng::new(0));
    let found = found.unwrap();
    let levels = found[..4096]
        .iter()
        .map(|value| (value * 65535.0).round() as u16);
    assert!(levels.eq(0..4096));
}

#[test]
fn what_would_lose_the_bits_is_refused() {
    let (transform, rng) = (Transform::resize(2, 2), &mut Rng::new(0));
    let (decoded, rounding) = (
        Decoder::new().decode(&scan()).unwrap(),
        Decoder::new().round_to_8_bits(),
    );
    let with_step = transform.clone().step(Step::grayscale());
    for (error, cause) in [
        (
            transform.apply::<f32>(&decoded, rng).unwrap_err(),
            "ImageCache",
        ),
        (with_step.apply::<f32>(&scan(), rng).unwrap_err(), "steps"),
    ] {
        assert_eq!(error.kind(), ErrorKind::BadSample);
        assert_mentions(&error, &[cause, "round_to_8_bits"]);
    }
    assert!(with_step.apply::<u8>(&scan(), rng).is_ok());
    assert!(
        with_step
            .apply::<f32>(&rounding.decode(&scan()).unwrap(), rng)
            .is_ok()
    );
    assert!(
        with_step
            .decoder(rounding)
            .apply::<f32>(&scan(), rng)
            .is_ok()
    );
    let (small, cut) = (
        transform.clone().decoder(Decoder::new().max_pixels(9)),
        &scan()[..200],
    );
    assert_mentions(
        &small.apply::<f32>(&scan(), rng).unwrap_err(),
        &["max_pixels"],
    );
    assert_mentions(
        &transform.apply::<f32>(cut, rng).unwrap_err(),
        &["cut short"],
    );
}

#[test]
fn one_channel_leaves_grey_as_it_is() {
    let levels = Vec::from_iter(0..=255);
    let file = png_of(
        256,
        ColorType::Grayscale,
        BitDepth::Eight,
        std::slice::from_ref(&levels),
    );
    let transform = Transform::resize(1, 256).one_channel().layout(Layout::Hwc);
    let found = transform.apply::<u8>(&file, &mut Rng::new(0)).unwrap();
    assert_eq!((found.shape(), &*found), (&[1, 256, 1][..], &*levels));
}
