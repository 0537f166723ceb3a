//! Labelled images from files, as masks and as patches.

use std::fs;
use std::path::Path;

use feedrail::prelude::*;
use feedrail::vision::{AnnotatedImages, Patches, Transform};
use feedrail::{JaggedRows, ResumablePipeline};
use jpeg_encoder::{ColorType, Encoder};

use super::{digest, digest_of_floats};

/// Writes images of several widths, each with one triangle in YOLO's format.
fn labelled(folder: &Path) -> AnnotatedImages {
    let [images, labels] = ["images", "labels"].map(|name| folder.join("pictures").join(name));
    for folder in [&images, &labels] {
        fs::create_dir_all(folder).unwrap();
    }
    for n in 0..9u16 {
        let (width, path) = (16 + n, images.join(format!("{n}.jpg")));
        let pixels = Vec::from_iter((0..16 * width).map(|at| (at * n) as u8));
        let encoder = Encoder::new_file(path, 90).unwrap();
        encoder.encode(&pixels, width, 16, ColorType::Luma).unwrap();
        let triangle = format!("0 0.1 0.1 0.9 0.{n} 0.5 0.9\n");
        fs::write(labels.join(format!("{n}.txt")), triangle).unwrap();
    }
    AnnotatedImages::open_yolo(images).unwrap()
}

/// It decodes on one thread. Each worker would keep a decoder of its own, and so hide a leak.
pub fn masks_and_patches(folder: &Path) -> ResumablePipeline<u64> {
    let transform = Transform::letterbox(8, 8).random_horizontal_flip();
    let patches = Patches::new(4, 16..=256);
    (labelled(folder).shuffle().repeat().pipeline())
        .with_rng()
        .try_map(move |((photo, annotations), mut rng)| {
            let geometry = transform.geometry(&photo, &mut rng)?;
            let masks = geometry.annotations(&annotations)?.masks()?;
            let rows = patches.apply::<f32>(&photo, &mut rng)?;
            feedrail::ok((JaggedRows::new(masks), JaggedRows::new(rows)))
        })
        .batch(4)
        .collate()
        .map(|(masks, rows)| {
            digest(masks.values.iter().map(|&flag| flag.into())) ^ digest_of_floats(&rows.values)
        })
        .boxed_resumable()
}
