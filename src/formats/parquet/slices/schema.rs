//! Describes the leaves of a Parquet file as columns.

use arrow_schema::{DataType, Field};
use parquet::basic::{ConvertedType, Type};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescriptor;

use crate::error::Result;
use crate::formats::parquet::faults::damaged;
use crate::formats::parquet::footer::Footer;
use crate::formats::tensors::{Column, Kind, Nesting};

/// Describes each leaf. A list goes by its column's name, and a field of a struct by its path.
pub(super) fn schema_of(footer: &Footer) -> Vec<Column> {
    let schema = footer.arrow.parquet_schema();
    let groups = footer.arrow.metadata().row_groups();
    let group = groups.iter().find(|group| group.num_rows() > 0);
    let mut leaves = Vec::new();
    for field in footer.arrow.schema().fields() {
        add_leaves(field, false, &mut leaves);
    }
    let root =
        |leaf: usize| (leaf < schema.num_columns()).then(|| schema.get_column_root_idx(leaf));
    let describe = |(leaf, Nesting { values, dims, .. }): (usize, Nesting<'_>)| {
        let column = &schema.columns()[leaf];
        let depth = column.max_rep_level() as usize;
        let is_alone = root(leaf.wrapping_sub(1)) != root(leaf) && root(leaf + 1) != root(leaf);
        let values_per_row = group.map_or(1, |group| {
            (group.column(leaf).num_values().max(1) as u64).div_ceil(group.num_rows() as u64)
        });
        Column {
            name: name_of(column.path().parts(), depth, is_alone),
            kind: match (values, column.logical_type_ref()) {
                (DataType::FixedSizeBinary(16), None) if footer.has_int128 => {
                    Kind::Other("Int128".to_owned())
                }
                _ => kind_of(column, values).in_lists(depth, &dims),
            },
            is_list: Some(depth > 0),
            dims,
            values_per_row,
        }
    };
    (0..schema.num_columns())
        .zip(leaves)
        .map(describe)
        .collect()
}

/// Fails if a column of a row group shows that it was written with another schema than the file's.
pub(super) fn check_fits_schema(chunk: &ColumnChunkMetaData) -> Result<()> {
    let levels = chunk
        .definition_level_histogram()
        .map_or(0, |counts| counts.len());
    let has_more_levels = levels > chunk.column_descr().max_def_level() as usize + 1;
    // No writer gives Booleans a dictionary.
    let is_retyped = chunk.column_type() == Type::BOOLEAN
        && chunk.dictionary_page_offset().is_some_and(|at| at > 0);
    match has_more_levels || is_retyped {
        true => Err(damaged("a column does not fit the schema")),
        false => Ok(()),
    }
}

/// Adds the Arrow type of each leaf below `field`. Only those types have shapes, and all units.
fn add_leaves<'a>(field: &'a Field, is_in_list: bool, leaves: &mut Vec<Nesting<'a>>) {
    let mut nesting = Nesting::of(field);
    match nesting.values {
        DataType::Struct(fields) => (fields.iter())
            .for_each(|inner| add_leaves(inner, is_in_list || nesting.depth > 0, leaves)),
        DataType::Map(inner, _) | DataType::ListView(inner) | DataType::LargeListView(inner) => {
            add_leaves(inner, true, leaves);
        }
        _ => {
            if is_in_list {
                nesting.dims.clear();
            }
            leaves.push(nesting);
        }
    }
}

/// `is_alone` says whether the leaf is the only one of its top-level column.
fn name_of(path: &[String], depth: usize, is_alone: bool) -> String {
    let mut name = path;
    for _ in 0..depth {
        match name {
            [outer @ .., list, _] if list == "list" && !outer.is_empty() => name = outer,
            [top, ..] if is_alone && name == path => return top.clone(),
            _ => break,
        }
    }
    name.join(".")
}

/// Values are decoded as Parquet stores them, which need not be as their Arrow type has them.
fn kind_of(column: &ColumnDescriptor, arrow: &DataType) -> Kind {
    match (column.physical_type(), column.converted_type()) {
        (_, ConvertedType::DECIMAL) => match column.type_precision() {
            digits @ 39.. => Kind::Other(format!("decimal of {digits} digits")),
            _ => Kind::Any,
        },
        (_, ConvertedType::DATE) => Kind::of(&DataType::Date32),
        (kind @ Type::INT96, _) => Kind::Other(kind.to_string()),
        _ => Kind::of(arrow),
    }
}
