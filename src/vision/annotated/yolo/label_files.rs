//! Finds the file that has each image's labels.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::description::Description;

/// Each image's file of labels, if it has one.
pub(super) fn of(images: &[PathBuf]) -> Vec<Option<PathBuf>> {
    let exact = |image: &PathBuf| expected_for(image).find(|path| is_labels(path));
    let mut found = Vec::from_iter(images.iter().map(exact));
    let taken: HashSet<PathBuf> = found.iter().flatten().cloned().collect();
    // An image with no file has no objects, so a name that is nearly right must not be passed over.
    let mut folders = HashMap::new();
    for (image, found) in images.iter().zip(&mut found).filter(|(_, it)| it.is_none()) {
        *found = expected_for(image).find_map(|expected| {
            let spare = folders
                .entry(expected.parent()?.to_owned())
                .or_insert_with_key(|folder| spare_in(folder, &taken));
            let names = [folded(&expected), format!("{}.txt", folded(image))];
            names.iter().find_map(|name| spare.remove(name))
        });
    }
    found
}

fn folded(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// The files of labels in `folder` that are not `taken`, by their names in lower case.
fn spare_in(folder: &Path, taken: &HashSet<PathBuf>) -> HashMap<String, PathBuf> {
    let paths = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let spare = paths.filter(|path| !taken.contains(path) && !Description::is_at(path));
    let named = spare.map(|path| (folded(&path), path));
    named.filter(|(name, _)| name.ends_with(".txt")).collect()
}

/// Whether labels are to be read from `path`. A broken link or a file out of reach is not taken for
/// an image without objects, and gives an error then.
fn is_labels(path: &Path) -> bool {
    let is_there = match path.symlink_metadata() {
        Ok(_) => true,
        Err(cause) => cause.kind() != std::io::ErrorKind::NotFound,
    };
    is_there && !Description::is_at(path)
}

/// The last folder called `images` above an image.
pub(super) fn images_folder(image: &Path) -> Option<&Path> {
    (image.ancestors().skip(1)).find(|folder| folder.ends_with("images"))
}

/// Where an image's labels may be: in the same place below `labels`, or beside it.
pub(super) fn expected_for(image: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let apart = images_folder(image).and_then(|images| {
        Some((images.with_file_name("labels")).join(image.strip_prefix(images).ok()?))
    });
    let paths = apart.into_iter().chain([image.to_owned()]);
    paths.map(|path| path.with_extension("txt"))
}
