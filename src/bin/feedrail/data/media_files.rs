//! Files of images or sound: one, a pattern of them, or a folder of classes.

use std::path::{Path, PathBuf};

use feedrail::audio::AudioFolder;
use feedrail::formats::Files;
use feedrail::prelude::*;
use feedrail::vision::ImageFolder;
use feedrail::{BoxError, Place, Result};

use crate::failure::wrong_call;
use crate::media::Medium;
use crate::value::Value;

/// The field that has a file's class.
pub const LABEL: &str = "label";

/// Its records have the layout that `datasets` gives such a folder.
pub struct MediaFiles {
    pub medium: Medium,
    /// The folder that holds just these files, if there is one.
    pub folder: Option<PathBuf>,
    pub paths: Vec<PathBuf>,
    /// These two are empty if the subfolders are no classes.
    labels: Vec<u32>,
    pub classes: Vec<String>,
}

impl MediaFiles {
    /// `files` are those that are `listed`, or a split of them. `root` is the folder that was listed,
    /// if just one was.
    pub fn open(
        medium: Medium,
        root: Option<&Path>,
        files: &Files,
        listed: &Files,
    ) -> Result<Self> {
        let folder = match root {
            Some(root) if files.paths().len() == listed.paths().len() => Some(root.to_owned()),
            Some(root) => own_folder(root, files, listed),
            None => None,
        };
        let mut media = Self {
            medium,
            folder: folder.clone(),
            paths: Vec::new(),
            labels: Vec::new(),
            classes: Vec::new(),
        };
        // The two kinds of folder have the same methods, and no trait.
        macro_rules! list {
            ($kind:ty, $folder:expr) => {{
                let open = |folder: &Path| {
                    Some((
                        folder.to_owned(),
                        <$kind>::open(folder).and_then(accepted).ok()?,
                    ))
                };
                match open($folder).or_else(|| open(&only_subfolder($folder, files)?)) {
                    Some((folder, labelled)) => {
                        media.folder = Some(folder);
                        media.labels = labelled.labels().collect();
                        media.classes = labelled.classes().into();
                        paths_of(&labelled)
                    }
                    None => paths_of(&<$kind>::unlabelled($folder)?),
                }
            }};
        }
        media.paths = match (&folder, medium) {
            (Some(folder), Medium::Image) => list!(ImageFolder, folder),
            (Some(folder), Medium::Sound) => list!(AudioFolder, folder),
            (None, _) => local_paths(files, medium)?,
        };
        Ok(media)
    }

    pub fn field(&self) -> &'static str {
        match self.medium {
            Medium::Image => "image",
            Medium::Sound => "audio",
        }
    }
}

/// Fails if the folder's subfolders do not look like classes.
fn accepted<D: Dataset + Clone>(folder: D) -> Result<D> {
    folder.clone().pipeline().start().map(|()| folder)
}

fn paths_of(folder: &impl Dataset) -> Vec<PathBuf> {
    Vec::from_iter((0..folder.len()).filter_map(|index| folder.path(index)))
}

/// Those of a pattern. Where some are named as the `medium` is, the rest only describe them.
fn local_paths(files: &Files, medium: Medium) -> Result<Vec<PathBuf>> {
    if let Some(url) = files
        .paths()
        .find(|it| it.to_string_lossy().contains("://"))
    {
        return Err(wrong_call(format!(
            "{}: loose images and clips are read only from a disk; download them, or pack them as tar shards or Parquet",
            Place::file(url)
        )));
    }
    let is_named = |path: &Path| medium_of(path) == Some(medium);
    let has_named = files.paths().any(is_named);
    let is_other = |path: &Path| path.extension().is_some() && !is_named(path);
    let kept = files.paths().filter(|path| !(has_named && is_other(path)));
    Ok(kept.map(Path::to_owned).collect())
}

/// The outermost folder within `root` that holds all of a split's `files`, and no others.
fn own_folder(root: &Path, files: &Files, listed: &Files) -> Option<PathBuf> {
    let count_in = |files: &Files, folder: &Path| {
        let media = files.paths().filter(|path| medium_of(path).is_some());
        media.filter(|path| path.starts_with(folder)).count()
    };
    let first = files.paths().find(|path| medium_of(path).is_some())?;
    let all = count_in(files, Path::new(""));
    let above = first
        .ancestors()
        .skip(1)
        .take_while(|it| it.starts_with(root));
    let own = above.take_while(|folder| count_in(listed, folder) == count_in(files, folder));
    let outermost = own.last().filter(|folder| count_in(files, folder) == all);
    outermost.map(Path::to_owned)
}

/// The subfolder that holds all the images or clips, as a lone `train` does.
fn only_subfolder(folder: &Path, files: &Files) -> Option<PathBuf> {
    let mut media = files.paths().filter(|path| medium_of(path).is_some());
    let subfolder = folder.join(media.next()?.strip_prefix(folder).ok()?.iter().next()?);
    (subfolder.is_dir() && media.all(|path| path.starts_with(&subfolder))).then_some(subfolder)
}

fn medium_of(path: &Path) -> Option<Medium> {
    Medium::of(&path.to_string_lossy(), &[])
}

impl Dataset for MediaFiles {
    type Item = Value;

    fn len(&self) -> usize {
        self.paths.len()
    }

    fn load(&self, index: usize) -> Result<Value, BoxError> {
        let path = &self.paths[index];
        let file = Value::record([
            ("bytes", Value::Bytes(std::fs::read(path)?)),
            ("path", Value::Text(path.to_string_lossy().into())),
        ]);
        let label = self.labels.get(index).map(|&label| (LABEL, label.into()));
        Ok(Value::record(
            [(self.field(), file)].into_iter().chain(label),
        ))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.paths.get(index).cloned()
    }
}
