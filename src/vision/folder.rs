//! `ImageFolder`, a data set of image files with one folder for each class.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::classes::{GivenClasses, are_splits};
use super::file::{ImageFile, ImageFiles};
use crate::checkpoint::FileList;
use crate::dataset::{Dataset, out_of_bounds};
use crate::error::{BoxError, Error, Place, Result, warning};
use crate::formats::FileFormat;
use crate::io::{entries, walk};
use crate::rng::digest;

/// Images in a folder for each class, as `(the file's bytes, label)`. Clones share the list.
///
/// Labels number the subfolders in sorted order, unless you call
/// [`with_classes`](Self::with_classes). Hidden files, and those not named as images, are left out.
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
pub struct ImageFolder {
    listing: Arc<Listing>,
    /// The classes that the program gave, if they are not the subfolders.
    given: Option<Arc<GivenClasses>>,
}

#[derive(Default)]
struct Listing {
    root: PathBuf,
    subfolders: Vec<String>,
    /// Each file, and the index of its subfolder.
    files: Arc<Vec<(ImageFile, u32)>>,
    digest: u64,
}

/// Whether the name is an image's. Formats that we cannot decode count too, so that such a file
/// gives an error and is not silently left out.
fn is_image(path: &Path) -> bool {
    let is_other = |end: &std::ffi::OsStr| {
        ["avif", "heic"]
            .iter()
            .any(|known| end.eq_ignore_ascii_case(known))
    };
    FileFormat::of_name(path) == Some(FileFormat::Image) || path.extension().is_some_and(is_other)
}

impl Listing {
    fn files_mut(&mut self) -> &mut Vec<(ImageFile, u32)> {
        Arc::get_mut(&mut self.files).expect("a listing is shared only once it is whole")
    }

    fn add(&mut self, path: &Path, subfolder: usize) -> Result<()> {
        if is_image(path) {
            let name = path.strip_prefix(&self.root).unwrap_or(path);
            let file = ImageFile::examine(path, name, Path::is_symlink, &mut self.digest);
            self.files_mut().push((file, subfolder as u32));
        }
        Ok(())
    }

    fn finish(mut self, otherwise: &str) -> Result<ImageFolder> {
        if self.files.is_empty() {
            return Err(Error::config(otherwise).at(Place::file(self.root)));
        }
        self.files_mut().shrink_to_fit();
        Ok(ImageFolder {
            listing: Arc::new(self),
            given: None,
        })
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
            let (path, index) = (root.join(&name), listing.subfolders.len());
            if path.is_dir() {
                listing.subfolders.push(name.to_string_lossy().into_owned());
                walk(&path, usize::MAX, &mut |file| listing.add(file, index))?;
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
        if are_splits(&listing.subfolders) {
            warning!(
                "the classes of {} are {:?}, which look like splits; open one of those folders instead",
                root.display(),
                listing.subfolders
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

    /// Labels the images by the place of their subfolder's name in `classes`.
    ///
    /// Give each split the classes of the training set. Otherwise, one that lacks a class numbers
    /// the rest differently.
    ///
    /// ```
    /// use feedrail::vision::ImageFolder;
    ///
    /// # let root = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/resume/fixtures/data/images");
    /// let images = ImageFolder::open(root)?.with_classes(["absent", "a", "b"])?;
    /// assert_eq!(images.labels().max(), Some(2));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a class is listed twice, a subfolder with images is not listed, or the images are
    /// [`unlabelled`](Self::unlabelled).
    pub fn with_classes(mut self, classes: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let Listing {
            root,
            subfolders,
            files,
            ..
        } = &*self.listing;
        let names = Vec::from_iter(classes.into_iter().map(|name| name.as_ref().to_owned()));
        let filled = files.iter().map(|&(_, subfolder)| subfolder);
        let given = GivenClasses::new(names, subfolders, filled);
        let given = given.map_err(|error| error.at(Place::file(root)))?;
        self.given = (given.names != *subfolders).then(|| Arc::new(given));
        Ok(self)
    }

    /// The name of each label.
    pub fn classes(&self) -> &[String] {
        (self.given.as_ref()).map_or(&self.listing.subfolders, |given| &given.names)
    }

    /// Each sample's label, without reading its file, as [`Dataset::weighted`] needs.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = u32> {
        self.listing
            .files
            .iter()
            .map(|&(_, subfolder)| self.label_of(subfolder))
    }

    fn label_of(&self, subfolder: u32) -> u32 {
        (self.given.as_ref()).map_or(subfolder, |given| given.labels[subfolder as usize])
    }
}

impl Dataset for ImageFolder {
    type Item = (Bytes, u32);

    fn len(&self) -> usize {
        self.listing.files.len()
    }

    fn load(&self, index: usize) -> Result<(Bytes, u32), BoxError> {
        let (file, subfolder) = self
            .listing
            .files
            .get(index)
            .ok_or_else(|| out_of_bounds(index, self.len()))?;
        Ok((file.read(&self.listing.root)?, self.label_of(*subfolder)))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(
            self.listing
                .root
                .join(&self.listing.files.get(index)?.0.name),
        )
    }

    fn file_lists(&self) -> Vec<FileList> {
        let Listing { root, files, .. } = &*self.listing;
        vec![FileList::new(ImageFiles(
            root.as_path().into(),
            files.clone(),
        ))]
    }

    fn identity(&self) -> String {
        let given = self.given.iter().flat_map(|given| &given.names);
        let digest = given.fold(self.listing.digest, |hash, name| {
            digest(hash, name.as_bytes())
        });
        format!("images {digest:016x} in {} classes", self.classes().len())
    }
}

impl fmt::Debug for ImageFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} images in {:?}", self.len(), self.listing.root)
    }
}
