//! Resizes of any shape, against the definition of their filters.

use feedrail::Rng;
use feedrail::vision::{Decoder, Interpolation, Layout, Transform};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

use crate::{image, jpeg, slope};

/// Among these are large shrinks, and sides that stay as they are.
const SHAPES: [[[usize; 2]; 2]; 6] = [
    [[400, 300], [90, 70]],
    [[700, 131], [33, 9]],
    [[70, 50], [70, 81]],
    [[70, 50], [70, 20]],
    [[70, 50], [41, 50]],
    [[70, 50], [70, 50]],
];

/// The weight of each of `from` pixels in the output pixel `at` of `to`.
fn weights(interpolation: Interpolation, from: usize, to: usize, at: usize) -> Vec<f64> {
    let scale = from as f64 / to as f64;
    let weights = Vec::from_iter((0..from).map(|pixel| {
        let x = (pixel as f64 + 0.5 - (at as f64 + 0.5) * scale).abs() / scale.max(1.0);
        match (interpolation, x) {
            (Interpolation::Bilinear, _) => (1.0 - x).max(0.0),
            (_, ..1.0) => 1.5 * x.powi(3) - 2.5 * x * x + 1.0,
            (_, ..2.0) => -0.5 * x.powi(3) + 2.5 * x * x - 4.0 * x + 2.0,
            _ => 0.0,
        }
    }));
    let sum: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / sum).collect()
}

/// Resizes each row to `to` values, and returns the columns.
fn pass(rows: &[Vec<f64>], interpolation: Interpolation, to: usize) -> Vec<Vec<f64>> {
    Vec::from_iter((0..to).map(|at| {
        let weights = weights(interpolation, rows[0].len(), to, at);
        let sum = |row: &Vec<f64>| row.iter().zip(&weights).map(|(a, b)| a * b).sum();
        rows.iter().map(sum).collect()
    }))
}

fn each_case(mut check: impl FnMut([usize; 2], [usize; 2], Interpolation, Transform)) {
    for [from, to] in SHAPES {
        for interpolation in [Interpolation::Bilinear, Interpolation::Bicubic] {
            let transform = Transform::resize(to[1], to[0]).interpolation(interpolation);
            check(from, to, interpolation, transform.layout(Layout::Hwc));
        }
    }
}

#[test]
fn pixels_follow_the_filter() {
    each_case(|from, to, interpolation, transform| {
        // These values leave room for a filter to overshoot.
        let levels = |x: usize, y: usize| [x * y, x / 9 * 70, y / 7 * 50].map(|it| 64 + it % 128);
        let source = image(from[0], from[1], levels);
        let found = transform.apply::<u8>(&source, &mut Rng::new(0)).unwrap();
        for channel in 0..3 {
            let row = |y| Vec::from_iter((0..from[0]).map(|x| levels(x, y)[channel] as f64));
            let columns = pass(&Vec::from_iter((0..from[1]).map(row)), interpolation, to[0]);
            let expected = pass(&columns, interpolation, to[1]).concat();
            for (pixel, expected) in found.chunks(3).zip(expected) {
                let off = (f64::from(pixel[channel]) - expected).abs();
                assert!(off < 1.2, "{from:?} to {to:?}, {interpolation:?}: {off}");
            }
        }
    });
}

#[test]
fn the_planes_of_a_jpeg_resize_as_its_pixels_do() {
    each_case(|[width, height], to, interpolation, transform| {
        let (mut grey, levels) = (
            Vec::new(),
            (0..width * height).map(|at| (at * at / 50) as u8),
        );
        let (levels, encoder) = (Vec::from_iter(levels), Encoder::new(&mut grey, 90));
        (encoder.encode(&levels, width as u16, height as u16, ColorType::Luma)).unwrap();
        let colour = jpeg(&slope(width, height), |encoder| {
            encoder.set_sampling_factor(SamplingFactor::F_2_2);
        });
        for (file, most) in [(grey, 0), (colour, 3)] {
            let decoded = Decoder::new().decode(&file).unwrap();
            let found = transform.apply::<u8>(&file, &mut Rng::new(0)).unwrap();
            let expected = transform.apply::<u8>(&decoded, &mut Rng::new(0)).unwrap();
            let offs = found.iter().zip(&*expected).map(|(a, b)| a.abs_diff(*b));
            let off = offs.max().unwrap();
            assert!(off <= most, "{width} to {to:?}, {interpolation:?}: {off}");
        }
    });
}
