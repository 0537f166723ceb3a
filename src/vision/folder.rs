//! `ImageFolder`, a data set of image files with one folder for each class.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::classes::{GivenClasses, Subfolders};
use super::file::{ImageFile, ImageFiles};
use crate::checkpoint::FileList;
use crate::dataset::{Dataset, out_of_bounds};
use crate::error::{BoxError, Error, Place, Result};
use crate::formats::FileFormat;
use crate::io::{entries, walk};
use crate::rng::digest;

/// Images in a folder for each class, as `(the file's bytes, label)`. Clones share the list.
///
/// Labels number the subfolders in sorted order. A folder such as `val` takes the numbers of the
/// `train` beside it. Hidden files, and those not named as images, are left out.
///
/// Where the subfolders do not look like classes, no sample loads until
/// [`with_classes`](Self::with_classes) says that they are.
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
    /// The classes of the program or of the training folder, if they are not the subfolders.
    given: Option<Arc<GivenClasses>>,
    /// Why the labels would probably be wrong, unless the program has given the classes.
    doubt: Option<Arc<str>>,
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
    const OTHERS: &str = "apng avif dcm dib exr hdp heic heif j2c j2k jfi jif jls jp2 jpf jpx jxl jxr pam qoi tga wdp";
    let is_other = |end: &OsStr| {
        OTHERS
            .split(' ')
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
            doubt: None,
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
        let mut folder = listing.finish("no subfolder holds an image; for images with no classes, use `ImageFolder::unlabelled`")?;
        let found = folder.subfolders();
        match found.classes(root, folder.len(), strays) {
            Ok(given) => folder.given = given.map(Arc::new),
            Err(doubt) => folder.doubt = Some(doubt.into()),
        }
        Ok(folder)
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
        (self.given, self.doubt) = (given.map(Arc::new), None);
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
        if let Some(doubt) = &self.doubt {
            return Err(Error::config(doubt.to_string()).into());
        }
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
