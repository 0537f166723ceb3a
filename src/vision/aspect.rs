//! `AspectBuckets`, a few sizes among which each image finds the nearest to its own shape.

use std::sync::Arc;

use super::transform::MAX_SIDE;
use crate::error::{Error, Result};

/// How many times the shorter side the longer one may be, among the sizes of `around`.
const MOST_OBLONG: usize = 4;

/// Sizes of different aspect ratios, so that a batch has one size and its images lose little to a crop.
///
/// Find each image's size with [`nearest`](Self::nearest), batch by that size, and then fit the images
/// to it with [`Transform::cover`](super::Transform::cover). A stream is batched by
/// [`batch_by_key`](crate::Pipeline::batch_by_key). A data set is batched ahead, which gives exact epochs
/// on any ranks:
///
/// ```
/// use feedrail::BatchedDataset;
/// use feedrail::prelude::*;
/// use feedrail::vision::{AspectBuckets, Decoder, ImageFolder, Transform};
///
/// # let root = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/resume/fixtures/data/images");
/// let buckets = AspectBuckets::around(64, 16)?;
/// let photos = ImageFolder::open(root)?.try_map(move |(photo, label)| {
///     let header = Decoder::new().header(&photo)?;
///     feedrail::ok((buckets.nearest(header.height, header.width), photo, label))
/// });
/// // This reads each file once. If a table has their sizes, take them from there.
/// let sizes = photos.clone().map(|(size, ..)| size).pipeline().into_iter().collect::<Result<Vec<_>, _>>()?;
///
/// let rank = Rank::new(0, 2)?;
/// let mut train = BatchedDataset::by_key(photos, sizes, 2)?.global_batch(2)
///     .shuffle().shard(rank).pipeline()
///     .try_par_map_each(|([height, width], photo, label), rng| {
///         feedrail::ok((Transform::random_cover(height, width).apply::<f32>(&photo, rng)?, label))
///     })
///     .collate();
/// let (images, labels) = train.blocking_next().unwrap()?;
/// assert_eq!(images.shape()[..2], [labels.len(), 3]);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AspectBuckets {
    /// Each height and width, from the tallest shape to the widest.
    sizes: Arc<[[usize; 2]]>,
}

impl AspectBuckets {
    /// Takes sizes of `[height, width]`.
    ///
    /// # Errors
    ///
    /// If there is none, a side is not from 1 to 65,536, or two sizes have one aspect ratio.
    pub fn new(sizes: impl IntoIterator<Item = [usize; 2]>) -> Result<Self> {
        let mut sizes = Vec::from_iter(sizes);
        let is_side = |side: &usize| (1..=MAX_SIDE).contains(side);
        if sizes.is_empty() || !sizes.as_flattened().iter().all(is_side) {
            return Err(Error::config(
                "there must be one bucket at least, and each side must be from 1 to 65,536",
            ));
        }
        sizes.sort_by(|&a, &b| ratio(a).total_cmp(&ratio(b)));
        if let Some([a, b]) = (sizes.windows(2)).find(|pair| ratio(pair[0]) == ratio(pair[1])) {
            return Err(Error::config(format!(
                "the buckets {a:?} and {b:?} have one aspect ratio, so one would stay empty; for \
                 several resolutions, make buckets for each"
            )));
        }
        let sizes = sizes.into();
        Ok(Self { sizes })
    }

    /// Makes a square of `side`, and oblongs of about its area and no more, up to 4:1 and 1:4.
    ///
    /// Each multiple of `step` is the shorter side of one oblong each way, and the longer side is the
    /// largest multiple that fits.
    ///
    /// ```
    /// let buckets = feedrail::vision::AspectBuckets::around(1024, 64)?;
    /// assert_eq!((buckets.sizes().len(), buckets.nearest(1080, 1920)), (17, [768, 1344]));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless `side` is a multiple of `step`, from 1 to 32,768.
    pub fn around(side: usize, step: usize) -> Result<Self> {
        if !(1..=MAX_SIDE / 2).contains(&side) || !side.is_multiple_of(step) {
            return Err(Error::config(format!(
                "the side of a bucket must be a multiple of the step, from 1 to 32,768, but the \
                 side is {side} and the step {step}"
            )));
        }
        let oblongs = (step..side).step_by(step);
        let oblongs = oblongs.map(|short| [short, side * side / short / step * step]);
        let oblongs = oblongs.filter(|&[short, long]| long <= MOST_OBLONG * short);
        let both_ways = oblongs.flat_map(|[short, long]| [[short, long], [long, short]]);
        Self::new(both_ways.chain([[side; 2]]))
    }

    /// Each `[height, width]`, from the tallest shape to the widest.
    pub fn sizes(&self) -> &[[usize; 2]] {
        &self.sizes
    }

    /// The `[height, width]` for an image of this size: the one to which a crop loses least.
    pub fn nearest(&self, height: usize, width: usize) -> [usize; 2] {
        let own = ratio([height, width]);
        let kept = |&size: &[usize; 2]| (ratio(size) / own).min(own / ratio(size));
        let better = |best, size| {
            if kept(&size) > kept(&best) {
                size
            } else {
                best
            }
        };
        self.sizes.iter().copied().fold(self.sizes[0], better)
    }
}

fn ratio([height, width]: [usize; 2]) -> f64 {
    width as f64 / height as f64
}
