//! `ImageFolder`, a data set of image files with one folder for each class.

use std::fmt;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use crate::dataset::{Dataset, out_of_bounds};
use crate::error::{BoxError, Error, ErrorKind, Place, Result, warning};
use crate::formats::FileFormat;
use crate::io::{Version, entries, walk};
use crate::rng::{derive, digest};

/// Images in a folder for each class, as `(the file's bytes, label)`. Clones share the list.
///
/// Labels number the subfolders in sorted order. Hidden files, and those not named as
/// images, are left out.
///
/// A file that has been removed or changed since it was listed, or that cannot be read, is a fatal
/// error. It is not a bad sample, because the fault is not in its bytes. A link that was already
/// broken when it was listed is a bad sample.
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::vision::{ImageFolder, Transform};
///
/// # let root = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/resume/fixtures/data/images");
/// let images = ImageFolder::open(root)?;
/// assert_eq!(images.classes(), ["a", "b"]);
/// let samples = images.shuffle().pipeline().augment::<u8>(Transform::resize(8, 8));
/// let (batch, _labels) = samples.batch(4).collate().blocking_next().unwrap()?;
/// assert_eq!(batch.shape(), [4, 3, 8, 8]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone)]
pub struct ImageFolder(Arc<Listing>);

#[derive(Default)]
struct Listing {
    root: PathBuf,
    classes: Vec<String>,
    files: Vec<ImageFile>,
    /// A hash of the files' paths and sizes, which identifies the data in a checkpoint.
    digest: u64,
}

struct ImageFile {
    /// The path below the root.
    name: Box<Path>,
    label: u32,
    /// This is `None` if the file could not be examined, as when it is a broken link.
    version: Option<Version>,
    was_broken_link: bool,
}

impl ImageFile {
    fn read(&self, root: &Path) -> Result<Bytes> {
        // Only an error that may pass keeps the kind `Io`, which is retried.
        let failed = |cause: io::Error| match Error::from(cause) {
            error if error.is_skippable() && !self.was_broken_link => {
                error.with_kind(ErrorKind::Source)
            }
            error => error,
        };
        let path = root.join(&self.name);
        let bytes = match &self.version {
            Some(version) => {
                version.read_all(&mut File::open(&path).map_err(failed)?, &path, failed)?
            }
            None => std::fs::read(&path).map_err(failed)?,
        };
        Ok(bytes.into())
    }
}

/// Whether the name is an image's. Formats that we cannot decode count too, so that such a file
/// gives an error and is not silently left out.
fn is_image(path: &Path) -> bool {
    let is_other = |end: &std::ffi::OsStr| {
        ["bmp", "gif", "tif", "tiff", "ppm", "pgm", "avif", "heic"]
            .iter()
            .any(|known| end.eq_ignore_ascii_case(known))
    };
    FileFormat::of_name(path) == Some(FileFormat::Image) || path.extension().is_some_and(is_other)
}

impl Listing {
    fn add(&mut self, path: &Path, label: usize) -> Result<()> {
        if is_image(path) {
            let name = path.strip_prefix(&self.root).unwrap_or(path);
            // A broken link fails once it is loaded.
            let metadata = path.metadata().ok();
            let sized = derive(self.digest, metadata.as_ref().map_or(0, |file| file.len()));
            self.digest = name
                .iter()
                .fold(sized, |hash, part| digest(hash, part.as_encoded_bytes()));
            self.files.push(ImageFile {
                name: name.into(),
                label: label as u32,
                version: metadata.as_ref().map(Version::of),
                was_broken_link: metadata.is_none() && path.is_symlink(),
            });
        }
        Ok(())
    }

    fn finish(mut self, otherwise: &str) -> Result<ImageFolder> {
        if self.files.is_empty() {
            return Err(Error::config(otherwise).at(Place::file(self.root)));
        }
        self.files.shrink_to_fit();
        Ok(ImageFolder(Arc::new(self)))
    }
}

impl ImageFolder {
    /// Lists the images below each subfolder of `root`, at any depth.
    ///
    /// # Errors
    ///
    /// If a folder cannot be read, or no subfolder has an image.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        let (mut listing, mut strays) = (
            Listing {
                root: root.into(),
                ..Listing::default()
            },
            0,
        );
        for (name, _) in entries(root)? {
            let (path, label) = (root.join(&name), listing.classes.len());
            if path.is_dir() {
                listing.classes.push(name.to_string_lossy().into_owned());
                walk(&path, usize::MAX, &mut |file| listing.add(file, label))?;
            } else {
                strays += usize::from(is_image(&path));
            }
        }
        if strays > 0 {
            warning!(
                "{strays} images in {} are in no class, and are left out",
                root.display()
            );
        }
        listing.finish("no subfolder holds an image; for images with no classes, use `ImageFolder::unlabelled`")
    }

    /// Lists every image below `root`, each with the label 0.
    ///
    /// # Errors
    ///
    /// If a folder cannot be read, or there is no image.
    pub fn unlabelled(root: impl AsRef<Path>) -> Result<Self> {
        let mut listing = Listing {
            root: root.as_ref().into(),
            ..Listing::default()
        };
        walk(root.as_ref(), usize::MAX, &mut |file| listing.add(file, 0))?;
        listing.finish("there is no image below this folder")
    }

    /// The name of each label.
    pub fn classes(&self) -> &[String] {
        &self.0.classes
    }

    /// Each sample's label, without reading its file, as [`Dataset::weighted`] needs.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = u32> {
        self.0.files.iter().map(|file| file.label)
    }
}

impl Dataset for ImageFolder {
    type Item = (Bytes, u32);

    fn len(&self) -> usize {
        self.0.files.len()
    }

    fn load(&self, index: usize) -> Result<(Bytes, u32), BoxError> {
        let file = self
            .0
            .files
            .get(index)
            .ok_or_else(|| out_of_bounds(index, self.len()))?;
        Ok((file.read(&self.0.root)?, file.label))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(self.0.root.join(&self.0.files.get(index)?.name))
    }

    fn identity(&self) -> String {
        format!(
            "images {:016x} in {} classes",
            self.0.digest,
            self.0.classes.len()
        )
    }
}

impl fmt::Debug for ImageFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} images in {:?}", self.len(), self.0.root)
    }
}
