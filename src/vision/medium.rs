//! Which files are images, and how a data set loads one.

use std::path::Path;

use bytes::Bytes;

use crate::error::Result;
use crate::formats::{FileFormat, RARE_IMAGES};
use crate::media::{ListedFiles, Medium, has_extension_among};

/// The rare extensions that a stored checkpoint may have been limited to.
const EARLIER_RARE: &str = "avif heic";

#[derive(Clone)]
pub(super) struct Images;

impl Medium for Images {
    type Item = Bytes;

    const NOUN: &str = "image";
    const FOLDER: &str = "ImageFolder";
    const LIST: &str = "ImageList";

    fn is_named(path: &Path) -> bool {
        is_common(path) || has_extension_among(path, RARE_IMAGES)
    }

    fn was_named(path: &Path) -> bool {
        is_common(path) || has_extension_among(path, EARLIER_RARE)
    }

    fn load<L>(listed: &ListedFiles<L>, index: usize) -> Result<Bytes> {
        listed.files[index].0.read(&listed.root)
    }
}

fn is_common(path: &Path) -> bool {
    FileFormat::of_name(path) == Some(FileFormat::Image)
}
