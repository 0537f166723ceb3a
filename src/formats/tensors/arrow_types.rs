//! What Arrow's types mean for a tensor. A Parquet file's footer has them too.

use arrow_schema::{DataType, Field};
use serde_json::Value;

use super::column::Kind;
use crate::formats::fields::unit_of;

impl Kind {
    pub(in crate::formats) fn of(kind: &DataType) -> Self {
        use DataType::*;
        match kind {
            Dictionary(_, values) => Self::of(values),
            RunEndEncoded(_, values) => Self::of(values.data_type()),
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Text,
            Boolean | Decimal32(..) | Decimal64(..) | Decimal128(..) => Self::Any,
            _ if kind.is_integer() || kind.is_floating() => Self::Any,
            other => unit_of(other).map_or_else(
                || Self::Other(other.to_string()),
                |unit| Self::Time(unit as u64),
            ),
        }
    }

    /// The kind of a column that has these values in lists, so many deep and of the shape `dims`.
    pub(in crate::formats) fn in_lists(self, depth: usize, dims: &[usize]) -> Self {
        match depth > 1 && dims.is_empty() {
            true => Self::Other("list of lists of no fixed shape".to_owned()),
            false => self,
        }
    }
}

/// A field, seen as values in any number of nested lists.
pub(in crate::formats) struct Nesting<'a> {
    pub(in crate::formats) values: &'a DataType,
    pub(in crate::formats) depth: usize,
    /// The shape of the lists. It is empty unless all have a fixed size.
    pub(in crate::formats) dims: Vec<usize>,
}

impl<'a> Nesting<'a> {
    pub(in crate::formats) fn of(field: &'a Field) -> Self {
        let (mut values, mut lens) = (field.data_type(), Vec::new());
        loop {
            let (item, len) = match values {
                DataType::List(item) | DataType::LargeList(item) => (item, None),
                DataType::FixedSizeList(item, len) => (item, usize::try_from(*len).ok()),
                _ => break,
            };
            values = item.data_type();
            lens.push(len);
        }
        let depth = lens.len();
        let stated = stated_shape(field).filter(|_| depth > 0);
        let dims = stated.or_else(|| lens.into_iter().collect());
        Self {
            values,
            depth,
            dims: dims.unwrap_or_default(),
        }
    }
}

/// The shape of Arrow's own tensor type, or of the `Array2D` to `Array5D` of `datasets`.
///
/// A tensor with a `permutation` keeps the shape and the order in which it is stored.
fn stated_shape(field: &Field) -> Option<Vec<usize>> {
    let pointer = match field.extension_type_name()? {
        "arrow.fixed_shape_tensor" => "/shape",
        name if name.starts_with("datasets.") && name.ends_with("DExtensionType") => "/0",
        _ => return None,
    };
    let mut metadata: Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
    serde_json::from_value(metadata.pointer_mut(pointer)?.take()).ok()
}
