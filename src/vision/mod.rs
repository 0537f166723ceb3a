//! Decodes and augments images: JPEG, PNG, WebP, BMP, GIF, TIFF and PPM. It needs the `vision`
//! feature, which builds with cargo and a C compiler.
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
//!
//! # What to use
//!
//! **To list images**, use [`ImageFolder`] for a folder for each class, or [`ImageList`] for paths
//! with labels of your own. Any other pipeline of `(bytes, label)` will do too, such as one from
//! tar shards or Parquet.
//!
//! **To read COCO's or YOLO's labels**, use [`AnnotatedImages`]. It gives each image's boxes, masks
//! and captions as [`Annotations`].
//!
//! **To augment images**, give a [`Transform`] to [`augment`](crate::Pipeline::augment). It takes
//! [`Step`]s such as colour jitter and RandAugment, an [`Erasing`], an [`Interpolation`] and a
//! [`Layout`]. Its page lists the torchvision transform that each setting matches.
//!
//! **To make several views of each image**, use [`augment_views`](crate::Pipeline::augment_views).
//!
//! **To move masks, boxes and points with an image**, draw a [`Geometry`].
//!
//! **To keep each image's aspect ratio**, cut it into [`Patches`], which lie in a [`PatchGrid`]. Or
//! batch images by the nearest size among [`AspectBuckets`].
//!
//! **To apply MixUp or CutMix**, give a [`BatchMix`] to `mix_batch`.
//!
//! **To control decoding**, use a [`Decoder`]. It also decodes one file to an [`Image`], or reads
//! only its [`ImageHeader`].
//!
//! **To make later epochs faster**, keep a [`JpegIndex`], or the decoded images in an
//! [`ImageCache`].
//!
//! **To finish images on a GPU**, use [`augment_deferred`](crate::Pipeline::augment_deferred). For
//! a data set that stays on the device, use
//! [`augment_resident`](crate::Pipeline::augment_resident).

mod annotated;
mod aspect;
mod augment;
mod batch_mix;
mod cache;
mod channel;
mod colour;
mod crop;
mod crop_decoder;
mod decode;
mod erasing;
mod folder;
mod header;
mod image;
mod index;
mod list;
mod medium;
mod mixing;
mod on_device;
mod orientation;
mod patches;
mod planes;
mod render;
mod resample;
mod simd;
mod steps;
mod tags;
mod transform;
mod views;
mod write;

pub use annotated::{AnnotatedImages, Annotations};
pub use aspect::AspectBuckets;
pub use batch_mix::BatchMix;
pub use cache::ImageCache;
pub use channel::Channel;
pub use crop::Interpolation;
pub use decode::Decoder;
pub use erasing::Erasing;
pub use folder::ImageFolder;
pub use header::ImageHeader;
pub use image::{Image, ImageSource};
pub use index::JpegIndex;
pub use list::ImageList;
pub use on_device::{DeferredImage, DeferredImages, ResidentImage, ResidentImages};
pub use patches::{PatchGrid, Patches};
pub use steps::Step;
pub use transform::{BoxFormat, Geometry, Transform};
pub use views::Views;
pub use write::Layout;
