//! The errors that every part of the Parquet reader gives.

use std::fmt::Display;

use crate::error::{Error, Result, unreadable};

pub(super) fn damaged(cause: impl Display) -> Error {
    unreadable(format!("the file is damaged, or is not Parquet: {cause}"))
}

pub(super) fn check_size(what: &str, bytes: u64, limit: usize) -> Result<()> {
    if bytes > limit as u64 {
        return Err(unreadable(format!(
            "{what} has {bytes} bytes, over {limit}; see `max_record_bytes`"
        )));
    }
    Ok(())
}

pub(super) fn too_few_values() -> Error {
    damaged("a page has fewer values than it says")
}
