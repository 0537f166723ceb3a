//! `ImageList`, a data set of image files that the program names.

use std::fmt;
use std::io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::file::{ImageFile, ImageFiles};
use crate::checkpoint::FileList;
use crate::dataset::{Dataset, Lineage, out_of_bounds};
use crate::error::{BoxError, Error, Place, Result, require_local, warning, without_secrets};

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
pub struct ImageList<L> {
    root: Arc<Path>,
    files: Arc<Vec<(ImageFile, L)>>,
    digest: u64,
}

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
        let (root, mut digest) = (root.as_ref(), 0);
        require_local(root)?;
        let files = Vec::from_iter(entries.into_iter().map(|(name, label)| {
            let name = name.as_ref();
            (
                ImageFile::examine(&root.join(name), name, is_missing, &mut digest),
                label,
            )
        }));
        let mut missing = files.iter().filter(|(file, _)| file.was_missing);
        let first = missing
            .next()
            .map(|(file, _)| without_secrets(root.join(&file.name)));
        match (first, 1 + missing.count(), files.len()) {
            (.., 0) => return Err(Error::config("the list of images is empty")),
            (Some(first), missing, all) if missing == all => {
                let cause = format!(
                    "this is missing, as are all {all} images of the list; check the root, and that the paths have their endings"
                );
                return Err(Error::config(cause).at(Place::file(first)));
            }
            (Some(first), missing, all) => warning!(
                "{missing} of the {all} images of a list are missing, and will be bad samples; the first is {first:?}"
            ),
            (None, ..) => {}
        }
        Ok(Self {
            root: root.into(),
            files: files.into(),
            digest,
        })
    }

    /// Each sample's label, without reading its file, as [`Dataset::weighted`] needs.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &L> {
        self.files.iter().map(|(_, label)| label)
    }
}

/// Whether the path names no file, as a blank one does. A file that is only out of reach is not missing.
fn is_missing(path: &Path) -> bool {
    match path.metadata() {
        Ok(found) => found.is_dir(),
        Err(cause) => matches!(
            cause.kind(),
            NotFound | NotADirectory | InvalidFilename | InvalidInput
        ),
    }
}

impl<L: Clone + Send + Sync + 'static> Dataset for ImageList<L> {
    type Item = (Bytes, L);

    fn len(&self) -> usize {
        self.files.len()
    }

    fn load(&self, index: usize) -> Result<(Bytes, L), BoxError> {
        let (file, label) =
            (self.files.get(index)).ok_or_else(|| out_of_bounds(index, self.len()))?;
        Ok((file.read(&self.root)?, label.clone()))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(self.root.join(&self.files.get(index)?.0.name))
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        format!("listed images {:016x}", self.digest)
    }
}

impl<L: Clone + Send + Sync + 'static> Lineage<(Bytes, L)> for ImageList<L> {
    fn file_lists(&self) -> Vec<FileList> {
        let files = ImageFiles {
            root: self.root.clone(),
            files: self.files.clone(),
            refusal: None,
        };
        vec![FileList::new(files)]
    }
}

impl<L> fmt::Debug for ImageList<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} listed images in {:?}", self.files.len(), self.root)
    }
}
