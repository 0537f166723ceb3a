//! Shuffled epochs of images, as batches of bytes.

use std::path::Path;

use bytes::Bytes;
use feedrail::formats::{Array, Parquet};
use feedrail::prelude::*;
use feedrail::vision::{Image, ImageFolder, ImageSource, Transform};
use feedrail::{BoxError, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{BATCH, Epoch, count};

const SIDE: usize = 224;
const THUMBNAIL_SIDE: usize = 64;
const PHOTO_BATCH: usize = 64;

/// A row as the Hugging Face hub has it.
#[derive(Deserialize)]
struct Row<B> {
    image: Encoded<B>,
    label: u32,
}

#[derive(Deserialize)]
struct Encoded<B> {
    bytes: B,
}

fn augmented<I: ImageSource + Send + 'static>(
    images: Pipeline<impl Stage<Item = (I, u32)>>,
    transform: &Transform,
    batch: usize,
) -> Result<usize, BoxError> {
    let batches = images.augment::<u8>(transform.clone()).batch(batch);
    count(batches.collate(), |(_, labels)| labels.len())
}

fn files(folder: &Path, transform: Transform) -> Result<Epoch> {
    let photos = ImageFolder::open(folder)?;
    Ok(Box::new(move || {
        augmented(photos.clone().shuffle().pipeline(), &transform, PHOTO_BATCH)
    }))
}

fn table<B>(path: &Path, transform: Transform) -> Epoch
where
    B: ImageSource + DeserializeOwned + Send + 'static,
{
    let path = path.to_owned();
    Box::new(move || {
        let rows = Parquet::<Row<B>>::open(&path)?.pipeline();
        let photos = rows.map(|row| (row.image.bytes, row.label));
        augmented(photos, &transform, PHOTO_BATCH)
    })
}

fn in_memory(path: &Path) -> Result<Epoch> {
    let (mut images, mut side) = (Vec::new(), 0);
    for pixels in Array::<u8>::open(path)?.pipeline() {
        let pixels = pixels?;
        side = pixels.shape()[0];
        images.push((Image::from_rgb(side, side, pixels.to_vec())?, 0));
    }
    let images = InMemory::new(images);
    let transform = Transform::padded_random_crop(side, 4).random_horizontal_flip();
    Ok(Box::new(move || {
        augmented(images.clone().shuffle().pipeline(), &transform, BATCH)
    }))
}

pub fn prepare(source: &str, interface: &str, path: &Path) -> Result<Option<Epoch>> {
    let crop = |side| Transform::random_resized_crop(side).random_horizontal_flip();
    Ok(Some(match source {
        "images-cropped" => files(path, crop(SIDE))?,
        "images-thumbnails" => files(path, crop(THUMBNAIL_SIDE))?,
        "images-resized" => files(path, Transform::resize(SIDE, SIDE))?,
        "images-parquet" if interface == "Bytes" => table::<Bytes>(path, crop(SIDE)),
        "images-parquet" => table::<Vec<u8>>(path, crop(SIDE)),
        "images-memory" => in_memory(path)?,
        _ => return Ok(None),
    }))
}
