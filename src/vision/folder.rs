//! `ImageFolder`, a data set of image files with one folder for each class.

use std::path::Path;

use bytes::Bytes;

use super::medium::Images;
use crate::error::Result;
use crate::media::{Folder, forward_dataset};

/// Images in a folder for each class, as `(the file's bytes, label)`. Clones share the list.
///
/// Labels number the subfolders in sorted order. Hidden files, and those not named as images, are
/// left out. Images in a format that the [`Decoder`](super::Decoder) does not support are listed
/// all the same, so that none is left out unseen.
///
/// A file that has been removed or [changed](crate::formats::Files#files-that-change) since it was
/// listed, or that cannot be read, is a fatal error, even under `skip_errors` or `replace_errors`.
/// It is not a bad sample, because the fault is not in its bytes. A link that was already broken
/// when it was listed is a bad sample.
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
///
/// # Classes
///
/// A folder such as `val` or `test` takes the numbers of the `train` beside it, so it may lack some
/// classes. The names count [as those of files do](crate::formats::Files::split), so `testSet`
/// finds `trainSet`. The classes may lie up to two folders deeper, as in `val/images` and
/// `train/images`.
///
/// Where the subfolders do not look like classes, no sample loads until
/// [`with_classes`](Self::with_classes) says that they are:
///
/// | The folder has | You probably want |
/// |---|---|
/// | subfolders such as `train` and `val` | to open one of those |
/// | all its images in one subfolder, such as `images` | [`unlabelled`](Self::unlabelled), or an [`ImageList`](super::ImageList) with labels from a file |
/// | images beside its subfolders, which would be left out | the same |
/// | some of the classes of the training folder beside it, and others too | one list of classes for both |
#[derive(Clone)]
pub struct ImageFolder(Folder<Images>);

impl ImageFolder {
    /// Lists the images below each subfolder of `root`, at any depth.
    ///
    /// # Errors
    ///
    /// If a folder cannot be read, or no subfolder has an image.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        Folder::open(root.as_ref()).map(Self)
    }

    /// Lists every image below `root`, each with the label 0.
    ///
    /// # Errors
    ///
    /// If a folder cannot be read, or there is no image.
    pub fn unlabelled(root: impl AsRef<Path>) -> Result<Self> {
        Folder::unlabelled(root.as_ref()).map(Self)
    }

    /// Labels the images by the place of their subfolder's name in `classes`.
    ///
    /// Give the classes of the training set to a split that does not lie beside it. Otherwise, one
    /// that lacks a class numbers the rest differently.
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
    pub fn with_classes(self, classes: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        self.0.with_classes(classes).map(Self)
    }

    /// The name of each label.
    pub fn classes(&self) -> &[String] {
        self.0.classes()
    }

    /// Each sample's label, without reading its file, as
    /// [`Dataset::weighted`](crate::Dataset::weighted) needs.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = u32> {
        self.0.labels()
    }
}

forward_dataset!(ImageFolder, (Bytes, u32));
