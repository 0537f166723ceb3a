//! Data sets with a file for each sample, which images and sound have in common.

mod classes;
mod file;
mod folder;
mod list;
mod listing;
mod medium;

pub(crate) use file::ListedFiles;
pub(crate) use folder::Folder;
pub(crate) use list::List;
pub(crate) use medium::{Medium, forward_dataset, has_extension_among};
