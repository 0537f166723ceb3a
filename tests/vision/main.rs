//! Decoding, transforms, folders and the cache.

mod alpha;
mod aspects;
mod batches;
mod classes;
mod coco;
#[path = "../common/mod.rs"]
mod common;
mod decode;
mod depth;
mod geometry;
mod headers;
mod index;
mod kinds;
mod labels;
mod lists;
mod masks;
mod patches;
mod pipelines;
mod reference;
mod released;
mod resize;
mod steps;
mod transforms;
mod webp;
mod yolo;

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

/// It has sharp edges, and leaves room to stretch its contrast.
fn tile(width: usize, height: usize) -> Image {
    image(width, height, |x, y| {
        [
            20 + 9 * x + y % 3 * 5,
            40 + (x / 3 + y / 2) % 2 * 150,
            10 + x * y % 200,
        ]
    })
}

/// A palette has 16 colours, of which each two are the same.
fn png_of(width: usize, colour: png::ColorType, depth: png::BitDepth, rows: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, rows.len() as u32);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == png::ColorType::Indexed {
        encoder.set_palette(Vec::from_iter((0..48).map(|at| at / 6 * 30)));
    }
    (encoder
        .write_header()
        .unwrap()
        .write_image_data(&rows.concat()))
    .unwrap();
    bytes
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

fn exif(orientation: u8) -> Vec<u8> {
    [
        b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0",
        &[orientation, 0, 0, 0, 0, 0, 0][..],
    ]
    .concat()
}

/// A black image of one bit a pixel, which is quick to make.
fn blank(width: usize, height: usize) -> Vec<u8> {
    let header = format!("P4 {width} {height}\n");
    [header.into_bytes(), vec![0; width.div_ceil(8) * height]].concat()
}

/// A new folder with these files below it.
fn folder_of(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}

/// Has a script of this folder fill a new folder. `python` is the variable that names its Python.
fn written_by(python: &str, script: &str, count: u64) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(common::corpus::needs(python));
    command.arg(format!(
        "{}/tests/vision/{script}",
        env!("CARGO_MANIFEST_DIR")
    ));
    let status = command.arg(folder.path()).arg(count.to_string()).status();
    assert!(status.unwrap().success());
    folder
}

fn mean_difference(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter()
        .zip(b)
        .map(|(a, b)| f64::from(a.abs_diff(*b)))
        .sum::<f64>()
        / a.len() as f64
}
