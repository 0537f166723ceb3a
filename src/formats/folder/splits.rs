//! Tells the splits of a data set apart by their names.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{listed_folders, name_of};
use crate::error::{Error, Result, warning};
use crate::io::{DataFile, Files, Found};

/// The usual name of the split that `word` stands for, if it stands for one.
pub(crate) fn split_of(word: &str) -> Option<&'static str> {
    match &*word.to_ascii_lowercase() {
        "train" | "training" => Some("train"),
        "validation" | "valid" | "val" | "dev" => Some("validation"),
        "test" | "testing" | "eval" | "evaluation" => Some("test"),
        _ => None,
    }
}

/// The usual split that one of the words in `name` stands for.
fn split_in(name: &str) -> Option<&'static str> {
    name.split(|c: char| !c.is_alphabetic()).find_map(split_of)
}

/// What comes before the numbers in a name like `train_sft-00000-of-00010.parquet`, in which the
/// hub takes that for the split.
fn shard_prefix(name: &str) -> Option<&str> {
    let (prefix, rest) = name.split_once('-')?;
    let (number, _) = rest.split_once("-of-")?;
    let is_number = number.len() == 5 && number.bytes().all(|digit| digit.is_ascii_digit());
    is_number.then_some(prefix)
}

/// The split that a file's path puts it in. A folder's name counts before the file's own.
fn label(file: &DataFile) -> Option<String> {
    let name = name_of(file);
    let prefix = shard_prefix(&name).filter(|prefix| !["data", "part", "shard"].contains(prefix));
    // `save_to_disk` gives each split a folder of its name, and all their files one name.
    let is_saved = shard_prefix(&name) == Some("data") && name.ends_with(".arrow");
    if let Some(folder) = listed_folders(file).last().filter(|_| is_saved) {
        return Some(folder.into_owned());
    }
    let usual = listed_folders(file)
        .find_map(|folder| split_of(&folder))
        .or_else(|| listed_folders(file).find_map(|folder| split_in(&folder)));
    match prefix {
        Some(prefix) if split_in(prefix).is_some() => Some(prefix),
        _ => usual.or(split_in(&name)).or(prefix),
    }
    .map(str::to_owned)
}

/// Whether the file, or a folder above it, has exactly this name.
fn is_named(file: &DataFile, wanted: &str) -> bool {
    let name = name_of(file);
    listed_folders(file).any(|folder| folder.rsplit('=').next() == Some(wanted))
        || shard_prefix(&name).or(name.split('.').next()) == Some(wanted)
}

/// Warns if a folder or a wildcard has given files of several splits.
pub(super) fn warn_if_mixed(files: &[Arc<DataFile>]) {
    let listed = files.iter().filter(|file| file.found != Found::ByName);
    let splits = BTreeSet::from_iter(listed.filter_map(|file| label(file)));
    if splits.len() > 1 && splits.iter().any(|split| split_in(split).is_some()) {
        warning!(
            "the files from {} on mix the splits {splits:?}; choose one with `Files::split`",
            files[0].path.display()
        );
    }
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
        let labels = Vec::from_iter(files.iter().map(|file| label(file)));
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
                || (usual.is_none() && is_named(file, name))
        });
        let kept = Arc::<[_]>::from_iter(kept.map(|(file, _)| file.clone()));
        match kept.is_empty() {
            true => Err(Error::config(format!(
                "no file is in the split {name:?}; the names of {self:?} show the splits {splits:?}"
            ))),
            false => Ok(Self(kept)),
        }
    }
}
