//! `Entry`, what a file of labels says about one image.

use std::path::Path;
use std::sync::Arc;

use super::shape::Shape;
use crate::error::{Error, FilePlace, Place, bad_sample};
use crate::rng::{derive, digest};
use crate::vision::BoxFormat;

pub(super) struct Entry {
    pub(super) id: Box<str>,
    pub(super) origin: Origin,
    pub(super) objects: Vec<Object>,
    pub(super) captions: Vec<String>,
    /// The number of the first object that could not be read, and why. It makes the image a bad sample.
    pub(super) fault: Option<(u64, Box<str>)>,
}

/// The file that an entry comes from.
pub(super) enum Origin {
    /// It states the image's width and height, and its boxes are in pixels.
    Coco(Arc<Path>, [u64; 2]),
    /// Its boxes are shares of the image.
    Yolo(Box<Path>),
}

pub(super) struct Object {
    /// Its index among COCO's annotations, or its line in YOLO's file.
    pub(super) number: u64,
    /// The file's own number for its class.
    pub(super) category: i64,
    /// Its box, in the origin's format.
    pub(super) numbers: [f32; 4],
    pub(super) is_crowd: bool,
    pub(super) shape: Shape,
}

impl Origin {
    pub(super) fn box_format(&self) -> BoxFormat {
        match self {
            Self::Coco(..) => BoxFormat::Xywh,
            Self::Yolo(_) => BoxFormat::Yolo,
        }
    }

    /// The error for the object of this number.
    pub(super) fn refuse(&self, number: u64, cause: impl std::fmt::Display) -> Error {
        match self {
            Self::Coco(path, _) => {
                bad_sample(format!("annotations[{number}]: {cause}")).at(Place::file(&**path))
            }
            Self::Yolo(path) => {
                let line = Place::from(FilePlace {
                    line: Some(number),
                    ..FilePlace::default()
                });
                bad_sample(cause.to_string()).at(line.or(Place::file(&**path)))
            }
        }
    }
}

impl Entry {
    /// Folds what it says into a running hash, and not how or where the file says it.
    pub(super) fn digest(&self, hash: u64) -> u64 {
        let mut hash = digest(hash, self.id.as_bytes());
        if let Origin::Coco(_, size) = self.origin {
            hash = size.into_iter().fold(hash, derive);
        }
        for object in &self.objects {
            let numbers = object.numbers.map(|number| number.to_bits().into());
            let words = [object.category as u64, object.is_crowd.into()];
            hash = object
                .shape
                .digest(numbers.into_iter().chain(words).fold(hash, derive));
        }
        let captions = self.captions.iter().map(String::as_bytes);
        derive(captions.fold(hash, digest), self.fault.is_some().into())
    }
}
