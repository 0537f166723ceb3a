//! `ImageCache`, which keeps decoded images in memory up to a budget.

use std::fmt;
use std::path::PathBuf;

use bytes::Bytes;

use super::render::Renderer;
use super::{Decoder, Image};
use crate::dataset::{AnyDataset, Cache, Dataset, Lineage, Wrapper};
use crate::error::{BoxError, Error};

/// Decodes a data set of `(file's bytes, label)`, and keeps the images that fit in a budget.
///
/// It is a [`Cache`] of decoded images. The order, the crops and checkpoints are the same as without
/// it, and the pixels differ only by rounding.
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
pub struct ImageCache<D, L>(Cache<Decoded<D>>)
where
    D: Dataset<Item = (Bytes, L)>,
    L: Send + 'static;

impl<D: Dataset<Item = (Bytes, L)>, L: Clone + Send + Sync + 'static> ImageCache<D, L> {
    /// Creates an empty cache, which will hold up to `max_bytes` of pixels.
    pub fn new(files: D, max_bytes: usize) -> Self {
        let decoded = Decoded {
            files,
            decoder: Decoder::new(),
            max_side: None,
        };
        Self(Cache::new(decoded, max_bytes, |(image, _)| {
            image.pixels.len()
        }))
    }

    /// Shrinks every image, kept or not, so that its longer side is `pixels` at most.
    ///
    /// Crops cover the same part of the picture as before, in less detail.
    #[must_use]
    pub fn max_side(mut self, pixels: usize) -> Self {
        self.0.inner.max_side = Some(pixels);
        self
    }

    /// Sets how files are decoded.
    #[must_use]
    pub fn decoder(mut self, decoder: Decoder) -> Self {
        self.0.inner.decoder = decoder;
        self
    }

    /// How many bytes of pixels it holds.
    pub fn cached_bytes(&self) -> usize {
        self.0.cached_bytes()
    }
}

impl<D: Dataset<Item = (Bytes, L)>, L: Clone + Send + Sync + 'static> Dataset for ImageCache<D, L> {
    type Item = (Image, L);

    fn len(&self) -> usize {
        self.0.len()
    }

    fn load(&self, index: usize) -> Result<(Image, L), BoxError> {
        self.0.load(index)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.0.path(index)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self.0.lineage()
    }

    fn identity(&self) -> String {
        self.0.identity()
    }
}

impl<D: Dataset<Item = (Bytes, L)>, L: Send + 'static> fmt::Debug for ImageCache<D, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ImageCache").field(&self.0).finish()
    }
}

/// The images of `files`, as the cache keeps them.
struct Decoded<D> {
    files: D,
    decoder: Decoder,
    max_side: Option<usize>,
}

impl<D: Dataset<Item = (Bytes, L)>, L: Send + 'static> Dataset for Decoded<D> {
    type Item = (Image, L);

    fn len(&self) -> usize {
        self.files.len()
    }

    fn load(&self, index: usize) -> Result<(Image, L), BoxError> {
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
        Ok((image, label))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.files.path(index)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.files.identity()
    }
}

impl<D: Dataset<Item = (Bytes, L)>, L: Send + 'static> Wrapper for Decoded<D> {
    type Inner = D;

    fn inner(&self) -> &D {
        &self.files
    }

    fn around(&self, files: AnyDataset<(Bytes, L)>) -> AnyDataset<(Image, L)> {
        Box::new(Decoded {
            files,
            decoder: self.decoder,
            max_side: self.max_side,
        })
    }
}
