//! Notices data that a listing has twice: packed and unpacked, or in two revisions.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::{List, last_part, listed_paths};
use crate::error::{Error, Result};
use crate::formats::detect::{FileFormat, plain_name};
use crate::io::{DataFile, Found};

/// Whether Hugging Face's caches keep one revision of a data set in this folder. The hub's has
/// `snapshots/HASH`, and that of `datasets` has `0.0.0/HASH`.
pub(super) fn is_revision(folder: &Path) -> bool {
    let (name, above) = (last_part(folder), folder.parent().map_or("", last_part));
    let is_version = || above.split('.').flat_map(str::parse::<u32>).count() == 3;
    [16, 40, 64].contains(&name.len())
        && name.bytes().all(|digit| digit.is_ascii_hexdigit())
        && (above == "snapshots" || is_version())
}

fn revision_of(file: &DataFile) -> Option<&Path> {
    listed_paths(file).find(|folder| is_revision(folder))
}

/// Leaves out a hub cache's `blobs`, which its revisions link to, and its `refs`.
pub(super) fn drop_blobs(files: &mut List) {
    let revisions = files.iter().filter_map(|file| revision_of(file));
    let caches = HashSet::<&Path>::from_iter(revisions.filter_map(|path| path.ancestors().nth(2)));
    let inner = (caches.iter()).flat_map(|cache| ["blobs", "refs"].map(|name| cache.join(name)));
    let inner = HashSet::<_>::from_iter(inner);
    if !inner.is_empty() {
        files.retain(|file| !listed_paths(file).any(|folder| inner.contains(folder)));
    }
}

pub(super) fn check_is_one_revision(files: &[Arc<DataFile>]) -> Result<()> {
    let mut seen = HashMap::new();
    for revision in files.iter().filter_map(|file| revision_of(file)) {
        let first = *seen.entry(revision.parent()).or_insert(revision);
        if first != revision {
            return Err(Error::config(format!(
                "{} and {} are two revisions of a data set, so rows would be repeated; open one of \
                 those folders",
                first.display(),
                revision.display()
            )));
        }
    }
    Ok(())
}

/// Fails if two files differ only in their compression, or in two extensions of one format.
pub(super) fn check_has_no_twins(files: &[Arc<DataFile>]) -> Result<()> {
    let mut seen = HashMap::new();
    for file in files.iter().filter(|file| file.found != Found::ByName) {
        let (path, (mut stem, _)) = (&file.path, plain_name(&file.path));
        let format = FileFormat::of_name(path);
        if format.is_some() {
            stem.truncate(stem.rfind('.').unwrap_or(stem.len()));
        }
        // Spark puts a Parquet file's compression before the extension.
        let codecs = [".snappy", ".gz", ".zstd", ".lz4"];
        let bare = codecs.iter().find_map(|codec| stem.strip_suffix(codec));
        stem.truncate(bare.map_or(stem.len(), str::len));
        let first = *seen.entry((path.parent(), stem, format)).or_insert(path);
        if !last_part(first).eq_ignore_ascii_case(last_part(path)) {
            return Err(Error::config(format!(
                "{} and {} look like the same data, so rows would be repeated; choose one kind \
                 with a wildcard, or name the files with `Files::from_paths`",
                first.display(),
                path.display()
            )));
        }
    }
    Ok(())
}
