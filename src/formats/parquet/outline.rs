//! What a Parquet file's footer says about its columns.

use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::ColumnDescPtr;

use super::footer::{Footer, read_footer};
use crate::error::Result;
use crate::formats::columnar::outline_of;
use crate::formats::fields::{Meaning, Outline};
use crate::io::DataFile;

pub(super) fn of(footer: &Footer) -> Outline {
    let meaning = |leaf: &ColumnDescPtr| match (leaf.converted_type(), leaf.logical_type_ref()) {
        (ConvertedType::JSON, _) | (_, Some(LogicalType::Json)) => Some(Meaning::Json),
        (_, Some(LogicalType::Uuid)) => Some(Meaning::Uuid),
        (ConvertedType::NONE, None) if footer.has_int128 && leaf.type_length() == 16 => {
            Some(Meaning::Int128)
        }
        _ => None,
    };
    let mut leaves = footer.arrow.parquet_schema().columns().iter().map(meaning);
    outline_of(footer.arrow.schema(), &mut leaves)
}

/// Reads the outline of any file whose footer is within the `limit`.
pub(super) fn loader(limit: usize) -> impl Fn(&Arc<DataFile>) -> Result<Outline> {
    move |file| Ok(of(&read_footer(file, limit)?))
}
