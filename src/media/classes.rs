//! Matches the subfolders of a folder with classes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::medium::Medium;
use crate::error::{Error, Result};
use crate::formats::folder::{is_trained_on, splits_among};
use crate::io::entries;

/// Classes other than the subfolders in their order.
pub(super) struct GivenClasses {
    pub(super) names: Vec<String>,
    /// The label of each subfolder that has files.
    pub(super) labels: Vec<u32>,
}

pub(super) struct Subfolders<'a> {
    names: &'a [String],
    /// The names of those that have files.
    filled: Vec<&'a String>,
}

impl<'a> Subfolders<'a> {
    /// `of_files` has the index of each file's subfolder, in order.
    pub(super) fn new(names: &'a [String], of_files: impl Iterator<Item = u32>) -> Self {
        let mut filled = Vec::from_iter(of_files);
        filled.dedup();
        let filled = filled.iter().filter_map(|&index| names.get(index as usize));
        let filled = filled.collect();
        Self { names, filled }
    }

    /// Numbers the subfolders by their places in `classes`. It is `None` if that changes nothing.
    pub(super) fn number_by<M: Medium>(
        &self,
        classes: Vec<String>,
    ) -> Result<Option<GivenClasses>> {
        let (noun, folder) = (M::NOUN, M::FOLDER);
        if self.names.is_empty() {
            return Err(Error::config(format!(
                "unlabelled {noun}s have no classes; use `{folder}::open`",
            )));
        }
        let mut places = HashMap::new();
        for (label, name) in (0..).zip(&classes) {
            if places.insert(name, label).is_some() {
                return Err(Error::config(format!("the class {name:?} is listed twice")));
            }
        }
        if let Some(name) = self.filled.iter().find(|name| !places.contains_key(*name)) {
            return Err(Error::config(format!(
                "the subfolder {name:?} has {noun}s, but is not among the {} classes",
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
    pub(super) fn classes<M: Medium>(
        &self,
        root: &Path,
        strays: usize,
    ) -> Result<Option<GivenClasses>, String> {
        const OTHERWISE: &str = "If these are the classes, list them in `with_classes`";
        let (noun, folder, list) = (M::NOUN, M::FOLDER, M::LIST);
        let (place, names) = (root.display(), self.names);
        if strays > 0 {
            return Err(format!(
                "{strays} {noun}s in {place} are in no subfolder, and so in no class: for {noun}s \
                 without labels, use `{folder}::unlabelled`. {OTHERWISE}"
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
        let mut trained = classes_of_training_folders(root, names);
        // Splits for few-shot learning have no class in common, and each its own numbers.
        trained.retain(is_shared);
        trained.dedup();
        match (trained.pop(), &self.filled[..]) {
            (Some(_), _) if !trained.is_empty() => Err(format!(
                "the training folders beside {place} differ in their classes: give `with_classes` \
                 those of the one that the model is trained on"
            )),
            (Some(classes), _) => self.number_by::<M>(classes).map_err(|cause| {
                format!(
                    "{place} does not match the training folder beside it: {cause}. Give both the \
                     same list in `with_classes`"
                )
            }),
            (None, [only]) => Err(format!(
                "all the {noun}s of {place} are in {only:?}, so all would have one label: use \
                 `{folder}::unlabelled`, or an `{list}` for labels from a file. {OTHERWISE}"
            )),
            (None, _) => Ok(None),
        }
    }
}

/// How many folders may lie between a split's own and its classes, as `images` does in `val/images/cat`.
const MOST_BETWEEN: usize = 2;

/// The names of the folders in `folder`, each with its split.
fn folders_in(folder: &Path) -> Vec<(String, Option<String>)> {
    let names = entries(folder).into_iter().flatten();
    let names = names
        .filter(|(name, kind)| kind.is_dir() || kind.is_symlink() && folder.join(name).is_dir());
    let names = Vec::from_iter(names.map(|(name, _)| name.to_string_lossy().into_owned()));
    let splits = splits_among(&names);
    names.into_iter().zip(splits).collect()
}

fn is_for_training((_, split): &&(String, Option<String>)) -> bool {
    split.as_deref().is_some_and(is_trained_on)
}

/// If `root` is in a split that is held out, the classes of each training folder beside that split.
fn classes_of_training_folders(root: &Path, ours: &[String]) -> Vec<Vec<String>> {
    let root = std::path::absolute(root).unwrap_or_default();
    for split in root.ancestors().take(1 + MOST_BETWEEN) {
        let (Some(above), Ok(below)) = (split.parent(), root.strip_prefix(split)) else {
            break;
        };
        let beside = folders_in(above);
        let own = (beside.iter()).find(|(name, of)| split.ends_with(name) && of.is_some());
        if own.as_ref().is_some_and(is_for_training) {
            break;
        }
        let trained = (beside.iter().filter(is_for_training)).filter(|_| own.is_some());
        let trained = trained.map(|(name, _)| classes_in(above.join(name), below, ours));
        let trained = Vec::from_iter(trained);
        if !trained.is_empty() {
            return trained;
        }
    }
    Vec::new()
}

/// The classes of a training folder, where those of a held-out one lie `below` its own.
fn classes_in(mut folder: PathBuf, below: &Path, ours: &[String]) -> Vec<String> {
    let (mut inside, mut parts) = (folders_in(&folder), below.iter());
    for _ in 0..MOST_BETWEEN {
        let part = parts.next();
        let same = inside.iter().find(|(name, _)| part == Some(name.as_ref()));
        let has_ours = inside.iter().any(|(name, _)| ours.contains(name));
        let twin = inside
            .iter()
            .find(is_for_training)
            .filter(|_| part.is_some());
        let only = inside.first().filter(|_| inside.len() == 1);
        if let Some((name, _)) = same.or(twin.or(only).filter(|_| !has_ours)) {
            folder.push(name);
            inside = folders_in(&folder);
        }
    }
    inside.into_iter().map(|(name, _)| name).collect()
}

/// Whether subfolders are named as the splits of a data set, like `val` or `train2017`. A class may
/// well be called `train` too, so one such name counts only if it is the only name.
fn are_splits(subfolders: &[String]) -> bool {
    let splits = Vec::from_iter(splits_among(subfolders).into_iter().flatten());
    match HashSet::<&String>::from_iter(&splits).len() {
        0 => false,
        1 => splits.len() == subfolders.len(),
        _ => splits.len() * 3 >= subfolders.len(),
    }
}
