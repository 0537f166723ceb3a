//! `ImageFolder`, a data set of image files with one folder for each class.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::classes::{GivenClasses, Subfolders};
use super::file::ImageFiles;
use super::listing::Listing;
use crate::checkpoint::{FileList, Refusal};
use crate::dataset::{AnyDataset, Dataset, EarlierRule, Lineage, out_of_bounds};
use crate::error::{BoxError, Error, Place, Result};
use crate::rng::digest;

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
pub struct ImageFolder {
    listing: Arc<Listing>,
    /// The classes of the program or of the training folder, if they are not the subfolders.
    given: Option<Arc<GivenClasses>>,
    /// Whether the program has given the classes.
    is_stated: bool,
    /// Set if it has not, and the labels would probably be wrong.
    refusal: Option<Refusal>,
}

impl ImageFolder {
    /// Lists the images below each subfolder of `root`, at any depth.
    ///
    /// # Errors
    ///
    /// If a folder cannot be read, or no subfolder has an image.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let mut folder = Self::of(Listing::new(root.as_ref(), true)?.into());
        let strays = folder.listing.strays;
        match folder.subfolders().classes(root.as_ref(), strays) {
            Ok(given) => folder.given = given.map(Arc::new),
            Err(cause) => folder.refusal = Some(Refusal::new(&Error::config(cause))),
        }
        Ok(folder)
    }

    /// Lists every image below `root`, each with the label 0.
    ///
    /// # Errors
    ///
    /// If a folder cannot be read, or there is no image.
    pub fn unlabelled(root: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::of(Listing::new(root.as_ref(), false)?.into()))
    }

    fn of(listing: Arc<Listing>) -> Self {
        Self {
            listing,
            given: None,
            is_stated: false,
            refusal: None,
        }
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
    pub fn with_classes(mut self, classes: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let names = Vec::from_iter(classes.into_iter().map(|name| name.as_ref().to_owned()));
        let given = self.subfolders().number_by(names);
        let given = given.map_err(|error| error.at(Place::file(&self.listing.root)))?;
        (self.given, self.is_stated, self.refusal) = (given.map(Arc::new), true, None);
        Ok(self)
    }

    fn subfolders(&self) -> Subfolders<'_> {
        let filled = self.listing.files.iter().map(|&(_, subfolder)| subfolder);
        Subfolders::new(&self.listing.subfolders, filled)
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
        self.refusal.as_ref().map_or(Ok(()), Refusal::check)?;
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

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        let given = self.given.iter().flat_map(|given| &given.names);
        let digest = given.fold(self.listing.digest, |hash, name| {
            digest(hash, name.as_bytes())
        });
        format!("images {digest:016x} in {} classes", self.classes().len())
    }
}

impl Lineage<(Bytes, u32)> for ImageFolder {
    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<(Bytes, u32)>> {
        let EarlierRule::Files(was) = rule else {
            return None;
        };
        let earlier = Self {
            given: self.given.clone().filter(|_| self.is_stated),
            ..Self::of(self.listing.earlier()?)
        };
        was.contains(&earlier.identity())
            .then(|| Box::new(earlier) as _)
    }

    fn file_lists(&self) -> Vec<FileList> {
        let Listing { root, files, .. } = &*self.listing;
        vec![FileList::new(ImageFiles {
            root: root.as_path().into(),
            files: files.clone(),
            refusal: self.refusal.clone(),
        })]
    }
}

impl fmt::Debug for ImageFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} images in {:?}", self.len(), self.listing.root)
    }
}
