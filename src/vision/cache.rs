//! `ImageCache`, which keeps decoded images in memory up to a budget.

use std::fmt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

use super::render::Renderer;
use super::{Decoder, Image};
use crate::checkpoint::FileList;
use crate::dataset::{Dataset, EarlierRule, out_of_bounds};
use crate::error::{BoxError, Error};

/// Decodes a data set of `(file's bytes, label)`, and keeps the images that fit in a budget.
///
/// The first images to be loaded stay, and the rest are decoded each time, because under a shuffle
/// eviction would gain nothing. The order, the crops and checkpoints are the same as without the
/// cache, and the pixels differ only by rounding. Besides the budget, the cache takes 16 bytes for
/// each sample.
///
/// ```no_run
/// use feedrail::prelude::*;
/// use feedrail::vision::{ImageCache, ImageFolder, Transform};
///
/// let photos = ImageCache::new(ImageFolder::open("train")?, 8 << 30);
/// let images = photos.shuffle().epochs(90).pipeline()
///     .augment::<u8>(Transform::random_resized_crop(224));
/// # Ok::<(), feedrail::Error>(())
/// ```
pub struct ImageCache<D, L> {
    files: D,
    decoder: Decoder,
    max_side: Option<usize>,
    kept: Vec<OnceLock<Box<(Image, L)>>>,
    bytes: AtomicUsize,
    max_bytes: usize,
}

impl<D: Dataset<Item = (Bytes, L)>, L> ImageCache<D, L> {
    /// Creates an empty cache, which will hold up to `max_bytes` of pixels.
    pub fn new(files: D, max_bytes: usize) -> Self {
        let kept = (0..files.len()).map(|_| OnceLock::new()).collect();
        Self {
            files,
            decoder: Decoder::new(),
            max_side: None,
            kept,
            bytes: AtomicUsize::new(0),
            max_bytes,
        }
    }

    /// Shrinks every image, kept or not, so that its longer side is `pixels` at most.
    ///
    /// Crops cover the same part of the picture as before, in less detail.
    #[must_use]
    pub fn max_side(self, pixels: usize) -> Self {
        Self {
            max_side: Some(pixels),
            ..self
        }
    }

    /// Sets how files are decoded.
    #[must_use]
    pub fn decoder(self, decoder: Decoder) -> Self {
        Self { decoder, ..self }
    }

    /// How many bytes of pixels it holds.
    pub fn cached_bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }
}

impl<D: Dataset<Item = (Bytes, L)>, L: Clone + Send + Sync + 'static> Dataset for ImageCache<D, L> {
    type Item = (Image, L);

    fn len(&self) -> usize {
        self.kept.len()
    }

    fn load(&self, index: usize) -> Result<(Image, L), BoxError> {
        let slot = self
            .kept
            .get(index)
            .ok_or_else(|| out_of_bounds(index, self.len()))?;
        if let Some(sample) = slot.get() {
            return Ok((**sample).clone());
        }
        let (bytes, label) = self.files.load(index)?;
        let mut image = self.decoder.decode(&bytes)?;
        let longer = image.width().max(image.height());
        if let Some(most) = self.max_side.filter(|&most| most < longer) {
            if most == 0 {
                return Err(Error::config("`max_side` must be more than zero").into());
            }
            let size = image.size.map(|side| (side * most).div_ceil(longer));
            image = Renderer::with(|renderer| renderer.shrink(&image, size));
        }
        image.cached_with = Some(self.decoder);
        let (size, sample) = (image.pixels.len(), (image, label));
        let reserve = |held: usize| {
            held.checked_add(size)
                .filter(|&held| held <= self.max_bytes)
        };
        if self.bytes.fetch_update(Relaxed, Relaxed, reserve).is_ok()
            && slot.set(Box::new(sample.clone())).is_err()
        {
            self.bytes.fetch_sub(size, Relaxed);
        }
        Ok(sample)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.files.path(index)
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<Box<dyn Dataset<Item = Self::Item>>> {
        Some(Box::new(ImageCache {
            decoder: self.decoder,
            max_side: self.max_side,
            ..ImageCache::new(self.files.as_earlier(rule)?, self.max_bytes)
        }))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.files.file_lists()
    }

    fn identity(&self) -> String {
        self.files.identity()
    }
}

impl<D, L> fmt::Debug for ImageCache<D, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "ImageCache({} of {} bytes)",
            self.bytes.load(Relaxed),
            self.max_bytes
        )
    }
}
