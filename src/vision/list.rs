//! `ImageList`, a data set of image files that the program names.

use std::path::Path;

use bytes::Bytes;

use super::medium::Images;
use crate::error::Result;
use crate::media::{List, forward_dataset};

/// Images from a list of paths and labels, as `(the file's bytes, label)`. Clones share the list.
///
/// A label may be anything, such as a class, some boxes or the path of a mask. Errors name the image's
/// path, also in later stages. A checkpoint knows the list by its paths, their sizes and a sample
/// of their content, and not by the labels.
///
/// A file that is missing when the list is made is a bad sample. One that goes or changes later is a
/// fatal error, as in an [`ImageFolder`](super::ImageFolder).
///
/// ```no_run
/// use feedrail::formats::Csv;
/// use feedrail::prelude::*;
/// use feedrail::vision::{ImageList, Transform};
///
/// let rows: Vec<(String, u32)> = Csv::open("train.csv")?.pipeline().into_iter().collect::<Result<_, _>>()?;
/// let images = ImageList::new("photos", rows)?.shuffle().pipeline()
///     .augment::<u8>(Transform::random_resized_crop(224));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone)]
pub struct ImageList<L>(List<Images, L>);

impl<L> ImageList<L> {
    /// Looks up each file, and reads none. A path that is not absolute starts from `root`.
    ///
    /// # Errors
    ///
    /// If the list is empty, or all its files are missing. If only some are, there is a warning.
    pub fn new(
        root: impl AsRef<Path>,
        entries: impl IntoIterator<Item = (impl AsRef<Path>, L)>,
    ) -> Result<Self> {
        List::new(root.as_ref(), entries).map(Self)
    }

    /// Each sample's label, without reading its file, as
    /// [`Dataset::weighted`](crate::Dataset::weighted) needs.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &L> {
        self.0.labels()
    }
}

forward_dataset!(ImageList<L>, (Bytes, L));
