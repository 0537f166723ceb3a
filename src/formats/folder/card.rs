//! The configs in a data set's README, which the Hugging Face hub calls its card.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::{MatchOptions, Pattern};

use super::copies::is_revision;
use super::descriptions::describes;
use super::yaml::{Document, Node, front_matter};
use super::{Fits, List, name_of, splits};
use crate::error::{Error, Place, Result};
use crate::io::{DataFile, Found};

/// How much of a README is read. Its paths may not be longer together, however aliases repeat them.
const MOST_BYTES: u64 = 16 << 20;
const WILDCARDS: [char; 3] = ['*', '?', '['];

pub(super) struct Card {
    /// The folder that holds the README.
    pub(super) root: PathBuf,
    configs: Vec<Config>,
}

struct Config {
    name: String,
    is_default: bool,
    /// The folder that its paths start from.
    folder: PathBuf,
    /// The paths of each split. If there is none, the names of the folder's files decide.
    splits: Vec<(String, Vec<Pattern>)>,
    /// Whether the README only describes it. Its files are then those with its name in their path.
    is_by_name: bool,
}

/// The files of a config, or of one of its splits.
pub(super) struct Named<'a> {
    pub(super) files: List,
    config: &'a Config,
    /// The splits that the files are of. It is empty if the README leaves that to their names.
    splits: Vec<&'a (String, Vec<Pattern>)>,
}

impl Card {
    /// Reads `file` if it is the README of a folder that was named, or of a revision in a cache.
    pub(super) fn read(file: &DataFile) -> Result<Option<Self>> {
        let root = file.path.parent().unwrap_or(Path::new(""));
        let is_top = file.found == Found::InFolder(1) || file.is_from_folder() && is_revision(root);
        if name_of(file) != "README.md" || !is_top || file.size == 0 {
            return Ok(None);
        }
        let head = 0..file.size.min(MOST_BYTES);
        let head = file.read_ranges(&[head])?.remove(0);
        let text = String::from_utf8_lossy(&head);
        let configs = match front_matter(&text) {
            Some(yaml) if yaml.contains("configs") || yaml.matches("config_name").count() > 1 => {
                parse(yaml, root)
            }
            None if file.size > MOST_BYTES && text.starts_with("---") => {
                Err(format!("its YAML has over {MOST_BYTES} bytes"))
            }
            _ => return Ok(None),
        };
        let configs = configs.map_err(|cause| {
            file.annotate(Error::config(format!(
                "the README's configs cannot be read: {cause}; mend it, or choose the files with a \
                 wildcard"
            )))
        })?;
        let root = root.into();
        Ok((!configs.is_empty()).then_some(Self { root, configs }))
    }

    /// Whether a config has a file that fits. If none has, the README is about other files.
    pub(super) fn is_about(&self, files: &[Arc<DataFile>], fits: Fits) -> bool {
        let mut ours = (files.iter()).filter(|file| fits(&file.path) && !describes(&file.path));
        ours.any(|file| self.configs.iter().any(|config| config.has(&file.path)))
    }

    pub(super) fn config_names(&self) -> impl Iterator<Item = String> {
        self.configs.iter().map(|config| config.name.clone())
    }

    pub(super) fn has_split(&self, name: &str) -> bool {
        let mut splits = self.configs.iter().flat_map(|config| &config.splits);
        splits.any(|(split, _)| split == name)
    }

    /// Those of `files` that are in this config or the default one, and in this split if one is given.
    pub(super) fn select(
        &self,
        files: &[Arc<DataFile>],
        config: Option<&str>,
        split: Option<&str>,
    ) -> Result<Named<'_>> {
        let named = (self.config(config)).and_then(|config| config.select(files, split));
        named.map_err(|cause| Error::config(cause).at(Place::file(self.root.join("README.md"))))
    }

    fn config(&self, name: Option<&str>) -> Result<&Config, String> {
        let is_wanted = |config: &&Config| match name {
            Some(name) => config.name == name,
            None => config.is_default || self.configs.len() == 1,
        };
        let wanted = Vec::from_iter(self.configs.iter().filter(is_wanted));
        let names = Vec::from_iter(self.configs.iter().map(|config| &config.name));
        match (&wanted[..], name) {
            (&[only], _) => Ok(only),
            (_, Some(name)) => Err(format!(
                "there is no config {name:?}; the data set has {names:?}"
            )),
            (_, None) => Err(format!(
                "the data set has the configs {names:?}, and no single default; choose one with \
                 `Files::config`"
            )),
        }
    }
}

impl Config {
    fn has(&self, path: &Path) -> bool {
        let mut patterns = self.splits.iter().flat_map(|(_, patterns)| patterns);
        match self.splits.is_empty() {
            true => (path.strip_prefix(&self.folder))
                .is_ok_and(|below| !self.is_by_name || self.is_named_in(below)),
            false => patterns.any(|pattern| self.matches(pattern, path)),
        }
    }

    /// The hub keeps the default config in `data`, and each other in a folder of its name.
    fn is_named_in(&self, path: &Path) -> bool {
        let is_ours = |part: &str| {
            let rest = part.strip_prefix(&*self.name);
            rest.is_some_and(|rest| {
                rest.is_empty() || path.ends_with(part) && rest.starts_with('.')
            })
        };
        path.iter().filter_map(|part| part.to_str()).any(is_ours)
            || self.name == "default" && path.parent() == Some("data".as_ref())
    }

    /// A wildcard passes over descriptions, and over folders such as `__pycache__`.
    fn matches(&self, pattern: &Pattern, path: &Path) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let text = pattern.as_str();
        let is_special = |part: &Path| {
            let name = part.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("__") && !text.contains(&*name)
        };
        path.strip_prefix(&self.folder).is_ok_and(|below| {
            pattern.matches_path_with(below, options)
                && !below.ancestors().skip(1).any(is_special)
                && (!describes(path) || below.file_name() == Path::new(text).file_name())
        })
    }

    fn select(&self, files: &[Arc<DataFile>], split: Option<&str>) -> Result<Named<'_>, String> {
        let (name, mut splits) = (&self.name, Vec::from_iter(&self.splits));
        if let Some(wanted) = split.filter(|_| !splits.is_empty()) {
            let names = Vec::from_iter(splits.iter().map(|&(name, _)| &**name));
            let Some(chosen) = splits::resolve(wanted, &names) else {
                return Err(format!(
                    "the config {name:?} has no split {wanted:?}, but only {names:?}"
                ));
            };
            splits.retain(|(name, _)| name == chosen);
        }
        let mut named = Named {
            files: Vec::new(),
            config: self,
            splits: Vec::new(),
        };
        if splits.is_empty() {
            let inside = files.iter().filter(|file| self.has(&file.path));
            named.files.extend(inside.cloned());
        }
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for (index, file) in files.iter().enumerate() {
            by_path.entry(&*file.path).or_default().push(index);
        }
        let mut is_taken = vec![false; files.len()];
        // A split of which no file has been downloaded counts only if it is asked for.
        for split in splits {
            let (mut has_files, mut missing) = (false, None);
            for pattern in &split.1 {
                let found = self.find(pattern, &by_path);
                let is_name = !pattern.as_str().contains(WILDCARDS);
                missing = missing.or((is_name && found.is_empty()).then_some(pattern));
                has_files |= !found.is_empty();
                for index in found {
                    if !std::mem::replace(&mut is_taken[index], true) {
                        named.files.push(files[index].clone());
                    }
                }
            }
            if let Some(missing) = missing.filter(|_| has_files) {
                return Err(format!(
                    "the config {name:?} has the file {missing}, which is missing; fetch it, or \
                     choose the other files with a wildcard"
                ));
            }
            named.splits.extend(has_files.then_some(split));
        }
        if named.files.is_empty() {
            let split = split.map(|split| format!("the split {split:?} of "));
            return Err(format!(
                "no file of {}the config {name:?} is there; fetch them, choose another with \
                 `Files::config`, or choose the files with a wildcard",
                split.unwrap_or_default()
            ));
        }
        Ok(named)
    }

    /// The indices of the files that match. It tries only those in the pattern's own folder, as a
    /// README may have a path for each of thousands of files.
    fn find(&self, pattern: &Pattern, files: &BTreeMap<&Path, Vec<usize>>) -> Vec<usize> {
        let parts = pattern.as_str().split('/');
        let plain = PathBuf::from_iter(parts.take_while(|part| !part.contains(WILDCARDS)));
        let start = self.folder.join(plain);
        let inside = (files.range(&*start..)).take_while(|(path, _)| path.starts_with(&start));
        let mut found = Vec::from_iter(inside.filter(|(path, _)| self.matches(pattern, path)));
        // This is the order of `datasets`, in which `a-b/x` comes before `a/x`.
        found.sort_by_key(|(path, _)| path.as_os_str());
        let indices = found.into_iter().flat_map(|(_, indices)| indices);
        indices.copied().collect()
    }
}

impl Named<'_> {
    /// Whether the README has said which split each file is of.
    pub(super) fn split_names(&self) -> impl Iterator<Item = String> {
        self.splits.iter().map(|(name, _)| name.clone())
    }

    pub(super) fn has_splits(&self) -> bool {
        !self.splits.is_empty()
    }

    /// Whether a file of this path would be among the files.
    pub(super) fn would_have(&self, path: &Path) -> bool {
        let mut patterns = self.splits.iter().flat_map(|(_, patterns)| patterns);
        patterns.any(|pattern| self.config.matches(pattern, path))
    }

    pub(super) fn check_is_one_split(&self) -> Result<()> {
        let names = Vec::from_iter(self.splits.iter().map(|(name, _)| name));
        match names.len() {
            0 | 1 => Ok(()),
            _ => Err(splits::mixed(&self.files[0], &names)),
        }
    }
}

fn parse(yaml: &str, root: &Path) -> Result<Vec<Config>, String> {
    let document = Document::parse(yaml).map_err(|cause| cause.to_string())?;
    let listed = |key| document.root.get(key).map_or(&[][..], Node::items);
    let (mut configs, mut spare) = (Vec::<Config>::new(), MOST_BYTES as usize);
    let is_by_name = listed("configs").is_empty() && listed("dataset_info").len() > 1;
    for config in listed(if is_by_name {
        "dataset_info"
    } else {
        "configs"
    }) {
        let text = |key| config.get(key).and_then(Node::text);
        let name = text("config_name").or(is_by_name.then_some("default"));
        let name = name.ok_or("a config has no `config_name`")?;
        let flag = text("default").unwrap_or_default().to_ascii_lowercase();
        let entries = config.get("data_files").map_or(&[][..], Node::items);
        configs.push(Config {
            name: name.to_owned(),
            is_default: name == "default" || ["true", "yes", "on"].contains(&&*flag),
            folder: root.join(plain(text("data_dir").unwrap_or_default())),
            splits: splits_of(entries, &mut spare)?,
            is_by_name,
        });
    }
    // With no default, `datasets` takes the only config that `dataset_info` describes.
    if let [only] = listed("dataset_info")
        && configs.iter().all(|config| !config.is_default)
    {
        let described = only.get("config_name").and_then(Node::text);
        for config in &mut configs {
            config.is_default = Some(&*config.name) == described;
        }
    }
    Ok(configs)
}

/// Reads a config's `data_files`. Paths that are given with no split are `train`.
fn splits_of(entries: &[Node], spare: &mut usize) -> Result<Vec<(String, Vec<Pattern>)>, String> {
    const FORM: &str = "`data_files` must have paths, or a `split` and a `path` in each entry";
    let mut splits = Vec::<(String, Vec<Pattern>)>::new();
    for entry in entries {
        let (name, paths) = match (entry.text(), entry.get("split"), entry.get("path")) {
            (Some(_), ..) => ("train", entry),
            (_, Some(split), Some(paths)) => (split.text().ok_or(FORM)?, paths),
            _ => return Err(FORM.to_owned()),
        };
        let sizes = (paths.items().iter()).map(|path| 1 + path.text().map_or(0, str::len));
        let left = spare.checked_sub(1 + name.len() + sizes.sum::<usize>());
        *spare = left.ok_or_else(|| format!("their paths have over {MOST_BYTES} bytes"))?;
        let pattern = |path: &Node| {
            let path = plain(path.text().ok_or(FORM)?);
            Pattern::new(&path).map_err(|cause| format!("in {path}, {}", cause.msg))
        };
        let patterns = paths.items().iter().map(pattern);
        let patterns = patterns.collect::<Result<Vec<_>, String>>()?;
        match splits.last_mut().filter(|(last, _)| last == name) {
            Some((_, earlier)) => earlier.extend(patterns),
            None => splits.push((name.to_owned(), patterns)),
        }
    }
    Ok(splits)
}

/// The path without its `./` and its spare slashes.
fn plain(path: &str) -> String {
    let parts = path.split('/').filter(|part| !["", "."].contains(part));
    Vec::from_iter(parts).join("/")
}
