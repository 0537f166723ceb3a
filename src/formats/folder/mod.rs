//! What the names in a folder say: which files are data, their splits, and their partitions.

mod contents;
mod descriptions;
mod numbered;
mod partitions;
mod splits;

use std::borrow::Cow;

pub(super) use partitions::{Partition, Partitions};
#[cfg(feature = "vision")]
pub(crate) use splits::split_in;

use crate::io::{DataFile, Found};

/// The file's own name.
fn name_of(file: &DataFile) -> Cow<'_, str> {
    file.path.file_name().unwrap_or_default().to_string_lossy()
}

/// The folders on the file's path that the user did not spell out, outermost first.
fn listed_folders(file: &DataFile) -> impl Iterator<Item = Cow<'_, str>> {
    let listed = match file.found {
        Found::ByName => 1,
        Found::ByWildcard(depth) | Found::InFolder(depth) => depth,
    };
    let parts = file.path.iter().count();
    let folders = file.path.iter().take(parts.saturating_sub(1));
    let folders = folders.skip(parts.saturating_sub(listed));
    folders.map(|folder| folder.to_string_lossy())
}
