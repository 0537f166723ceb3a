//! Writes one augmented batch as a picture, to show what a model sees.

mod common;

use std::path::PathBuf;
use std::process::ExitCode;

use feedrail::prelude::*;
use feedrail::vision::{ImageFolder, Layout, Transform};

use common::{Result, about};

const SIDE: usize = 224;
const COLUMNS: usize = 6;
const ROWS: usize = 4;

/// Writes one augmented batch as a PNG.
#[derive(clap::Parser)]
struct Flags {
    /// A folder of images
    folder: PathBuf,

    /// The file to write
    #[arg(default_value = "sheet.png")]
    out: PathBuf,

    /// Seeds the shuffle and the crops
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

fn main() -> ExitCode {
    common::report(draw(common::flags()))
}

fn draw(flags: Flags) -> Result {
    let transform = Transform::random_resized_crop(SIDE)
        .random_horizontal_flip()
        .layout(Layout::Hwc);
    let images = ImageFolder::unlabelled(&flags.folder)?
        .shuffle()
        .pipeline()
        .seed(flags.seed)
        .augment::<u8>(transform);
    let (batch, _) = images
        .batch(COLUMNS * ROWS)
        .collate()
        .blocking_next()
        .ok_or("there is no image")??;

    let (line, mut sheet) = (3 * SIDE, vec![0; 3 * SIDE * SIDE * COLUMNS * ROWS]);
    for (cell, image) in batch.rows().enumerate() {
        for (y, pixels) in image.chunks(line).enumerate() {
            let start = ((cell / COLUMNS * SIDE + y) * COLUMNS + cell % COLUMNS) * line;
            sheet[start..][..line].copy_from_slice(pixels);
        }
    }
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, (SIDE * COLUMNS) as u32, (SIDE * ROWS) as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&sheet)?;
    std::fs::write(&flags.out, file).map_err(about(&flags.out))?;
    common::say(format!("wrote {}", flags.out.display()))
}
