//! Arrays of any type, in a form that gives their values at once.

use std::ops::Range;
use std::sync::OnceLock;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, BinaryArray, BinaryViewArray, Decimal128Array, Decimal256Array, FixedSizeBinaryArray,
    LargeBinaryArray, LargeStringArray, StringArray, StringViewArray, UnionArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, FieldRef, UnionFields};
use half::f16;

use crate::formats::fields::outline::{Meaning, Outline};
use crate::formats::fields::time::unit_of;
use crate::formats::spelling::field_for;
use crate::tensor::prefetch::prefetch_all;

/// The outline of values that mean no more than their type says.
static PLAIN: Outline = Outline {
    name: String::new(),
    parts: Vec::new(),
    meaning: None,
    unit: None,
    is_number: false,
    classes: None,
};

/// An array, with its type looked up once for all its values.
pub(super) struct Column<'a> {
    pub(super) nulls: Option<&'a NullBuffer>,
    pub(super) values: Values<'a>,
    /// For labels, the name of each number.
    pub(super) classes: Option<&'a [String]>,
}

pub(super) enum Values<'a> {
    Null,
    Bool(&'a BooleanBuffer),
    I8(&'a [i8]),
    I16(&'a [i16]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
    U64(&'a [u64]),
    F16(&'a [f16]),
    F32(&'a [f32]),
    F64(&'a [f64]),
    Text(&'a StringArray),
    LargeText(&'a LargeStringArray),
    TextView(&'a StringViewArray),
    Bytes(&'a BinaryArray),
    LargeBytes(&'a LargeBinaryArray),
    BytesView(&'a BinaryViewArray),
    FixedBytes(&'a FixedSizeBinaryArray),
    Uuid(&'a FixedSizeBinaryArray),
    Decimal(&'a Decimal128Array),
    LargeDecimal(&'a Decimal256Array),
    Time(Box<Time<'a>>),
    /// The column of its texts.
    Json(Box<Column<'a>>),
    /// The keys and the values.
    Dictionary(Box<[Column<'a>; 2]>),
    List(Offsets<'a>, Box<Column<'a>>),
    Map(Offsets<'a>, Box<[Column<'a>; 2]>),
    Struct(Box<Struct<'a>>),
    Union(&'a UnionArray, &'a UnionFields, Box<Struct<'a>>),
}

pub(super) struct Time<'a> {
    pub(super) counts: Column<'a>,
    pub(super) kind: &'a DataType,
    /// The unit of the counts, and that of all the reader's files.
    pub(super) units: (i64, i64),
}

#[derive(Clone, Copy)]
pub(super) enum Offsets<'a> {
    Small(&'a [i32]),
    Large(&'a [i64]),
    Fixed(usize),
}

impl Offsets<'_> {
    #[inline]
    pub(super) fn of(self, index: usize) -> Range<usize> {
        match self {
            Self::Small(all) => all[index] as usize..all[index + 1] as usize,
            Self::Large(all) => all[index] as usize..all[index + 1] as usize,
            Self::Fixed(len) => index * len..(index + 1) * len,
        }
    }
}

impl<'a> Column<'a> {
    /// It is `None` if no field can take the array's type.
    pub(super) fn new(array: &'a dyn Array, outline: &'a Outline) -> Option<Self> {
        let inner = |array: &'a dyn Array| Self::new(array, outline).map(Box::new);
        let part = |array: &'a dyn Array, index: usize| Self::new(array, outline.parts.get(index)?);
        macro_rules! stored {
            ($variant:ident, $type:ty) => {
                Values::$variant(array.as_primitive::<$type>().values())
            };
        }
        let values = match (array.data_type(), outline.meaning) {
            (DataType::List(_), _) => {
                let lists = array.as_list::<i32>();
                Values::List(Offsets::Small(lists.offsets()), inner(lists.values())?)
            }
            (DataType::LargeList(_), _) => {
                let lists = array.as_list::<i64>();
                Values::List(Offsets::Large(lists.offsets()), inner(lists.values())?)
            }
            (&DataType::FixedSizeList(_, len), _) => {
                let items = inner(array.as_fixed_size_list().values())?;
                Values::List(Offsets::Fixed(len as usize), items)
            }
            (DataType::Map(..), _) => {
                let maps = array.as_map();
                let entries = [part(maps.keys(), 0)?, part(maps.values(), 1)?];
                Values::Map(Offsets::Small(maps.offsets()), entries.into())
            }
            (DataType::Struct(fields), _) => {
                let member = |(index, field): (usize, &'a FieldRef)| {
                    Some((
                        &**field.name(),
                        part(array.as_struct().column(index), index)?,
                    ))
                };
                Values::Struct(Struct::new(
                    fields
                        .iter()
                        .enumerate()
                        .map(member)
                        .collect::<Option<_>>()?,
                ))
            }
            (DataType::Union(fields, _), _) => {
                let variant = |(index, (id, field)): (usize, (i8, &'a FieldRef))| {
                    Some((&**field.name(), part(array.as_union().child(id), index)?))
                };
                let variants = fields
                    .iter()
                    .enumerate()
                    .map(variant)
                    .collect::<Option<_>>()?;
                Values::Union(array.as_union(), fields, Struct::new(variants))
            }
            (DataType::Dictionary(..), _) => {
                let coded = array.as_any_dictionary();
                let keys = Self::new(coded.keys(), &PLAIN)?;
                Values::Dictionary([keys, Self::new(coded.values(), outline)?].into())
            }
            (_, Some(Meaning::Int128)) => return None,
            (DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View, Some(Meaning::Json)) => {
                Values::Json(Self::new(array, &PLAIN)?.into())
            }
            (DataType::FixedSizeBinary(16), Some(Meaning::Uuid)) => {
                Values::Uuid(array.as_fixed_size_binary())
            }
            (DataType::Null, _) => Values::Null,
            (DataType::Boolean, _) => Values::Bool(array.as_boolean().values()),
            (DataType::Int8, _) => stored!(I8, Int8Type),
            (DataType::Int16, _) => stored!(I16, Int16Type),
            (DataType::Int32, _) => stored!(I32, Int32Type),
            (DataType::Int64, _) => stored!(I64, Int64Type),
            (DataType::UInt8, _) => stored!(U8, UInt8Type),
            (DataType::UInt16, _) => stored!(U16, UInt16Type),
            (DataType::UInt32, _) => stored!(U32, UInt32Type),
            (DataType::UInt64, _) => stored!(U64, UInt64Type),
            (DataType::Float16, _) => stored!(F16, Float16Type),
            (DataType::Float32, _) => stored!(F32, Float32Type),
            (DataType::Float64, _) => stored!(F64, Float64Type),
            (DataType::Utf8, _) => Values::Text(array.as_string()),
            (DataType::LargeUtf8, _) => Values::LargeText(array.as_string()),
            (DataType::Utf8View, _) => Values::TextView(array.as_string_view()),
            (DataType::Binary, _) => Values::Bytes(array.as_binary()),
            (DataType::LargeBinary, _) => Values::LargeBytes(array.as_binary()),
            (DataType::BinaryView, _) => Values::BytesView(array.as_binary_view()),
            (DataType::FixedSizeBinary(_), _) => Values::FixedBytes(array.as_fixed_size_binary()),
            (DataType::Decimal128(..), _) => Values::Decimal(array.as_primitive()),
            (DataType::Decimal256(..), _) => Values::LargeDecimal(array.as_primitive()),
            (kind, _) => {
                let unit = unit_of(kind)?;
                Values::Time(Box::new(Time {
                    counts: counts_of(array)?,
                    kind,
                    units: (unit, outline.unit.unwrap_or(unit)),
                }))
            }
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let classes = outline.classes.as_deref();
        Some(Self {
            nulls,
            values,
            classes,
        })
    }

    /// Starts loading what says where a row's values are, which `prefetch` has to wait for.
    pub(super) fn prefetch_offsets(&self, index: usize) {
        match &self.values {
            Values::Text(values) => prefetch_all(&values.value_offsets()[index..index + 2]),
            Values::LargeText(values) => prefetch_all(&values.value_offsets()[index..index + 2]),
            Values::List(Offsets::Small(all), _) => prefetch_all(&all[index..index + 2]),
            Values::List(Offsets::Large(all), _) => prefetch_all(&all[index..index + 2]),
            Values::Struct(all) => {
                (all.members.iter()).for_each(|(_, it)| it.prefetch_offsets(index))
            }
            _ => {}
        }
    }

    /// Starts loading some values.
    pub(super) fn prefetch(&self, Range { start, end }: Range<usize>) {
        match &self.values {
            _ if start == end => {}
            Values::I32(values) => prefetch_all(&values[start..end]),
            Values::I64(values) => prefetch_all(&values[start..end]),
            Values::U16(values) => prefetch_all(&values[start..end]),
            Values::U32(values) => prefetch_all(&values[start..end]),
            Values::F32(values) => prefetch_all(&values[start..end]),
            Values::F64(values) => prefetch_all(&values[start..end]),
            Values::Text(values) => prefetch_all(values.value(start).as_bytes()),
            Values::LargeText(values) => prefetch_all(values.value(start).as_bytes()),
            Values::TextView(values) => prefetch_all(values.value(start).as_bytes()),
            Values::List(offsets, items) => items.prefetch(offsets.of(start)),
            Values::Struct(all) => (all.members.iter()).for_each(|(_, it)| it.prefetch(start..end)),
            _ => {}
        }
    }

    pub(super) fn holds_bytes(&self) -> bool {
        use Values::*;
        matches!(
            self.values,
            Bytes(_) | LargeBytes(_) | BytesView(_) | FixedBytes(_) | Uuid(_)
        )
    }
}

/// The numbers that an array of times stores.
fn counts_of(array: &dyn Array) -> Option<Column<'_>> {
    macro_rules! any_of {
        ($variant:ident: $($type:ty)*) => {
            None$(.or_else(|| Some(Values::$variant(array.as_primitive_opt::<$type>()?.values()))))*
        };
    }
    let wide = any_of!(I64: TimestampSecondType TimestampMillisecondType TimestampMicrosecondType
        TimestampNanosecondType DurationSecondType DurationMillisecondType DurationMicrosecondType
        DurationNanosecondType Date64Type Time64MicrosecondType Time64NanosecondType);
    let values =
        wide.or_else(|| any_of!(I32: Date32Type Time32SecondType Time32MillisecondType))?;
    Some(Column {
        nulls: None,
        classes: None,
        values,
    })
}

pub(super) struct Struct<'a> {
    pub(super) members: Vec<(&'a str, Column<'a>)>,
    /// The fields of the first type that it is read as, and each member's key among them.
    pub(super) keys: OnceLock<(&'static [&'static str], Vec<&'a str>)>,
}

impl<'a> Struct<'a> {
    pub(super) fn new(members: Vec<(&'a str, Column<'a>)>) -> Box<Self> {
        let keys = OnceLock::new();
        Box::new(Self { members, keys })
    }

    pub(super) fn keys_for(&self, fields: &[&'static str]) -> Vec<&'a str> {
        let names = || self.members.iter().map(|(name, _)| *name);
        let has_exactly = |field: &str| names().any(|name| name == field);
        names()
            .map(|name| field_for(name, fields, has_exactly))
            .collect()
    }
}
