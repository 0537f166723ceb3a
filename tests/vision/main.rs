//! Decoding, transforms, folders and the cache.

#[path = "../common/mod.rs"]
mod common;
mod decode;
mod index;
mod kinds;
mod pipelines;
mod released;
mod transforms;

use feedrail::vision::Image;
use jpeg_encoder::{ColorType, Encoder};

fn image(width: usize, height: usize, pixel: impl Fn(usize, usize) -> [usize; 3]) -> Image {
    let pixels =
        (0..width * height).flat_map(|at| pixel(at % width, at / width).map(|value| value as u8));
    Image::from_rgb(height, width, Vec::from_iter(pixels)).unwrap()
}

/// Sharp enough to show a wrong filter.
fn pattern() -> Image {
    image(62, 47, |x, y| {
        [x * 4, (x / 3 + y / 2) % 2 * 255, x * y % 256]
    })
}

/// Smooth enough to survive JPEG. Red grows to the right, and green downwards.
fn slope(width: usize, height: usize) -> Image {
    image(width, height, |x, y| {
        [255 * x / width, 255 * y / height, 90]
    })
}

fn jpeg(image: &Image, configure: impl FnOnce(&mut Encoder<&mut Vec<u8>>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, 98);
    configure(&mut encoder);
    encoder
        .encode(
            image.pixels().as_flattened(),
            image.width() as u16,
            image.height() as u16,
            ColorType::Rgb,
        )
        .unwrap();
    bytes
}

fn mean_difference(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter()
        .zip(b)
        .map(|(a, b)| f64::from(a.abs_diff(*b)))
        .sum::<f64>()
        / a.len() as f64
}
