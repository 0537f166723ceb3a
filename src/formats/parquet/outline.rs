//! What a Parquet file's footer says about its columns.

use std::collections::HashMap;
use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Repetition};
use parquet::file::metadata::{ParquetMetaData, ParquetStatisticsPolicy};
use parquet::schema::types::ColumnDescPtr;

use super::footer::{Footer, read_footer, read_footer_with};
use crate::error::Result;
use crate::formats::columnar::{ColumnHeader, outline_of};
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

pub(super) fn columns_in(file: &DataFile, limit: usize) -> Result<Vec<ColumnHeader>> {
    let footer = read_footer_with(file, limit, ParquetStatisticsPolicy::KeepAll)?.arrow;
    let schema = footer.parquet_schema();
    // Any leaf of a column shows where all of it is null.
    let leaves = (0..schema.num_columns()).map(|leaf| (schema.get_column_root_idx(leaf), leaf));
    let leaves = HashMap::<_, _>::from_iter(leaves);
    let nulls = |column| nulls_above(footer.metadata(), *leaves.get(&column)?);
    Ok(ColumnHeader::all(footer.schema(), nulls))
}

/// In how many rows the column that has this leaf is null.
fn nulls_above(footer: &ParquetMetaData, leaf: usize) -> Option<u64> {
    let column = footer.file_metadata().schema_descr().get_column_root(leaf);
    let about = column.get_basic_info();
    if !about.has_repetition() || about.repetition() != Repetition::OPTIONAL {
        return Some(0);
    }
    footer.row_groups().iter().try_fold(0u64, |sum, group| {
        let chunk = group.columns().get(leaf)?;
        let nulls = match column.is_primitive() {
            true => chunk.statistics()?.null_count_opt()?,
            // A leaf's own count has the empty lists too.
            false => chunk
                .definition_level_histogram()?
                .get(0)?
                .try_into()
                .ok()?,
        };
        sum.checked_add(nulls)
    })
}
