//! `ColumnHeader` and `ColumnType`, what a Parquet or Arrow file says of a column.

use arrow_schema::{DataType, Fields, Schema};

use crate::formats::fields::unit_of;

/// What a file says of one column. See [`Files::columns`](crate::formats::Files::columns).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ColumnHeader {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub kind: ColumnType,
    /// In how many rows it is null, if a Parquet footer says. Nulls within a list or a struct do not count.
    pub nulls: Option<u64>,
}

impl ColumnHeader {
    /// `nulls` takes a column's index.
    pub(in crate::formats) fn all(
        schema: &Schema,
        nulls: impl Fn(usize) -> Option<u64>,
    ) -> Vec<Self> {
        let header = |(index, (name, kind))| Self {
            name,
            kind,
            nulls: nulls(index),
        };
        let types = ColumnType::of_fields(schema.fields());
        types.into_iter().enumerate().map(header).collect()
    }
}

/// What a column holds. A dictionary, or runs, have the type of their values.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnType {
    /// True or false.
    Bool,
    /// An integer or a float, by its name in Rust, such as `i32` or `f16`.
    Number(&'static str),
    /// A number with a fixed count of decimal digits.
    Decimal,
    /// A time, a date or a duration.
    Time,
    /// UTF-8.
    Text,
    /// Any bytes.
    Bytes,
    /// A list, of any length or of a fixed one.
    List(Box<Self>),
    /// The name and the type of each field.
    Struct(Vec<(String, Self)>),
    /// Any other type, such as a map, by Arrow's name for it.
    Other(String),
}

impl ColumnType {
    fn of_fields(fields: &Fields) -> Vec<(String, Self)> {
        let fields = fields.iter();
        Vec::from_iter(fields.map(|field| (field.name().clone(), Self::of(field.data_type()))))
    }

    fn of(stored: &DataType) -> Self {
        use DataType::*;
        match stored {
            Boolean => Self::Bool,
            Int8 => Self::Number("i8"),
            Int16 => Self::Number("i16"),
            Int32 => Self::Number("i32"),
            Int64 => Self::Number("i64"),
            UInt8 => Self::Number("u8"),
            UInt16 => Self::Number("u16"),
            UInt32 => Self::Number("u32"),
            UInt64 => Self::Number("u64"),
            Float16 => Self::Number("f16"),
            Float32 => Self::Number("f32"),
            Float64 => Self::Number("f64"),
            Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Self::Decimal,
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Bytes,
            List(item) | LargeList(item) | FixedSizeList(item, _) => {
                Self::List(Self::of(item.data_type()).into())
            }
            Struct(fields) => Self::Struct(Self::of_fields(fields)),
            Dictionary(_, values) => Self::of(values),
            RunEndEncoded(_, values) => Self::of(values.data_type()),
            _ if unit_of(stored).is_some() => Self::Time,
            _ => Self::Other(stored.to_string()),
        }
    }
}
