//! Tells the splits of a data set apart by their names.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use super::descriptions::is_description;
use super::numbered::{is_saved, shard_of};
use super::words::{AND, OR, TRAIN_AND_VALIDATION, set_apart, split_of, splits_among};
use super::{List, depth_of, last_part, listed_folders, name_of};
use crate::error::{Error, Result};
use crate::io::{DataFile, Found};

/// The split of a name in a folder.
type SplitIn<'a> = &'a dyn Fn(&Path, &str) -> Option<&'a str>;

pub(super) fn is_usual(name: &str) -> bool {
    split_of(name).is_some()
}

fn has_split(name: &str) -> bool {
    splits_among(&[name])[0].is_some()
}

fn shard_prefix(name: &str) -> Option<&str> {
    shard_of(name).map(|(prefix, _)| prefix)
}

/// For the file and then each of its listed folders, the folder that holds it and its name.
fn levels(file: &DataFile) -> impl Iterator<Item = (&Path, Cow<'_, str>)> {
    let paths = file.path.ancestors().take(listed_folders(file).count() + 1);
    paths.filter_map(|path| Some((path.parent()?, path.file_name()?.to_string_lossy())))
}

/// The split of each file. Descriptions have none.
fn labels(files: &[Arc<DataFile>]) -> Vec<Option<String>> {
    let mut folders = HashMap::<_, HashSet<_>>::new();
    for file in files.iter().filter(|file| !is_description(file)) {
        for (folder, name) in levels(file) {
            let names = folders.entry(folder).or_default();
            names.extend(shard_prefix(&name).map(|prefix| Cow::Owned(prefix.to_owned())));
            names.insert(name);
        }
    }
    let mut known = HashMap::<_, HashMap<_, _>>::new();
    for (folder, names) in folders {
        let names = Vec::from_iter(names);
        for (split, name) in splits_among(&names).into_iter().zip(names) {
            if let Some(split) = split {
                known.entry(folder).or_default().insert(name, split);
            }
        }
    }
    let split_in = |folder: &Path, name: &str| Some(known.get(folder)?.get(name)?.as_str());
    let mut labels = labels_by(files, &split_in);
    // A folder that has no other split beside it does not overrule a name in it, as in
    // `training_data/{a,a_test}.txt`.
    if BTreeSet::from_iter(labels.iter().flatten()).len() == 1 {
        for (file, label) in files.iter().zip(&mut labels) {
            let marked = levels(file).filter(|(folder, name)| split_in(folder, name).is_some());
            let marked = Vec::from_iter(marked);
            if let Some(outer) = label.as_deref().and_then(split_of)
                && let [inner @ .., _] = &marked[..]
                && let Some(inner) = inner.iter().find_map(|(_, name)| set_apart(name))
                && inner != outer
            {
                *label = Some([outer, inner].join(OR));
            }
        }
    }
    labels
}

/// The same, where `split_in` reads each name.
pub(super) fn labels_by(files: &[Arc<DataFile>], split_in: SplitIn) -> Vec<Option<String>> {
    let mut held = HashMap::<_, BTreeSet<_>>::new();
    for file in files.iter().filter(|file| !is_description(file)) {
        for (folder, name) in levels(file) {
            held.entry((folder, file.path.extension()))
                .or_default()
                .insert(split_in(folder, &name));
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
        label(file, dividing.last().map(|(height, _)| height), split_in)
    };
    files
        .iter()
        .map(|file| label(file).filter(|_| !is_description(file)))
        .collect()
}

/// The split that a file's path puts it in. If `height` is given, only the name that lies so many
/// levels above the file's own counts.
fn label(file: &DataFile, height: Option<usize>, split_in: SplitIn) -> Option<String> {
    let levels = Vec::from_iter(levels(file));
    let ((folder, name), folders) = levels.split_first()?;
    let split_at = |height: usize| split_in(levels[height].0, &levels[height].1);
    let prefix = shard_prefix(name).filter(|prefix| !["data", "part", "shard"].contains(prefix));
    let of_shard = prefix.filter(|prefix| split_in(folder, prefix).is_some());
    // `save_to_disk` gives each split a folder of its name, and all their files one name.
    let saved = folders.first().filter(|_| is_saved(name));
    let saved = saved.map(|(_, name)| &**name);
    match height {
        Some(0) => of_shard.or(split_at(0)),
        Some(1) if saved.is_some() => saved,
        Some(height) => split_at(height),
        None => (saved.filter(|_| split_at(1).is_some()))
            .or(of_shard)
            .or_else(|| folders.iter().rev().find_map(|(_, name)| split_of(name)))
            .or(saved)
            .or_else(|| (0..levels.len()).rev().find_map(split_at))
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

pub(super) fn mixed(first: &DataFile, splits: &dyn Debug) -> Error {
    Error::config(format!(
        "{} and the files beside it mix the splits {splits:?}; choose one with `Files::split`, or name \
         all of them with `Files::from_paths`",
        first.path.display()
    ))
}

/// Fails if a folder or a wildcard has given files of several splits. They are some of `all`.
pub(super) fn check_is_one(files: &[Arc<DataFile>], all: &[Arc<DataFile>]) -> Result<()> {
    let listed = files.iter().filter(|file| file.found != Found::ByName);
    let listed = Vec::from_iter(listed.filter(|file| !is_description(file)).cloned());
    let labels = labels(&listed);
    let splits = Vec::from_iter(BTreeSet::from_iter(labels.iter().flatten()));
    let labelled = || listed.iter().zip(&labels);
    let is_by_hub = |(file, label): (&Arc<_>, &Option<_>)| label.is_some() && is_in_data(file);
    if splits.len() > 1
        && (splits_among(&splits).iter().any(Option::is_some)
            || labelled().any(is_by_hub)
            || is_saved_with_others(&listed[0], all))
    {
        return Err(mixed(&files[0], &splits));
    }
    let Some((plain, _)) = labelled().find(|(_, label)| label.is_none()) else {
        return Ok(());
    };
    let is_apart = |file| levels(file).any(|(_, name)| set_apart(&name).is_some());
    match labelled().find(|(file, label)| label.is_some() && is_apart(file)) {
        Some((apart, Some(split))) => Err(Error::config(format!(
            "{} is in the split {split:?}, and {} is in none; choose with `Files::split` or a \
             wildcard, or name all the files with `Files::from_paths`",
            apart.path.display(),
            plain.path.display()
        ))),
        _ => Ok(()),
    }
}

/// Whether the file is where the hub keeps the shards of all splits.
fn is_in_data(file: &DataFile) -> bool {
    listed_folders(file).eq(["data"])
}

/// Whether the file's folder is a split of a saved `DatasetDict`, whatever it is called.
fn is_saved_with_others(file: &DataFile, all: &[Arc<DataFile>]) -> bool {
    let folder = file.path.parent().filter(|_| is_saved(&name_of(file)));
    let list = folder.map(|folder| folder.with_file_name("dataset_dict.json"));
    list.is_some_and(|list| {
        all.iter().any(|other| other.path == list) || file.is_local() && list.exists()
    })
}

/// Which of `splits` is meant by `name`: that very one, or else the only one with a word for it.
/// `trainval` is `train` where nothing else is, unless some of it is held out as `validation`.
pub(super) fn resolve<'a>(name: &str, splits: &[&'a str]) -> Option<&'a str> {
    let mut meanings = splits_among(splits);
    for (split, meaning) in splits.iter().zip(&mut meanings) {
        if split.contains(AND) || split.contains(OR) {
            *meaning = Some((*split).to_owned());
        }
    }
    let is_meant = |usual| meanings.iter().any(|other| other.as_deref() == Some(usual));
    let is_whole = !is_meant("train") && !is_meant("validation");
    let meanings = meanings.iter().map(|meaning| match meaning.as_deref() {
        Some(TRAIN_AND_VALIDATION) if is_whole => Some("train"),
        meaning => meaning,
    });
    resolve_by(name, splits, &Vec::from_iter(meanings))
}

/// The same, where `meanings` has the usual name of each split.
pub(super) fn resolve_by<'a>(
    name: &str,
    splits: &[&'a str],
    meanings: &[Option<&str>],
) -> Option<&'a str> {
    let usual = split_of(name);
    let only = |is_it: &dyn Fn(&usize) -> bool| match Vec::from_iter(
        (0..splits.len()).filter(is_it),
    )[..]
    {
        [only] => Some(splits[only]),
        _ => None,
    };
    only(&|&at| splits[at] == name)
        .or_else(|| only(&|&at| usual.is_some() && meanings[at] == usual))
        .or_else(|| only(&|&at| Some(splits[at]) == usual))
}

/// The files of the split `name`, and whether they are all of one. A name such as `en` may choose a
/// folder that has several.
pub(super) fn keep(
    files: &[Arc<DataFile>],
    labels: &[Option<String>],
    name: &str,
    resolve: for<'a> fn(&str, &[&'a str]) -> Option<&'a str>,
) -> (List, bool) {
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
    let (kept, is_one) = keep(files, &labels, name, resolve);
    let kinds = HashSet::<_>::from_iter(kept.iter().map(|file| file.path.extension()));
    let is_open = |label: &str| {
        label.contains(OR) && label.split(OR).any(|split| Some(split) == split_of(name))
    };
    let open = data().find(|(file, label)| {
        label.as_deref().is_some_and(is_open)
            && (kept.is_empty() || kinds.contains(&file.path.extension()))
    });
    match open {
        Some((file, Some(label))) => Err(Error::config(format!(
            "the path of {} leaves it open whether its split is {label}; name the split's files \
             with `Files::from_paths`",
            file.path.display()
        ))),
        _ if kept.is_empty() => Err(Error::config(format!(
            "no file is in the split {name:?}; the names of the {} files from {} on show the splits \
             {:?}; choose one of those, or name the files with `Files::from_paths`",
            files.len(),
            files[0].path.display(),
            BTreeSet::from_iter(labels.iter().flatten())
        ))),
        _ => Ok((kept, is_one)),
    }
}

/// The split of each file that is known to be of one.
pub(super) fn names(files: &[Arc<DataFile>]) -> impl Iterator<Item = String> {
    let labelled = files.iter().zip(labels(files));
    labelled.filter_map(|(file, label)| {
        label.filter(|label| !is_script(file) && shows_split(file, Some(label)))
    })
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
    let is_by_hub = || is_in_data(file) || is_saved(&name_of(file));
    let named = file.path.ancestors().nth(depth_of(file)).map(last_part);
    label.is_some_and(|label| has_split(label) || is_by_hub())
        || named
            .and_then(split_of)
            .is_some_and(|split| split != "train")
}
