//! Finds the training file that goes with a file of held-out annotations.

use std::path::{Path, PathBuf};

/// The words for a split that is held out. One that starts with another comes before it.
const HELD_OUT: [&str; 7] = [
    "validation",
    "valid",
    "val",
    "testing",
    "test-dev",
    "test",
    "dev",
];

/// The file whose path has `train` in place of such a word, in its name or else in its folder's.
pub(super) fn training_file(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let (folder, name) = (path.parent()?, path.file_name()?);
    let beside = for_training(&path);
    let in_other_folder = for_training(folder).flat_map(|folder| {
        let same_name = folder.join(name);
        Vec::from_iter(for_training(&same_name).chain([same_name.clone()]))
    });
    beside.chain(in_other_folder).find(|twin| twin.is_file())
}

/// The paths that differ from `path` in the word for the split, in their last part.
fn for_training(path: &Path) -> impl Iterator<Item = PathBuf> {
    let name = (path.file_name().and_then(|name| name.to_str())).unwrap_or_default();
    let places = (HELD_OUT.iter()).flat_map(|word| name.rmatch_indices(word));
    places.flat_map(move |(at, word)| {
        let (before, after) = (&name[..at], &name[at + word.len()..]);
        ["train", "training"].map(|train| path.with_file_name([before, train, after].concat()))
    })
}
