//! Decodes and augments images: JPEG, PNG, WebP, BMP, GIF, TIFF and PPM. `docs/images.md` has the
//! rules.
//!
//! ```no_run
//! use feedrail::prelude::*;
//! use feedrail::vision::{ImageFolder, Transform};
//!
//! let transform = Transform::random_resized_crop(224).random_horizontal_flip()
//!     .normalize_for_imagenet();
//! let mut train = ImageFolder::open("train")?
//!     .shuffle().epochs(90)
//!     .pipeline()
//!     .augment::<f32>(transform).skip_errors(100)
//!     .batch(256).collate()
//!     .prefetch(2);
//! let (images, labels) = train.blocking_next().unwrap()?;
//! assert_eq!((images.shape(), labels.shape()), (&[256, 3, 224, 224][..], &[256][..]));
//! # Ok::<(), feedrail::Error>(())
//! ```

mod baseline;
mod cache;
mod classes;
mod colour;
mod decode;
mod folder;
mod geometry;
mod image;
mod index;
mod orientation;
mod planes;
mod render;
mod resample;
mod simd;
mod tags;
mod transform;
mod write;

pub use cache::ImageCache;
pub use decode::Decoder;
pub use folder::ImageFolder;
pub use image::{Image, ImageSource};
pub use index::JpegIndex;
pub use transform::Transform;
pub use write::{Channel, Layout};

use crate::pipeline::{Filled, Pipeline};
use crate::protocol::Stage;
use crate::stages::WithRng;

/// # With the `vision` feature
impl<S: Stage<Item = (I, L)>, I: ImageSource + Send + 'static, L: Send + 'static> Pipeline<S> {
    /// Decodes and transforms each `(image, label)` on all cores, straight into its batch.
    ///
    /// It is [`with_rng`](Self::with_rng), then [`par_fill`](Self::par_fill) with
    /// [`Transform::apply_into`], and takes the modifiers of `par_map`.
    pub fn augment<T: Channel>(self, transform: Transform) -> Pipeline<Filled<WithRng<S>, T, L>> {
        let (shape, error) = (transform.shape(), transform.check::<T>().err());
        self.require(error.is_none(), || {
            error.map(|error| error.to_string()).unwrap_or_default()
        })
        .with_rng()
        .par_fill(&shape, move |((image, label), mut rng), row| {
            transform.apply_into(&image, &mut rng, row).map(|()| label)
        })
        .named("augment")
    }
}
