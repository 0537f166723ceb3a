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

mod augment;
mod baseline;
mod batch_mix;
mod cache;
mod channel;
mod classes;
mod colour;
mod crop;
mod decode;
mod erasing;
mod file;
mod folder;
mod image;
mod index;
mod list;
mod listing;
mod mixing;
mod on_device;
mod orientation;
mod planes;
mod render;
mod resample;
mod simd;
mod steps;
mod tags;
mod transform;
mod views;
mod write;

pub use batch_mix::BatchMix;
pub use cache::ImageCache;
pub use channel::Channel;
pub use crop::Interpolation;
pub use decode::Decoder;
pub use erasing::Erasing;
pub use folder::ImageFolder;
pub use image::{Image, ImageSource};
pub use index::JpegIndex;
pub use list::ImageList;
pub use on_device::{DeferredImage, DeferredImages, ResidentImage, ResidentImages};
pub use steps::Step;
pub use transform::{BoxFormat, Geometry, Transform};
pub use views::Views;
pub use write::Layout;
