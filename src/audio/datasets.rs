//! The data sets of sound files.

use std::path::Path;

use super::clip::Clip;
use super::content::Content;
use crate::error::Result;
use crate::formats::SOUNDS;
use crate::media::{Folder, List, ListedFiles, Medium, forward_dataset, has_extension_among};

#[derive(Clone)]
struct Clips;

impl Medium for Clips {
    type Item = Clip;

    const NOUN: &str = "clip";
    const FOLDER: &str = "AudioFolder";
    const LIST: &str = "AudioList";

    fn is_named(path: &Path) -> bool {
        has_extension_among(path, SOUNDS)
    }

    fn load<L: Send + Sync + 'static>(listed: &ListedFiles<L>, index: usize) -> Result<Clip> {
        Clip::open(Content::of_file(listed, index)?)
    }
}

/// Sound files in a folder for each class, as `(clip, label)`. Clones share the list.
///
/// Labels number the subfolders in sorted order, and a folder such as `val` takes the numbers of the
/// `train` beside it. Where the subfolders do not look like classes, no sample loads until
/// [`with_classes`](Self::with_classes) says that they are.
///
/// Hidden files, and those not named as sound, are left out. Those in a format that a [`Clip`] does
/// not support are listed all the same, so that none is left out unseen. A file that has been removed
/// or [changed](crate::formats::Files#files-that-change) since it was listed is a fatal error.
///
/// ```no_run
/// use feedrail::audio::AudioFolder;
/// use feedrail::prelude::*;
///
/// let words = AudioFolder::open("commands/train")?;
/// let (clip, label) = words.load(0)?;
/// println!("{} takes {} s", words.classes()[label as usize], clip.seconds());
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone)]
pub struct AudioFolder(Folder<Clips>);

impl AudioFolder {
    /// Lists the clips below each subfolder of `root`, at any depth.
    ///
    /// # Errors
    ///
    /// If a folder cannot be read, or no subfolder has a clip.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        Folder::open(root.as_ref()).map(Self)
    }

    /// Lists every clip below `root`, each with the label 0.
    ///
    /// # Errors
    ///
    /// If a folder cannot be read, or there is no clip.
    pub fn unlabelled(root: impl AsRef<Path>) -> Result<Self> {
        Folder::unlabelled(root.as_ref()).map(Self)
    }

    /// Labels the clips by the place of their subfolder's name in `classes`.
    ///
    /// # Errors
    ///
    /// If a class is listed twice, a subfolder with clips is not listed, or the clips are
    /// [`unlabelled`](Self::unlabelled).
    pub fn with_classes(self, classes: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        self.0.with_classes(classes).map(Self)
    }

    /// The name of each label.
    pub fn classes(&self) -> &[String] {
        self.0.classes()
    }

    /// Each sample's label, without reading its file.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = u32> {
        self.0.labels()
    }
}

forward_dataset!(AudioFolder, (Clip, u32));

/// Sound files from a list of paths and labels, as `(clip, label)`. Clones share the list.
///
/// A label may be anything, such as a transcript. A checkpoint knows the list by its paths, their
/// sizes and a sample of their content, and not by the labels. A file that is missing when the list is
/// made is a bad sample. One that goes or changes later is a fatal error.
///
/// A file may be listed many times, as for the segments of a long recording:
///
/// ```no_run
/// use feedrail::audio::AudioList;
/// use feedrail::prelude::*;
///
/// let segments = [("talk.flac", (0.0..2.5, "Hello.")), ("talk.flac", (2.5..4.0, "Welcome."))];
/// let sentences = AudioList::new("talks", segments)?
///     .try_map(|(clip, (seconds, text))| feedrail::ok((clip.crop(seconds)?, text)));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone)]
pub struct AudioList<L>(List<Clips, L>);

impl<L> AudioList<L> {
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

    /// Each sample's label, without reading its file.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &L> {
        self.0.labels()
    }
}

forward_dataset!(AudioList<L>, (Clip, L));
