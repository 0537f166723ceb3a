//! [`Files`], and all that decides which of a listing's files are the data.
//!
//! A program lists files, and may ask for a config or a split of them. That is a `Request`. When a
//! reader opens it, `choice` picks the reader's files, and refuses a list that would give wrong rows.

mod card;
mod choice;
mod contents;
mod copies;
mod descriptions;
mod earlier;
mod files;
mod identity;
mod into_files;
mod left_out;
mod logs;
mod numbered;
mod origin;
mod partitions;
#[cfg(feature = "remote")]
mod remote;
mod reopened;
mod request;
mod splits;
mod words;
pub(crate) mod yaml;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

pub use files::Files;
pub use into_files::IntoFiles;
pub(super) use origin::Origin;
pub(super) use partitions::{Partition, Partitions};
pub(super) use reopened::Reopened;
#[cfg(any(feature = "audio", feature = "vision"))]
pub(crate) use words::{is_trained_on, splits_among};

use crate::io::{DataFile, Found};

type List = Vec<Arc<DataFile>>;

/// Whether a file has the name of a reader's files.
type Fits<'a> = &'a dyn Fn(&Path) -> bool;

/// The file's own name.
fn name_of(file: &DataFile) -> Cow<'_, str> {
    file.path.file_name().unwrap_or_default().to_string_lossy()
}

/// How many of the last parts of the file's path count as listed. Its own name always does.
fn depth_of(file: &DataFile) -> usize {
    match file.found {
        Found::ByName => 1,
        Found::ByWildcard(depth) | Found::InFolder(depth) => depth,
    }
}

/// The folders on the file's path that the user did not spell out, outermost first.
fn listed_folders(file: &DataFile) -> impl Iterator<Item = Cow<'_, str>> {
    let parts = file.path.iter().count();
    let folders = file.path.iter().take(parts.saturating_sub(1));
    let folders = folders.skip(parts.saturating_sub(depth_of(file)));
    folders.map(|folder| folder.to_string_lossy())
}

/// The paths of those folders, innermost first.
fn listed_paths(file: &DataFile) -> impl Iterator<Item = &Path> {
    file.path.ancestors().take(depth_of(file)).skip(1)
}

/// The last part of a path, or nothing if that is not text.
fn last_part(path: &Path) -> &str {
    let name = path.file_name().and_then(|name| name.to_str());
    name.unwrap_or_default()
}
