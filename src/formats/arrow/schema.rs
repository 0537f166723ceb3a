//! Checks a stored schema, and converts it.

use std::sync::Arc;

use arrow_ipc::convert::try_fb_to_schema;
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::message::{contained, damaged};
use crate::error::{Error, Result, unreadable};

/// Whether one of a flatbuffer table's offsets is zero, and so points at itself. The verifier of C++
/// refuses that. Rust's takes it for an empty name or list, or for a type with default settings, so
/// that doubles would be read as half floats.
macro_rules! has_zero_offset {
    ($table:expr, $($slot:expr),+) => {{
        let table = $table._tab;
        [$(usize::from(table.vtable().get($slot))),+]
            .iter()
            .any(|&at| at > 0 && table.buf()[table.loc() + at..].starts_with(&[0; 4]))
    }};
}

fn has_lost_a_part(field: arrow_ipc::Field<'_>) -> bool {
    use arrow_ipc::{DictionaryEncoding, Field};
    let has_no_index =
        |keys: DictionaryEncoding<'_>| has_zero_offset!(keys, DictionaryEncoding::VT_INDEXTYPE);
    has_zero_offset!(
        field,
        Field::VT_NAME,
        Field::VT_TYPE_,
        Field::VT_DICTIONARY,
        Field::VT_CHILDREN
    ) || field.dictionary().is_some_and(has_no_index)
        || field.children().into_iter().flatten().any(has_lost_a_part)
}

pub(in crate::formats) fn schema_of(stored: Option<arrow_ipc::Schema<'_>>) -> Result<SchemaRef> {
    let stored = stored.ok_or_else(|| damaged("it has no schema"))?;
    if !stored.endianness().equals_to_target_endianness() {
        return Err(unreadable("it was written in another byte order"));
    }
    if stored.fields().is_none() || has_zero_offset!(stored, arrow_ipc::Schema::VT_FIELDS) {
        return Err(damaged("its schema has lost its columns"));
    }
    if stored.fields().into_iter().flatten().any(has_lost_a_part) {
        return Err(damaged("a column has lost its name or its type"));
    }
    let fields = || stored.fields().into_iter().flatten();
    if !fields().any(has_int128) {
        return contained(|| try_fb_to_schema(stored)).map(Arc::new);
    }
    // Polars has integers of 128 bits, which Arrow lacks. A decimal is stored in the same way.
    let convert = |field: arrow_ipc::Field<'_>| {
        let name = field.name().unwrap_or_default();
        match field.type_as_int() {
            _ if !has_int128(field) => contained(|| Ok::<_, Error>(Field::from(field))),
            Some(int) if int.is_signed() && field.dictionary().is_none() => {
                Ok(Field::new(name, DataType::Decimal128(38, 0), true))
            }
            _ => Err(unreadable(format!(
                "the column {name:?} has UInt128, or Int128 inside another type, which Arrow \
                 lacks; cast it to another type"
            ))),
        }
    };
    let fields = fields().map(convert).collect::<Result<Vec<_>>>()?;
    Ok(Arc::new(Schema::new(fields)))
}

fn has_int128(field: arrow_ipc::Field<'_>) -> bool {
    field.type_as_int().is_some_and(|int| int.bitWidth() == 128)
        || field.children().into_iter().flatten().any(has_int128)
}
