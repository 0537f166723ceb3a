//! The recipes that the sheet can show. They leave out normalising, so that the colours stay visible.

use std::path::PathBuf;

use feedrail::prelude::*;
use feedrail::vision::{BatchMix, BoxFormat, Erasing, Interpolation, Layout, Step, Transform};
use feedrail::{Bytes, Rng};

use crate::common::Result;
use crate::drawing::{Cell, SIDE};
use crate::objects::{self, IGNORE};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Recipe {
    /// A random resized crop, and a flip
    Crop,
    /// RandAugment and erasing
    Rand,
    /// TrivialAugment
    Trivial,
    /// MixUp or CutMix, in batches of two
    Mix,
    /// A crop with its mask. Padding is hatched
    Segmentation,
    /// A letterbox with its boxes
    Detection,
    /// Two large views and a small one of each image, with jitter, grey, blur and solarising
    Views,
}

fn crop(side: usize) -> Transform {
    Transform::random_resized_crop(side)
        .random_horizontal_flip()
        .layout(Layout::Hwc)
}

impl Recipe {
    pub fn cells(
        self,
        photos: Pipeline<impl Stage<Item = (Bytes, u32)>>,
        count: usize,
        masks: Option<PathBuf>,
    ) -> Result<Vec<Cell>> {
        let transform = match self {
            Self::Crop => crop(SIDE),
            Self::Rand => crop(SIDE)
                .interpolation(Interpolation::Bicubic)
                .step(Step::rand_augment(2, 9).interpolation(Interpolation::Bilinear))
                .random_erasing(Erasing::new(0.25)),
            Self::Trivial => crop(SIDE).step(Step::trivial_augment()),
            Self::Mix => {
                let mix = BatchMix::new(1).mixup(0.8).cutmix(1.0).layout(Layout::Hwc);
                let batches = photos.augment(crop(SIDE)).batch(2).collate().mix_batch(mix);
                return first(
                    batches.flat_map(|(images, _)| Cell::of_batch(&images)),
                    count,
                );
            }
            Self::Views => {
                let batches = photos.augment_views(views()).batch(1).collate();
                let cells = batches
                    .flat_map(|(views, _)| Vec::from_iter(views.iter().flat_map(Cell::of_batch)));
                return first(cells, count);
            }
            Self::Segmentation | Self::Detection => {
                let cells = photos.with_place().with_rng().try_par_map(
                    move |(((photo, _), place), rng)| {
                        let mask = objects::mask_of(&photo, place.path(), masks.as_deref())?;
                        self.annotated(&photo, &mask, rng)
                    },
                );
                return first(cells, count);
            }
        };
        let batches = photos.augment(transform).batch(1).collate();
        first(
            batches.flat_map(|(images, _)| Cell::of_batch(&images)),
            count,
        )
    }

    fn annotated(self, photo: &Bytes, mask: &Tensor<u8>, mut rng: Rng) -> Result<Cell> {
        let transform = match self {
            Self::Detection => Transform::letterbox(SIDE, SIDE).fill([114; 3]),
            _ if rng.chance(0.5) => Transform::letterbox(SIDE, SIDE).random_vertical_flip(),
            _ => Transform::random_resized_crop_with(SIDE, 0.3..=1.0, 0.75..=1.33),
        };
        let transform = transform.random_horizontal_flip().layout(Layout::Hwc);
        let (geometry, mut cell) = (transform.geometry(photo, &mut rng)?, Cell::blank());
        geometry.image_into(&transform, photo, &mut rng, cell.0.as_flattened_mut())?;
        if matches!(self, Self::Segmentation) {
            cell.tint(&geometry.mask(mask, IGNORE)?);
        }
        for (id, corners) in objects::boxes_in(mask) {
            if let Some(corners) = geometry.bounding_box(corners, BoxFormat::Xyxy)? {
                cell.outline(corners, id);
            }
        }
        Ok(cell)
    }
}

fn views() -> [Transform; 3] {
    let view = |side, scale, blurs| {
        Transform::random_resized_crop_with(side, scale, 0.75..=4.0 / 3.0)
            .interpolation(Interpolation::Bicubic)
            .random_horizontal_flip()
            .step(Step::color_jitter(0.4, 0.4, 0.2, 0.1).probability(0.8))
            .step(Step::grayscale().probability(0.2))
            .step(Step::gaussian_blur(9, 0.1..=2.0).probability(blurs))
            .layout(Layout::Hwc)
    };
    let solarize = Step::solarize(128).probability(0.2);
    [
        view(SIDE, 0.4..=1.0, 1.0),
        view(SIDE, 0.4..=1.0, 0.1).step(solarize),
        view(96, 0.05..=0.4, 0.5),
    ]
}

fn first(cells: Pipeline<impl Stage<Item = Cell>>, count: usize) -> Result<Vec<Cell>> {
    Ok(cells
        .take(count as u64)
        .into_iter()
        .collect::<feedrail::Result<_>>()?)
}
