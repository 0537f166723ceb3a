//! Tells the splits of a data set apart by their names.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::descriptions::is_description;
use super::numbered::{is_saved, shard_of};
use super::{listed_folders, name_of};
use crate::error::{Error, Result};
use crate::io::{DataFile, Files, Found};

/// The usual name of the split that `word` stands for, if it stands for one.
fn split_of(word: &str) -> Option<&'static str> {
    match &*word.to_ascii_lowercase() {
        "train" | "training" => Some("train"),
        "validation" | "valid" | "val" | "dev" => Some("validation"),
        "test" | "testing" | "eval" | "evaluation" => Some("test"),
        _ => None,
    }
}

/// The usual split that one of the words in `name` stands for.
pub(crate) fn split_in(name: &str) -> Option<&'static str> {
    name.split(|c: char| !c.is_alphabetic()).find_map(split_of)
}

fn shard_prefix(name: &str) -> Option<&str> {
    shard_of(name).map(|(prefix, _)| prefix)
}

/// For the file and then each of its listed folders, the folder that holds it and the split that
/// its name has a word for.
fn levels(file: &DataFile) -> impl Iterator<Item = (&Path, Option<&'static str>)> {
    let paths = file.path.ancestors().take(listed_folders(file).count() + 1);
    paths.filter_map(|path| {
        Some((
            path.parent()?,
            split_in(&path.file_name()?.to_string_lossy()),
        ))
    })
}

/// The split of each file. Descriptions have none.
fn labels(files: &[Arc<DataFile>]) -> Vec<Option<String>> {
    let mut held = HashMap::<_, BTreeSet<_>>::new();
    for file in files.iter().filter(|file| !is_description(file)) {
        for (folder, split) in levels(file) {
            held.entry((folder, file.path.extension()))
                .or_default()
                .insert(split);
        }
    }
    // Names that divide all of a folder's files of one kind into splits are no accident. So they
    // count before others, as in `training_data/{train,val}.bin`.
    held.retain(|_, splits| splits.len() > 1 && !splits.contains(&None));
    let label = |file: &Arc<DataFile>| {
        let divides = |folder| held.contains_key(&(folder, file.path.extension()));
        let dividing = levels(file)
            .enumerate()
            .filter(|(_, (folder, _))| divides(*folder));
        label(file, dividing.last().map(|(height, _)| height))
    };
    files
        .iter()
        .map(|file| label(file).filter(|_| !is_description(file)))
        .collect()
}

/// The split that a file's path puts it in. If `height` is given, only the name that lies so many
/// levels above the file's own counts.
fn label(file: &DataFile, height: Option<usize>) -> Option<String> {
    let (name, folders) = (name_of(file), Vec::from_iter(listed_folders(file)));
    let prefix = shard_prefix(&name).filter(|prefix| !["data", "part", "shard"].contains(prefix));
    let of_shard = prefix.filter(|prefix| split_in(prefix).is_some());
    // `save_to_disk` gives each split a folder of its name, and all their files one name.
    let saved = folders
        .last()
        .filter(|_| is_saved(&name))
        .map(|folder| &**folder);
    match height {
        Some(0) => of_shard.or(split_in(&name)),
        Some(1) if saved.is_some() => saved,
        Some(height) => split_in(&folders[folders.len() - height]),
        None => (saved.filter(|folder| split_in(folder).is_some()))
            .or(of_shard)
            .or_else(|| folders.iter().find_map(|folder| split_of(folder)))
            .or(saved)
            .or_else(|| folders.iter().find_map(|folder| split_in(folder)))
            .or_else(|| split_in(&name))
            .or(prefix),
    }
    .map(str::to_owned)
}

/// Whether the file, or a folder above it, has exactly this name.
fn is_named(file: &DataFile, wanted: &str) -> bool {
    let name = name_of(file);
    listed_folders(file).any(|folder| folder.rsplit('=').next() == Some(wanted))
        || shard_prefix(&name).or(name.split('.').next()) == Some(wanted)
}

/// Fails if a folder or a wildcard has given files of several splits.
pub(super) fn check_is_one(files: &[Arc<DataFile>]) -> Result<()> {
    let listed = files.iter().filter(|file| file.found != Found::ByName);
    let splits = labels(&Vec::from_iter(listed.cloned()));
    let splits = BTreeSet::from_iter(splits.into_iter().flatten());
    if splits.len() > 1 && splits.iter().any(|split| split_in(split).is_some()) {
        return Err(Error::config(format!(
            "the files from {} on mix the splits {splits:?}; choose one with `Files::split`, or name \
             all of them with `Files::from_paths`",
            files[0].path.display()
        )));
    }
    Ok(())
}

impl Files {
    /// Keeps the files of one split, by the names that the Hugging Face hub and nanoGPT use.
    ///
    /// | Split | Words for it |
    /// |---|---|
    /// | `train` | `train`, `training` |
    /// | `validation` | `validation`, `valid`, `val`, `dev` |
    /// | `test` | `test`, `testing`, `eval`, `evaluation` |
    ///
    /// The word may stand in the name of a file, as in `web_val_000.bin`, or in that of a folder
    /// below the one that was listed. Any other split goes by its exact name, as `train_sft` does in
    /// `train_sft-00000-of-00003.parquet`.
    ///
    /// ```
    /// use feedrail::formats::Files;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// for name in ["train.bin", "val.bin"] {
    ///     std::fs::write(folder.join(name), [7, 0])?;
    /// }
    /// let held_out = Files::find(folder)?.split("validation")?;
    /// assert!(held_out.paths().eq([folder.join("val.bin")]));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If no file is in that split. The error lists those that there are.
    pub fn split(&self, name: &str) -> Result<Self> {
        let files = self.without_scratch()?;
        let labels = labels(&files);
        let splits = BTreeSet::from_iter(labels.iter().flatten().map(String::as_str));
        let usual = split_of(name);
        let mut alike =
            (splits.iter().copied()).filter(|split| usual.is_some() && split_in(split) == usual);
        let chosen = match (alike.next(), alike.next()) {
            _ if splits.contains(name) => Some(name),
            (Some(only), None) => Some(only),
            _ => usual,
        };
        let kept = files.iter().zip(&labels).filter(|(file, label)| {
            (chosen.is_some() && label.as_deref() == chosen)
                || (usual.is_none() && is_named(file, name) && !is_description(file))
        });
        // A name such as `en` may choose a folder that has several splits.
        let is_one_split =
            chosen.is_some() && kept.clone().all(|(_, label)| label.as_deref() == chosen);
        let kept = Arc::<[_]>::from_iter(kept.map(|(file, _)| file.clone()));
        match kept.is_empty() {
            true => Err(Error::config(format!(
                "no file is in the split {name:?}; the names of {self:?} show the splits {splits:?}"
            ))),
            false => Ok(Self(kept, is_one_split)),
        }
    }
}
