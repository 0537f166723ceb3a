//! Reads the file that names the classes of a YOLO data set.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::error::{Error, Place, Result, unreadable};
use crate::formats::folder::yaml::{Document, Node};
use crate::formats::read_text;

/// The usual names of a YAML file that does, and those of a plain list, with the first choice first.
const USUAL: [&str; 2] = ["data.yaml", "dataset.yaml"];
const LISTS: [&str; 3] = ["classes.txt", "classes.names", "obj.names"];

#[derive(Default, PartialEq)]
pub(super) struct Description {
    pub(super) classes: Vec<String>,
    pub(super) has_keypoints: bool,
}

impl Description {
    /// Reads the one that is in these folders. It is empty if there is none.
    pub(super) fn find(folders: &[PathBuf]) -> Result<Self> {
        let first_of = |names: &[&str]| {
            let mut paths =
                (names.iter()).flat_map(|name| folders.iter().map(move |it| it.join(name)));
            paths.find(|path| path.is_file())
        };
        if let Some(path) = first_of(&USUAL) {
            return Self::of_yaml(&read_text(&path)?)
                .map_err(|cause| unreadable(cause).at(Place::file(path)));
        }
        if let Some(named) = Self::under_any_name(folders)? {
            return Ok(named);
        }
        let text = first_of(&LISTS).map_or(Ok(String::new()), |path| read_text(&path))?;
        Ok(Self {
            classes: text
                .trim_end()
                .lines()
                .map(|name| name.trim().to_owned())
                .collect(),
            has_keypoints: false,
        })
    }

    /// What the YAML files that name classes say. Ultralytics calls such a file after its data set.
    fn under_any_name(folders: &[PathBuf]) -> Result<Option<Self>> {
        let entries = folders
            .iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten();
        let is_yaml = |path: &PathBuf| {
            path.extension()
                .is_some_and(|it| it == "yaml" || it == "yml")
        };
        let paths = BTreeSet::from_iter(entries.map(|entry| entry.path()).filter(is_yaml));
        let mut found = paths.iter().filter_map(|path| {
            let description = Self::of_yaml(&read_text(path).ok()?).ok()?;
            (!description.classes.is_empty()).then_some((path, description))
        });
        let Some((path, first)) = found.next() else {
            return Ok(None);
        };
        match found.find(|(_, other)| *other != first) {
            None => Ok(Some(first)),
            Some((other, _)) => Err(Error::config(format!(
                "{} and {} describe different data sets; call the right one `data.yaml`",
                path.display(),
                other.display()
            ))),
        }
    }

    /// Whether a file is one that names classes, and so holds no image's labels.
    pub(super) fn is_at(path: &Path) -> bool {
        LISTS.iter().any(|name| path.ends_with(name))
    }

    fn of_yaml(text: &str) -> Result<Self, String> {
        let document = Document::parse(text).map_err(|cause| cause.to_string())?;
        let name = |node: &Node| node.text().map(str::to_owned);
        let classes = match document.root.get("names") {
            None => Some(Vec::new()),
            Some(Node::List(names)) => names.iter().map(name).collect(),
            Some(Node::Map(pairs)) => {
                let numbered =
                    |pair: &[Node]| Some((pair[0].text()?.parse().ok()?, name(&pair[1])?));
                let names: Option<BTreeMap<usize, _>> = pairs.chunks(2).map(numbered).collect();
                let names = names.filter(|names| names.keys().copied().eq(0..pairs.len() / 2));
                names.map(|names| names.into_values().collect())
            }
            Some(_) => None,
        };
        Ok(Self {
            classes: classes
                .ok_or("`names` must be a list, or give a name to each number from 0")?,
            has_keypoints: document.root.get("kpt_shape").is_some(),
        })
    }
}
