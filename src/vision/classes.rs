//! Matches the subfolders of an `ImageFolder` with classes.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::error::{Error, Result};
use crate::formats::folder::split_in;
use crate::io::entries;

/// Classes other than the subfolders in their order.
pub(super) struct GivenClasses {
    pub(super) names: Vec<String>,
    /// The label of each subfolder that has images.
    pub(super) labels: Vec<u32>,
}

pub(super) struct Subfolders<'a> {
    names: &'a [String],
    /// The names of those that have images.
    filled: Vec<&'a String>,
}

impl<'a> Subfolders<'a> {
    /// `of_images` has the index of each image's subfolder, in order.
    pub(super) fn new(names: &'a [String], of_images: impl Iterator<Item = u32>) -> Self {
        let mut filled = Vec::from_iter(of_images);
        filled.dedup();
        let filled = filled.iter().filter_map(|&index| names.get(index as usize));
        let filled = filled.collect();
        Self { names, filled }
    }

    /// Numbers the subfolders by their places in `classes`. It is `None` if that changes nothing.
    pub(super) fn number_by(&self, classes: Vec<String>) -> Result<Option<GivenClasses>> {
        if self.names.is_empty() {
            return Err(Error::config(
                "unlabelled images have no classes; use `ImageFolder::open`",
            ));
        }
        let mut places = HashMap::new();
        for (label, name) in (0..).zip(&classes) {
            if places.insert(name, label).is_some() {
                return Err(Error::config(format!("the class {name:?} is listed twice")));
            }
        }
        if let Some(name) = self.filled.iter().find(|name| !places.contains_key(*name)) {
            return Err(Error::config(format!(
                "the subfolder {name:?} has images, but is not among the {} classes",
                classes.len()
            )));
        }
        let label = |name| places.get(name).copied().unwrap_or_default();
        let labels = self.names.iter().map(label).collect();
        Ok((classes != self.names).then_some(GivenClasses {
            names: classes,
            labels,
        }))
    }

    /// The classes of `root` if the program gives none, or else why it must. So many `strays` lie
    /// beside the subfolders.
    pub(super) fn classes(
        &self,
        root: &Path,
        strays: usize,
    ) -> Result<Option<GivenClasses>, String> {
        const OTHERWISE: &str = "If these are the classes, list them in `with_classes`";
        let (place, names) = (root.display(), self.names);
        if strays > 0 {
            return Err(format!(
                "{strays} images in {place} are in no subfolder, and so in no class: for images \
                 without labels, use `ImageFolder::unlabelled`. {OTHERWISE}"
            ));
        }
        if are_splits(names) {
            return Err(format!(
                "the subfolders of {place} are {names:?}, which look like splits: open one of those. \
                 {OTHERWISE}"
            ));
        }
        let is_shared =
            |classes: &Vec<String>| self.filled.iter().any(|name| classes.contains(name));
        let mut trained = classes_of_training_folders(root);
        // Splits for few-shot learning have no class in common, and each its own numbers.
        trained.retain(is_shared);
        trained.dedup();
        match (trained.pop(), &self.filled[..]) {
            (Some(_), _) if !trained.is_empty() => Err(format!(
                "the training folders beside {place} differ in their classes: give `with_classes` \
                 those of the one that the model is trained on"
            )),
            (Some(classes), _) => self.number_by(classes).map_err(|cause| {
                format!(
                    "{place} does not match the training folder beside it: {cause}. Give both the \
                     same list in `with_classes`"
                )
            }),
            (None, [only]) => Err(format!(
                "all the images of {place} are in {only:?}, so all would have one label: use \
                 `ImageFolder::unlabelled`, or an `ImageList` for labels from a file. {OTHERWISE}"
            )),
            (None, _) => Ok(None),
        }
    }
}

/// If `root` is named as a split that is held out, the subfolders of each training folder beside it.
fn classes_of_training_folders(root: &Path) -> Vec<Vec<String>> {
    let split = |path: &Path| split_in(&path.file_name()?.to_string_lossy());
    let folders_in = |folder: &Path| {
        let paths = entries(folder).into_iter().flatten();
        Vec::from_iter(
            paths
                .map(|(name, _)| folder.join(name))
                .filter(|path| path.is_dir()),
        )
    };
    let root = std::path::absolute(root).unwrap_or_default();
    let is_held_out = split(&root).is_some_and(|split| split != "train");
    let beside = root.parent().filter(|_| is_held_out).map(folders_in);
    let trained = (beside.into_iter().flatten()).filter(|path| split(path) == Some("train"));
    let name = |path: &Path| Some(path.file_name()?.to_string_lossy().into_owned());
    let classes = |path| Vec::from_iter(folders_in(path).iter().filter_map(|class| name(class)));
    Vec::from_iter(trained)
        .iter()
        .map(|path| classes(path))
        .collect()
}

/// Whether subfolders are named as the splits of a data set, like `val` or `train2017`. A class may
/// well be called `train` too, so one such name counts only if it is the only name.
fn are_splits(subfolders: &[String]) -> bool {
    let splits = Vec::from_iter(subfolders.iter().filter_map(|name| split_in(name)));
    match HashSet::<&str>::from_iter(splits.iter().copied()).len() {
        0 => false,
        1 => splits.len() == subfolders.len(),
        _ => splits.len() * 3 >= subfolders.len(),
    }
}
