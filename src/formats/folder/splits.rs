//! Tells the splits of a data set apart by their names.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use super::descriptions::is_description;
use super::numbered::{is_saved, shard_of};
use super::{List, depth_of, last_part, listed_folders, name_of};
use crate::error::{Error, Result};
use crate::io::{DataFile, Found};

/// The usual name of the split that `word` stands for, if it stands for one.
fn split_of(word: &str) -> Option<&'static str> {
    match &*word.to_ascii_lowercase() {
        "train" | "training" => Some("train"),
        "validation" | "valid" | "val" | "dev" => Some("validation"),
        "test" | "testing" | "eval" | "evaluation" => Some("test"),
        _ => None,
    }
}

/// The same for a word such as `trainset`, `testData` or `holdout`.
fn joined_split_of(word: &str) -> Option<&'static str> {
    let word = word.to_ascii_lowercase();
    let mut starts = (["set", "data", "split"].iter()).filter_map(|end| word.strip_suffix(end));
    let is_held_out = ["holdout", "heldout"].contains(&&*word);
    (starts.find_map(split_of)).or(is_held_out.then_some("test"))
}

pub(super) fn is_usual(name: &str) -> bool {
    split_of(name).is_some()
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    let words = name.split(|c: char| !c.is_alphabetic());
    words.filter(|word| !word.is_empty())
}

/// The usual split that one of the words in `name` stands for.
pub(crate) fn split_in(name: &str) -> Option<&'static str> {
    words(name).find_map(split_of)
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
    let mut labels = plain_labels(files);
    for (file, label) in files.iter().zip(&mut labels) {
        if label.is_none() && !is_description(file) {
            let mut names = listed_folders(file).chain([name_of(file)]);
            let joined = names.find_map(|name| words(&name).find_map(joined_split_of));
            *label = joined.map(str::to_owned);
        }
    }
    labels
}

/// The same, by the words of `split_of` alone.
pub(super) fn plain_labels(files: &[Arc<DataFile>]) -> Vec<Option<String>> {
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

/// Whether a name sets its file apart from others that have no split, as `corpus_val.txt` does, and
/// `the_test_of_time.txt` does not.
fn is_held_out(name: &str) -> bool {
    // A partition such as `env=dev` is a column like any other, unless its key says more.
    const KEYS: [&str; 7] = [
        "fold",
        "part",
        "partition",
        "set",
        "split",
        "stage",
        "subset",
    ];
    if let Some((key, _)) = name.split_once('=')
        && !words(key).any(|word| KEYS.contains(&&*word.to_lowercase()))
    {
        return false;
    }
    let stem = name.split('.').next().unwrap_or(name);
    let words = Vec::from_iter(words(stem).filter(|&word| word != "of"));
    let marks = &words[if words.len() > 2 { words.len() - 1 } else { 0 }..];
    let mut marks = marks.iter().copied().chain(name.split('.'));
    let split = marks.find_map(|word| split_of(word).or_else(|| joined_split_of(word)));
    split.is_some_and(|split| split != "train")
}

pub(super) fn mixed(first: &DataFile, splits: &dyn Debug) -> Error {
    Error::config(format!(
        "{} and the files beside it mix the splits {splits:?}; choose one with `Files::split`, or name \
         all of them with `Files::from_paths`",
        first.path.display()
    ))
}

/// Fails if a folder or a wildcard has given files of several splits.
pub(super) fn check_is_one(files: &[Arc<DataFile>]) -> Result<()> {
    let listed = files.iter().filter(|file| file.found != Found::ByName);
    let listed = Vec::from_iter(listed.filter(|file| !is_description(file)).cloned());
    let labels = labels(&listed);
    let splits = BTreeSet::from_iter(labels.iter().flatten());
    if splits.len() > 1 && splits.iter().any(|split| split_in(split).is_some()) {
        return Err(mixed(&files[0], &splits));
    }
    let mut labelled = listed.iter().zip(&labels);
    let plain = labelled.clone().find(|(_, label)| label.is_none());
    let held_out = labelled.find_map(|(file, label)| {
        let mut names = listed_folders(file).chain([name_of(file)]);
        let label = label.as_ref().filter(|&label| label != "train")?;
        names
            .any(|name| is_held_out(&name))
            .then_some((file, label))
    });
    match plain.zip(held_out) {
        Some(((plain, _), (held_out, split))) => Err(Error::config(format!(
            "{} is in the split {split:?}, and {} is in none; choose with `Files::split` or a \
             wildcard, or name all the files with `Files::from_paths`",
            held_out.path.display(),
            plain.path.display()
        ))),
        None => Ok(()),
    }
}

/// Which of `splits` is meant by `name`: that very one, or else the only one with a word for it.
pub(super) fn resolve<'a>(name: &str, splits: &[&'a str]) -> Option<&'a str> {
    let (usual, all) = (split_of(name), splits.iter().copied());
    let only = |is_it: &dyn Fn(&&str) -> bool| match Vec::from_iter(all.clone().filter(is_it))[..] {
        [only] => Some(only),
        _ => None,
    };
    only(&|&split| split == name)
        .or_else(|| only(&|split| usual.is_some() && split_in(split) == usual))
        .or_else(|| only(&|&split| Some(split) == usual))
}

/// The files of the split `name`, and whether they are all of one. A name such as `en` may choose a
/// folder that has several.
pub(super) fn keep(files: &[Arc<DataFile>], labels: &[Option<String>], name: &str) -> (List, bool) {
    let splits = BTreeSet::from_iter(labels.iter().flatten().map(String::as_str));
    let chosen = resolve(name, &Vec::from_iter(splits));
    let is_chosen = |label: &Option<String>| chosen.is_some() && label.as_deref() == chosen;
    let kept = files.iter().zip(labels).filter(|(file, label)| {
        is_chosen(label) || (!is_usual(name) && is_named(file, name) && !is_description(file))
    });
    let is_one = kept.clone().all(|(_, label)| is_chosen(label));
    (kept.map(|(file, _)| file.clone()).collect(), is_one)
}

/// Like [`keep`], but data with no split in any name is `train`, and no files are an error.
pub(super) fn select(files: &[Arc<DataFile>], name: &str) -> Result<(List, bool)> {
    let labels = labels(files);
    let data = || {
        let all = files.iter().zip(&labels);
        all.filter(|(file, _)| !is_description(file) && !is_script(file))
    };
    let has_no_split = data().all(|(file, label)| !shows_split(file, label.as_deref()));
    if split_of(name) == Some("train") && has_no_split && data().next().is_some() {
        return Ok((data().map(|(file, _)| file.clone()).collect(), true));
    }
    match keep(files, &labels, name) {
        (kept, _) if kept.is_empty() => Err(Error::config(format!(
            "no file is in the split {name:?}; the names of the {} files from {} on show the splits \
             {:?}",
            files.len(),
            files[0].path.display(),
            BTreeSet::from_iter(labels.iter().flatten())
        ))),
        kept => Ok(kept),
    }
}

/// A `train.py` beside the data says nothing of it.
fn is_script(file: &DataFile) -> bool {
    let extension = file.path.extension().unwrap_or_default();
    let is_code = ["ipynb", "py", "sh", "yaml", "yml"]
        .iter()
        .any(|end| extension == *end);
    file.is_from_folder() && is_code
}

/// Whether a file is known to be of some split. What comes before a shard's number is a split's name
/// only where the hub and `save_to_disk` put one. The folder that was named may be a split's too.
fn shows_split(file: &DataFile, label: Option<&str>) -> bool {
    let is_by_hub = || listed_folders(file).eq(["data"]) || is_saved(&name_of(file));
    let named = file.path.ancestors().nth(depth_of(file)).map(last_part);
    label.is_some_and(|label| split_in(label).is_some() || is_by_hub())
        || named
            .and_then(split_of)
            .is_some_and(|split| split != "train")
}
