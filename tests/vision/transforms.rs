//! Against figures that `reference.py` computed with torchvision.

use std::collections::HashSet;

use feedrail::Rng;
use feedrail::half::{bf16, f16};
use feedrail::vision::{Layout, Transform};

use crate::common::*;
use crate::{image, pattern};

fn reference(name: &str) -> Vec<f64> {
    let figures: serde_json::Value = serde_json::from_str(include_str!("reference.json")).unwrap();
    serde_json::from_value(figures[name].clone()).unwrap()
}

#[track_caller]
fn assert_close(found: impl IntoIterator<Item: Into<f64>>, name: &str, tolerance: f64) {
    let (found, expected) = (
        Vec::from_iter(found.into_iter().map(Into::into)),
        reference(name),
    );
    let is_close = found
        .iter()
        .zip(&expected)
        .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(
        is_close && found.len() == expected.len(),
        "{name}: {found:?}\n{expected:?}"
    );
}

#[test]
fn pixels_match_torchvisions() {
    let rng = &mut Rng::new(0);
    for (name, transform, tolerance) in [
        ("shrink", Transform::resize(5, 7), 1.0),
        ("stretch", Transform::resize(2, 70), 1.0),
        ("center", Transform::center_crop(6), 0.0),
        ("validate", Transform::resize_and_center_crop(9, 6), 1.0),
        ("padded", Transform::resize_and_center_crop(4, 7), 1.0),
    ] {
        assert_close(
            transform.apply::<u8>(&pattern(), rng).unwrap().into_vec(),
            name,
            tolerance,
        );
    }
    let normal = Transform::resize(3, 3).normalize_for_imagenet();
    assert_close(
        normal.apply::<f32>(&pattern(), rng).unwrap().into_vec(),
        "normal",
        0.02,
    );
    assert_close(
        normal.apply::<f16>(&pattern(), rng).unwrap().into_vec(),
        "normal",
        0.02,
    );
    assert_close(
        normal.apply::<bf16>(&pattern(), rng).unwrap().into_vec(),
        "normal",
        0.03,
    );
    let hwc = normal
        .layout(Layout::Hwc)
        .apply::<f32>(&pattern(), rng)
        .unwrap();
    assert_close((0..27).map(|at| hwc[at % 9 * 3 + at / 9]), "normal", 0.02);
}

#[test]
fn random_crops_have_torchvisions_distribution() {
    let (transform, rng) = (Transform::random_resized_crop(224), &mut Rng::new(0));
    for height in [375, 40] {
        let draw = |_| {
            transform
                .region(height, 500, rng)
                .map(|[y, x]| [y.start, x.start, y.end - y.start, x.end - x.start])
                .unwrap()
        };
        let boxes = Vec::from_iter((0..50_000).map(draw));
        let moment = |part: usize, power| {
            boxes
                .iter()
                .map(|sides| sides[part].powi(power))
                .sum::<f64>()
                / 50_000.0
        };
        let (means, deviations) = (
            (0..4).map(|part| moment(part, 1)),
            (0..4).map(|part| (moment(part, 2) - moment(part, 1).powi(2)).sqrt()),
        );
        assert_close(means.chain(deviations), &format!("boxes {height}"), 1.5);
    }
}

#[test]
fn a_padded_crop_takes_every_offset_and_half_are_flipped() {
    let (dot, rng) = (
        image(5, 5, |x, y| {
            [
                [0, 255, 9][if y == 2 { x.saturating_sub(1) % 3 } else { 0 }],
                1,
                1,
            ]
        }),
        &mut Rng::new(0),
    );
    let transform = Transform::padded_random_crop(5, 1).random_horizontal_flip();
    let (mut places, mut flips) = (HashSet::new(), 0usize);
    for _ in 0..2000 {
        let pixels = transform.apply::<u8>(&dot, rng).unwrap();
        let at = pixels.iter().position(|&red| red == 255).unwrap();
        places.insert(at);
        flips += usize::from(pixels[at - 1] == 9);
        let inside = [at % 5, at / 5].map(|axis| 5 - axis.abs_diff(2));
        assert_eq!(
            pixels.row(1).iter().filter(|&&green| green == 1).count(),
            inside[0] * inside[1]
        );
    }
    assert!(
        places.len() == 9 && flips.abs_diff(1000) < 80,
        "{places:?} {flips}"
    );
    (0..50).for_each(|_| {
        assert_eq!(
            Transform::padded_random_crop(2, 9)
                .apply::<u8>(&dot, rng)
                .unwrap()
                .len(),
            12
        )
    });
}

#[test]
fn wrong_settings_are_named() {
    let error = |transform: Transform| {
        transform
            .apply::<u8>(&pattern(), &mut Rng::new(0))
            .unwrap_err()
    };
    assert_mentions(&error(Transform::resize(0, 1)), &["sides"]);
    assert_mentions(
        &error(Transform::center_crop(1).normalize_for_imagenet()),
        &["u8"],
    );
    assert_mentions(
        &error(Transform::random_resized_crop_with(1, 1.0..=0.5, 1.0..=1.0)),
        &["scale"],
    );
    let in_percent = Transform::random_resized_crop_with(1, 8.0..=100.0, 1.0..=1.0);
    assert_mentions(&error(in_percent), &["scale", "percentage"]);
    for (mean, std) in [(123.675, 0.229), (0.485, 58.395)] {
        let in_bytes = Transform::center_crop(1).normalize([mean; 3], [std; 3]);
        let error = in_bytes.apply::<f32>(&pattern(), &mut Rng::new(0));
        assert_mentions(&error.unwrap_err(), &["normalize", "255"]);
    }
}

#[test]
fn an_unscaled_crop_is_padded_and_flipped_exactly_at_any_width() {
    for (side, seed) in (1..70).zip(0..) {
        let source = image(side, side + 1, |x, y| [x + 1, y + 1, (x * y) % 256]);
        let plain = Transform::padded_random_crop(side, 3).fill([0, 7, 9]);
        let geometry = plain.geometry(&source, &mut Rng::new(seed)).unwrap();
        let [rows, columns] = plain.region(side + 1, side, &mut Rng::new(seed)).unwrap();
        let apply = |transform: Transform| transform.apply::<u8>(&source, &mut Rng::new(seed));
        let unflipped = apply(plain.clone().layout(Layout::Hwc)).unwrap();
        let pixels = unflipped.as_chunks::<3>().0;

        // A mask of the pixels' numbers shows where each came from.
        let numbers = Vec::from_iter(0..source.pixels().len() as i32);
        let numbers = feedrail::Tensor::from_vec(numbers, &[side + 1, side]).unwrap();
        let origins = geometry.mask(&numbers, -1).unwrap();
        let pixel_at = |&at: &i32| usize::try_from(at).map_or([0, 7, 9], |at| source.pixels()[at]);
        assert_eq!(pixels, Vec::from_iter(origins.iter().map(pixel_at)));
        let area = (rows.end - rows.start) * (columns.end - columns.start);
        assert_eq!(
            pixels.iter().filter(|pixel| pixel[0] > 0).count(),
            area as usize
        );

        let flipping = plain.random_horizontal_flip().random_vertical_flip();
        let planar = |[across, down]: [bool; 2]| {
            let flip = |at: usize, flips: bool| if flips { side - 1 - at } else { at };
            Vec::from_iter((0..3 * side * side).map(|at| {
                let (x, y) = (flip(at % side, across), flip(at / side % side, down));
                pixels[y * side + x][at / (side * side)]
            }))
        };
        let ways = [[false, false], [false, true], [true, false], [true, true]].map(planar);
        let bytes = apply(flipping.clone()).unwrap();
        assert!(ways.contains(&bytes.to_vec()), "side {side}");
        let floats = (flipping.layout(Layout::Hwc)).apply::<f32>(&source, &mut Rng::new(seed));
        for (at, float) in floats.unwrap().iter().enumerate() {
            assert_eq!(
                (float * 255.0).round() as u8,
                bytes[at % 3 * side * side + at / 3]
            );
        }
    }
}
