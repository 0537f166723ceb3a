//! Rewrites columns that are only another way to store a plain type, so that they read as that.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type};
use arrow_array::{Array, ArrayRef, BinaryViewArray, RecordBatch, UInt64Array};
use arrow_array::{downcast_run_array, make_array};
use arrow_schema::{ArrowError, DataType, FieldRef};
use arrow_select::take::take;

use crate::error::{Result, unreadable};

/// Gives each column its plain type: decimals of at least 128 bits, and no runs. Only dictionaries
/// of ordinary strings stay.
pub(in crate::formats) fn plain_batch(batch: RecordBatch) -> Result<RecordBatch> {
    if batch
        .columns()
        .iter()
        .all(|column| is_plain(column.data_type()))
    {
        return Ok(batch);
    }
    let (schema, columns, _) = batch.into_parts();
    let columns = schema.fields().iter().zip(columns).map(|(field, column)| {
        let name = field.name();
        let column =
            plain(column).map_err(|cause| unreadable(format!("column {name:?}: {cause}")))?;
        Ok((name, column, true))
    });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    RecordBatch::try_from_iter_with_nullable(columns).map_err(unreadable)
}

fn is_plain(kind: &DataType) -> bool {
    use DataType::*;
    match kind {
        Dictionary(_, values) => matches!(**values, Utf8 | LargeUtf8),
        Decimal32(..) | Decimal64(..) | RunEndEncoded(..) => false,
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
            is_plain(item.data_type())
        }
        Struct(fields) => fields.iter().all(|field| is_plain(field.data_type())),
        _ => true,
    }
}

fn plain(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    let relabel = |array: &dyn Array, kind| {
        let data = array.to_data().into_builder().data_type(kind);
        data.build().map(make_array)
    };
    match *array.data_type() {
        ref kind if is_plain(kind) => Ok(array),
        DataType::Decimal32(digits, scale) => {
            let wide = array
                .as_primitive::<Decimal32Type>()
                .unary::<_, Decimal128Type>(i128::from);
            relabel(&wide, DataType::Decimal128(digits, scale))
        }
        DataType::Decimal64(digits, scale) => {
            let wide = array
                .as_primitive::<Decimal64Type>()
                .unary::<_, Decimal128Type>(i128::from);
            relabel(&wide, DataType::Decimal128(digits, scale))
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            look_up(dictionary.values(), dictionary.keys())
        }
        DataType::RunEndEncoded(..) => {
            let coded = &*array;
            downcast_run_array!(
                coded => {
                    let runs = (0..coded.len()).map(|row| coded.get_physical_index(row) as u64);
                    look_up(coded.values(), &UInt64Array::from_iter_values(runs))
                },
                _ => Ok(array)
            )
        }
        _ => with_plain_children(&array),
    }
}

/// Bytes are looked up as views, so that a long value is not copied for each row that has it.
fn look_up(values: &ArrayRef, keys: &dyn Array) -> Result<ArrayRef, ArrowError> {
    let values: ArrayRef = match values.data_type() {
        DataType::Binary => Arc::new(BinaryViewArray::from(values.as_binary::<i32>())),
        DataType::LargeBinary => Arc::new(BinaryViewArray::from(values.as_binary::<i64>())),
        _ => plain(values.clone())?,
    };
    take(&values, keys, None)
}

fn with_plain_children(array: &dyn Array) -> Result<ArrayRef, ArrowError> {
    let data = array.to_data();
    let children = data.child_data().iter();
    let children = children.map(|child| Ok(plain(make_array(child.clone()))?.to_data()));
    let children = children.collect::<Result<Vec<_>, ArrowError>>()?;
    let retype = |(index, field): (usize, &FieldRef)| {
        let kind = children[index].data_type().clone();
        Arc::new(field.as_ref().clone().with_data_type(kind))
    };
    let kind = match data.data_type() {
        DataType::List(item) => DataType::List(retype((0, item))),
        DataType::LargeList(item) => DataType::LargeList(retype((0, item))),
        DataType::FixedSizeList(item, len) => DataType::FixedSizeList(retype((0, item)), *len),
        DataType::Map(entry, is_sorted) => DataType::Map(retype((0, entry)), *is_sorted),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().enumerate().map(retype).collect())
        }
        other => other.clone(),
    };
    let data = data.into_builder().data_type(kind).child_data(children);
    data.build().map(make_array)
}
