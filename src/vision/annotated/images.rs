//! `AnnotatedImages`, a data set of images with the labels of COCO or YOLO.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use super::annotations::Annotations;
use super::categories::Categories;
use super::entry::{Entry, Origin};
use super::{coco, yolo};
use crate::checkpoint::FileList;
use crate::dataset::{Dataset, Lineage};
use crate::error::{BoxError, Error, Place, Result, bad_sample};
use crate::vision::{Decoder, ImageList};

/// Images with the labels of COCO or YOLO, as `(the file's bytes, annotations)`. Clones share the labels.
///
/// All the labels are read at the start, and an image that has none is kept. Their files may have a
/// byte-order mark and any line breaks. A checkpoint is refused if what they say has changed, or the
/// classes have. The images are read as those of an [`ImageList`] are.
///
/// ```no_run
/// use feedrail::prelude::*;
/// use feedrail::vision::{AnnotatedImages, BoxFormat};
///
/// let train = AnnotatedImages::open_coco("annotations/instances_train2017.json", "train2017")?;
/// let (_photo, annotations) = train.load(0)?;
/// for (&label, corners) in annotations.labels().iter().zip(annotations.boxes(BoxFormat::Xyxy).rows()) {
///     println!("a {} at {corners:?}", train.classes()[label as usize]);
/// }
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone)]
pub struct AnnotatedImages {
    images: ImageList<Arc<Entry>>,
    categories: Arc<Categories>,
    /// The digest of the entries.
    digest: u64,
    /// Why no sample loads until the program has given the classes.
    refusal: Option<Arc<str>>,
}

impl AnnotatedImages {
    /// Reads COCO's JSON of instances or of captions, whose `file_name`s start from the folder `images`.
    ///
    /// The file may be compressed. It is parsed as it is read, and the labels then take about as much
    /// memory as its text, or less. Keypoints are left out.
    ///
    /// # Classes
    ///
    /// Classes number all the file's categories from 0, in the order of their ids, and
    /// [`category_id`](Self::category_id) leads back.
    ///
    /// A file for validation or tests takes the numbers of its training file, by the categories' names.
    /// That is the file whose path has `train` in place of such a word as `val`, in its name or its
    /// folder's. If it lacks a class that has objects here, no sample loads
    /// until you call [`with_classes`](Self::with_classes).
    ///
    /// # Errors
    ///
    /// If the file is not such JSON, an image's or a category's id is repeated, an id leads nowhere,
    /// all its boxes are shares of their images, or no image is found. The error
    /// names the entry, as in `annotations[12]`, counted from 0.
    ///
    /// An image is a bad sample if its `width` and `height` are not its file's, or if it has a `bbox`
    /// that cannot be one. A damaged mask is an error only of [`Annotations::masks`].
    pub fn open_coco(annotations: impl AsRef<Path>, images: impl AsRef<Path>) -> Result<Self> {
        let (entries, categories) = coco::read(annotations.as_ref())?;
        let own = Self::new(images.as_ref(), entries, categories)?;
        let training =
            (!own.classes().is_empty()).then(|| coco::classes_of_training(annotations.as_ref()));
        let Some((path, classes)) = training.flatten() else {
            return Ok(own);
        };
        let numbered = classes.and_then(|classes| own.clone().with_classes(classes));
        Ok(numbered.unwrap_or_else(|cause| {
            let cause = format!(
                "{} cannot take the classes of {}: {cause}. Give both the same list in `with_classes`",
                annotations.as_ref().display(),
                path.display()
            );
            let refusal = Some(cause.into());
            Self { refusal, ..own }
        }))
    }

    /// Lists the images below a folder such as `images/train`, and reads YOLO's labels for each.
    ///
    /// Those of `images/train/1.jpg` are in `labels/train/1.txt`, or else in `images/train/1.txt`. The
    /// name may differ in case, or be `1.jpg.txt`. An image with no such file has no objects. A line has a class, and then a box in
    /// [YOLO's format](crate::vision::BoxFormat::Yolo) or the corners of a polygon, which also give
    /// its box. If the data set's YAML has a `kpt_shape`, the keypoints after a box are left out.
    ///
    /// # Classes
    ///
    /// Classes keep the lines' numbers. Their names come from a YAML file with `names`, or from
    /// `classes.txt`, `classes.names` or `obj.names` among the labels or in the data set's folder. If
    /// there is none, [`classes`](Self::classes) is empty until you call
    /// [`with_classes`](Self::with_classes).
    ///
    /// # Errors
    ///
    /// If there is no image or no file of labels, a file is not text, the folder holds several
    /// splits, or YAML files disagree and none is called `data.yaml`. A line that is wrong makes its image a bad sample, whose error has the file and the line.
    pub fn open_yolo(images: impl AsRef<Path>) -> Result<Self> {
        let (entries, categories) = yolo::read(images.as_ref())?;
        Self::new(images.as_ref(), entries, categories)
    }

    fn new(root: &Path, entries: Vec<(PathBuf, Entry)>, categories: Categories) -> Result<Self> {
        let digest = (entries.iter()).fold(0, |hash, (_, entry)| entry.digest(hash));
        let shared = (entries.into_iter()).map(|(name, entry)| (name, Arc::new(entry)));
        Ok(Self {
            images: ImageList::new(root, shared)?,
            categories: Arc::new(categories),
            digest,
            refusal: None,
        })
    }

    /// Numbers the classes by the places of their names in `classes`. If the labels name no classes,
    /// these are the names of their numbers.
    ///
    /// # Errors
    ///
    /// If a class is listed twice, or one that has objects is not listed.
    pub fn with_classes(mut self, classes: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let names = Vec::from_iter(classes.into_iter().map(|name| name.as_ref().to_owned()));
        let objects = self.images.labels().flat_map(|entry| &entry.objects);
        let numbered = (self.categories).numbered_by(names, objects.map(|it| it.category))?;
        (self.categories, self.refusal) = (Arc::new(numbered), None);
        Ok(self)
    }

    /// The name of each class.
    pub fn classes(&self) -> &[String] {
        &self.categories.classes
    }

    /// The file's own id for a class, as a file of results needs it. It is `None` if the file has no
    /// such category.
    pub fn category_id(&self, class: u32) -> Option<i64> {
        self.categories.id_of(class)
    }

    /// The classes of each image's objects, without reading its file, as [`Dataset::weighted`] or
    /// [`Dataset::subset`] needs.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = Vec<u32>> {
        self.images.labels().map(|entry| self.classes_of(entry))
    }

    fn classes_of(&self, entry: &Entry) -> Vec<u32> {
        let ids = entry.objects.iter().map(|object| object.category);
        Vec::from_iter(
            ids.map(|id| (self.categories.class_of(id)).expect("each used id has a class")),
        )
    }
}

/// The width and height of the image that an entry's labels were made for.
fn size_of(entry: &Entry, image: &[u8]) -> Result<[usize; 2]> {
    let header = Decoder::new().max_pixels(usize::MAX).header(image)?;
    let (width, height) = (header.width, header.height);
    let Origin::Coco(path, stated) = &entry.origin else {
        return Ok([width, height]);
    };
    let stored = (header.orientation >= 5).then_some([height, width]);
    let mut sizes = [[width, height]].into_iter().chain(stored);
    let found = sizes.find(|size| size.map(|side| side as u64) == *stated);
    found.ok_or_else(|| {
        let ([columns, rows], place) = (stated, Place::file(&**path));
        bad_sample(format!(
            "the image has {width}×{height} pixels, but {place} gives {columns}×{rows} for it, under \
             the id {}; if the images were resized, their labels must be too",
            entry.id
        ))
    })
}

impl Dataset for AnnotatedImages {
    type Item = (Bytes, Annotations);

    fn len(&self) -> usize {
        self.images.len()
    }

    fn load(&self, index: usize) -> Result<(Bytes, Annotations), BoxError> {
        if let Some(cause) = &self.refusal {
            return Err(Error::config(&**cause).into());
        }
        let (image, entry) = self.images.load(index)?;
        if let Some((number, cause)) = &entry.fault {
            return Err(entry.origin.refuse(*number, cause).into());
        }
        let (classes, size) = (self.classes_of(&entry), size_of(&entry, &image)?);
        Ok((image, Annotations::new(entry, classes, size)))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.images.path(index)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        let digest = self.categories.digest(self.digest);
        format!("annotations {digest:016x} of {}", self.images.identity())
    }
}

impl Lineage<(Bytes, Annotations)> for AnnotatedImages {
    fn file_lists(&self) -> Vec<FileList> {
        self.images.lineage().file_lists()
    }
}

impl fmt::Debug for AnnotatedImages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?}, annotated in {} classes",
            self.images,
            self.classes().len()
        )
    }
}
