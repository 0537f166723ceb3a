//! The image cases.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use feedrail::formats::{Sample, WebDataset};
use feedrail::prelude::*;
use feedrail::vision::{
    BatchMix, Channel, Erasing, ImageCache, ImageFolder, ImageSource, Interpolation, JpegIndex,
    Step, Transform,
};

use crate::common::Result;

#[derive(clap::Args)]
pub struct Flags {
    /// Normalise to f32, in place of delivering u8
    #[arg(long)]
    f32: bool,

    /// Fill an index of up to this size, and measure from the second epoch on
    #[arg(long, value_name = "MIB")]
    index: Option<u64>,

    /// Run the full recipe: a bicubic crop, a flip, RandAugment, normalising to f32, erasing, and
    /// MixUp or CutMix
    #[arg(long)]
    recipe: bool,

    /// With --recipe, do only the host's part of a batch that a device is to finish
    #[arg(long, requires = "recipe")]
    deferred: bool,

    /// Batches to take, the first included
    #[arg(long, value_name = "N", default_value_t = 60)]
    batches: u64,
}

fn is_jpeg(name: &str) -> bool {
    name.rsplit('.').next().is_some_and(|end| {
        ["jpg", "jpeg"]
            .iter()
            .any(|known| end.eq_ignore_ascii_case(known))
    })
}

pub fn from_folder(began: Instant, folder: &Path, cache: Option<usize>, flags: &Flags) -> Result {
    let all = ImageFolder::unlabelled(folder)?;
    let jpegs = (0..all.len()).filter(|&index| {
        all.path(index)
            .is_some_and(|path| is_jpeg(&path.to_string_lossy()))
    });
    let photos = all.clone().subset(jpegs)?;
    if photos.is_empty() {
        return Err(format!("{}: there is no JPEG below this folder", folder.display()).into());
    }
    let Some(mib) = cache else {
        let (transform, began) = warm_up(began, photos.clone().pipeline(), flags)?;
        return measure(
            began,
            photos.shuffle().repeat().pipeline(),
            transform,
            flags,
        );
    };
    if flags.index.is_some() {
        return Err("a cache decodes whole images, so it has no use for --index".into());
    }
    let cache = Arc::new(ImageCache::new(photos, mib.saturating_mul(1 << 20)));
    cache
        .clone()
        .pipeline()
        .into_iter()
        .try_for_each(|sample| sample.map(drop))?;
    measure(
        Instant::now(),
        cache.shuffle().repeat().pipeline(),
        crop(),
        flags,
    )
}

pub fn from_shards(began: Instant, pattern: &Path, flags: &Flags) -> Result {
    let shards = WebDataset::open(pattern)?.shuffle();
    let photo = |sample: Sample| {
        let field = sample
            .fields()
            .find(|(name, _)| is_jpeg(name))
            .map_or("jpg", |(name, _)| name);
        sample.field(field).map(|bytes| (bytes.clone(), 0))
    };
    let (transform, began) = warm_up(began, shards.clone().pipeline().try_map(photo), flags)?;
    measure(
        began,
        shards.repeat().pipeline().try_map(photo),
        transform,
        flags,
    )
}

fn crop() -> Transform {
    Transform::random_resized_crop(224).random_horizontal_flip()
}

/// Fills an index from one epoch, if the flags ask for one. It returns the transform to measure, and
/// the time to measure from.
fn warm_up<I: ImageSource + Send + 'static>(
    began: Instant,
    epoch: Pipeline<impl Stage<Item = (I, u32)>>,
    flags: &Flags,
) -> Result<(Transform, Instant)> {
    let Some(mib) = flags.index else {
        return Ok((crop(), began));
    };
    let index = JpegIndex::new(mib.saturating_mul(1 << 20));
    // Any crop marks the whole file.
    for image in epoch.augment::<u8>(Transform::center_crop(1).jpeg_index(index.clone())) {
        image?;
    }
    eprintln!("the index takes {} bytes", index.cached_bytes());
    Ok((crop().jpeg_index(index), Instant::now()))
}

fn measure<I: ImageSource + Send + 'static>(
    began: Instant,
    photos: Pipeline<impl Stage<Item = (I, u32)>>,
    transform: Transform,
    flags: &Flags,
) -> Result {
    fn sizes<T: Channel>(
        rows: Pipeline<impl Stage<Item = (feedrail::Row<T>, u32)>>,
    ) -> Pipeline<impl Stage<Item = usize>> {
        rows.batch(64)
            .collate()
            .map(|(images, _)| images.shape()[0])
    }
    // One long epoch, so that every batch is full however few the photos are.
    let photos = photos.steps_per_epoch(u64::MAX);
    if flags.recipe {
        let transform = transform
            .interpolation(Interpolation::Bicubic)
            .step(Step::rand_augment(2, 9).interpolation(Interpolation::Bilinear))
            .normalize_for_imagenet()
            .random_erasing(Erasing::new(0.25));
        if flags.deferred {
            let batches = photos
                .augment_deferred::<f32>(transform)
                .batch(64)
                .collate();
            let sizes = batches.map(|(_, labels)| labels.len());
            return crate::measure(began, sizes, flags.batches);
        }
        let batches = photos.augment::<f32>(transform).batch(64).collate();
        let mixed = batches.mix_batch(BatchMix::new(1000).mixup(0.8).cutmix(1.0));
        return crate::measure(
            began,
            mixed.map(|(images, _)| images.shape()[0]),
            flags.batches,
        );
    }
    match flags.f32 {
        true => crate::measure(
            began,
            sizes(photos.augment::<f32>(transform.normalize_for_imagenet())),
            flags.batches,
        ),
        false => crate::measure(began, sizes(photos.augment::<u8>(transform)), flags.batches),
    }
}
