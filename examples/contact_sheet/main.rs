//! Writes augmented images as a picture, to show what a model sees.

#[path = "../common/mod.rs"]
mod common;
mod drawing;
mod objects;
mod recipes;

use std::path::PathBuf;
use std::process::ExitCode;

use feedrail::prelude::*;
use feedrail::vision::ImageFolder;

use common::{Result, about};
use drawing::{COLUMNS, SIDE};
use recipes::Recipe;

const ROWS: usize = 4;

/// Writes augmented images as a PNG.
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

    /// The recipe to show. With several, each gets one row
    #[arg(long, value_delimiter = ',', default_value = "crop")]
    recipe: Vec<Recipe>,

    /// A folder with a PNG mask for each image, of the same name. Boxes are drawn around its ids.
    /// Without it, two ellipses stand in
    #[arg(long, value_name = "FOLDER")]
    masks: Option<PathBuf>,
}

fn main() -> ExitCode {
    common::report(draw(common::flags()))
}

fn draw(flags: Flags) -> Result {
    let photos = ImageFolder::unlabelled(&flags.folder)?;
    let count = COLUMNS * if flags.recipe.len() == 1 { ROWS } else { 1 };
    let mut cells = Vec::new();
    for recipe in &flags.recipe {
        // One long epoch, so that a few photos still fill the sheet.
        let samples = photos
            .clone()
            .shuffle()
            .repeat()
            .pipeline()
            .seed(flags.seed);
        let samples = samples.steps_per_epoch(u64::MAX);
        cells.extend(recipe.cells(samples, count, flags.masks.clone())?);
    }
    let (mut file, sheet) = (Vec::new(), drawing::sheet(&cells));
    let (width, height) = (SIDE * COLUMNS, sheet.len() / (SIDE * COLUMNS));
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()?
        .write_image_data(sheet.as_flattened())?;
    std::fs::write(&flags.out, file).map_err(about(&flags.out))?;
    common::say(format!("wrote {}", flags.out.display()))
}
