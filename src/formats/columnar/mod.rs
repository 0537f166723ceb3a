//! Turns batches of Arrow columns into rows, for the Parquet and Arrow readers.

mod column_type;
mod fields;
mod held;
mod outline;
mod plain;
mod rows;

use std::fmt::Display;

pub use column_type::{ColumnHeader, ColumnType};
pub(super) use fields::Fields;
pub(super) use outline::outline_of;
pub(super) use plain::plain_batch;
pub(super) use rows::{Batches, RowReader};

use crate::error::{Result, unreadable};

pub(super) fn check_size(what: impl Display, bytes: u64, limit: usize) -> Result<()> {
    if bytes > limit as u64 {
        return Err(unreadable(format!(
            "{what} has {bytes} bytes, over {limit}; see `max_record_bytes`"
        )));
    }
    Ok(())
}
