//! Images of one channel, and of 16 bits.

use feedrail::Rng;
use feedrail::vision::{Decoder, Interpolation, Layout, Step, Transform};
use png::{BitDepth, ColorType};

use crate::common::*;
use crate::reference::{assert_matches, distance};
use crate::{pattern, png_of};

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
    let transform = Transform::resize(9, 11).one_channel().keep_16_bits();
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
            let [shallow, deep] = [transform.clone(), transform.keep_16_bits()]
                .map(|each| each.apply::<f32>(&file, &mut Rng::new(seed)).unwrap());
            assert!(
                (1e-3..=2.0).contains(&distance(&shallow, &deep)),
                "seed {seed}"
            );
        }
    }
    assert!(warned(&["keep_16_bits"]));
}

#[test]
fn what_would_lose_the_bits_is_refused() {
    let (transform, rng) = (Transform::resize(2, 2).keep_16_bits(), &mut Rng::new(0));
    assert_mentions(
        &transform.apply::<f32>(&pattern(), rng).unwrap_err(),
        &["keep_16_bits", "ImageCache"],
    );
    let with_step = transform.clone().step(Step::grayscale());
    assert_mentions(
        &with_step.apply::<f32>(&scan(), rng).unwrap_err(),
        &["keep_16_bits", "steps"],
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
