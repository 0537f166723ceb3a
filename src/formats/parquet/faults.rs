//! The errors that every part of the Parquet reader gives.

use std::fmt::Display;

use crate::error::{Error, unreadable};
pub(super) use crate::formats::columnar::check_size;

pub(super) fn damaged(cause: impl Display) -> Error {
    unreadable(format!("the file is damaged, or is not Parquet: {cause}"))
}

pub(super) fn too_few_values() -> Error {
    damaged("a page has fewer values than it says")
}
