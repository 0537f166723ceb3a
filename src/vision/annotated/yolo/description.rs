//! Reads the file that names the classes of a YOLO data set.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::{Place, Result, unreadable};
use crate::formats::folder::yaml::{Document, Node};
use crate::formats::read_text;

/// The names of such a file, with the first choice first.
const NAMES: [&str; 5] = [
    "data.yaml",
    "dataset.yaml",
    "classes.txt",
    "classes.names",
    "obj.names",
];

#[derive(Default)]
pub(super) struct Description {
    pub(super) classes: Vec<String>,
    pub(super) has_keypoints: bool,
}

impl Description {
    /// Reads the first that is in one of these folders. It is empty if there is none.
    pub(super) fn find(folders: &[PathBuf]) -> Result<Self> {
        let mut paths = (NAMES.iter()).flat_map(|name| folders.iter().map(move |it| it.join(name)));
        let Some(path) = paths.find(|path| path.is_file()) else {
            return Ok(Self::default());
        };
        let text = read_text(&path)?;
        if path.extension().is_some_and(|ending| ending == "yaml") {
            return Self::of_yaml(&text).map_err(|cause| unreadable(cause).at(Place::file(path)));
        }
        let lines = text.trim_end().lines();
        Ok(Self {
            classes: lines.map(|name| name.trim().to_owned()).collect(),
            has_keypoints: false,
        })
    }

    /// Whether a file is one that names classes, and so holds no image's labels.
    pub(super) fn is_at(path: &Path) -> bool {
        NAMES.iter().any(|name| path.ends_with(name))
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
