//! Decodes the values of one page that are not null, and casts them.

use std::cell::Cell;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use half::f16;
use parquet::basic::{ConvertedType, Encoding, LogicalType, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::ColumnDescriptor;
use simdutf8::basic::from_utf8;

use crate::error::{Result, catch_panic};
use crate::formats::parquet::faults::{damaged, too_few_values};
use crate::formats::tensors::{Cast, Target, Value, Words};

/// How many values are decoded at a time. They stay in the nearest cache between the steps.
pub(super) const STEP: usize = 1024;

/// For each value that has no word, its index and the reason.
pub(super) type Faults = Vec<(usize, String)>;

/// Values in any encoding but a dictionary's.
pub(super) enum Stored {
    /// Plain values of 4 or 8 bytes, which are words as they are once their sign is extended.
    Narrow(Bytes),
    Wide(Bytes),
    Other(Decoded),
}

impl Stored {
    pub(super) fn new(
        column: &ColumnDescriptor,
        bytes: Bytes,
        count: usize,
        encoding: Encoding,
        cast: &Cast,
    ) -> Self {
        let is_plain = encoding == Encoding::PLAIN
            && (cast.hash, cast.units, scale_of(column)) == (None, None, None)
            && !(cast.null.is_some() && has_nan(column, &bytes));
        let holds = |least: i64| {
            !is_unsigned(column) && matches!(cast.target, Target::Whole { min, .. } if min <= least)
        };
        match (column.physical_type(), cast.target) {
            (Type::FLOAT, Target::F32) if is_plain => Self::Narrow(bytes),
            (Type::DOUBLE, Target::F64) if is_plain => Self::Wide(bytes),
            (Type::INT32, _) if is_plain && holds(i32::MIN.into()) => Self::Narrow(bytes),
            (Type::INT64, _) if is_plain && holds(i64::MIN) => Self::Wide(bytes),
            _ => Self::Other(Decoded::new(column, bytes, count, encoding)),
        }
    }

    /// Adds the next `count` values to `out`, if they are its elements as they are stored.
    pub(super) fn copy_to(&mut self, count: usize, out: &mut Words) -> bool {
        let (bytes, size) = match self {
            Self::Narrow(bytes) => (bytes, 4),
            Self::Wide(bytes) => (bytes, 8),
            Self::Other(_) => return false,
        };
        let is_alike = cfg!(target_endian = "little") && size == out.words.size();
        let Some(values) = bytes.get(..count * size).filter(|_| is_alike) else {
            return false;
        };
        out.words.extend_with_bytes(values);
        bytes.advance(count * size);
        true
    }

    pub(super) fn read(&mut self, cast: &Cast, out: &mut [u64], faults: &mut Faults) -> Result<()> {
        match self {
            Self::Narrow(bytes) => copy(bytes, out, widen),
            Self::Wide(bytes) => copy(bytes, out, u64::from_le_bytes),
            Self::Other(decoded) => decoded.read(cast, out, faults),
        }
    }
}

#[inline]
pub(super) fn widen(value: [u8; 4]) -> u64 {
    i32::from_le_bytes(value) as u64
}

fn copy<const N: usize>(
    bytes: &mut Bytes,
    out: &mut [u64],
    word: impl Fn([u8; N]) -> u64,
) -> Result<()> {
    let values = bytes
        .as_chunks()
        .0
        .get(..out.len())
        .ok_or_else(too_few_values)?;
    out.iter_mut()
        .zip(values)
        .for_each(|(out, &value)| *out = word(value));
    bytes.advance(N * out.len());
    Ok(())
}

/// Whether any plain value is NaN. The loops have no early exit, so that they are vectorised.
fn has_nan(column: &ColumnDescriptor, bytes: &[u8]) -> bool {
    match column.physical_type() {
        Type::FLOAT => (bytes.as_chunks().0.iter()).fold(false, |any, &value| {
            any | f32::from_le_bytes(value).is_nan()
        }),
        Type::DOUBLE => (bytes.as_chunks().0.iter()).fold(false, |any, &value| {
            any | f64::from_le_bytes(value).is_nan()
        }),
        _ => false,
    }
}

fn scale_of(column: &ColumnDescriptor) -> Option<i32> {
    (column.converted_type() == ConvertedType::DECIMAL).then(|| column.type_scale())
}

/// A decimal's digits are a signed number, with its highest byte first.
fn decimal(bytes: &[u8], scale: i32) -> Value<'static> {
    let sign = bytes
        .first()
        .map_or(0, |&first| i128::from(first.cast_signed() >> 7));
    let digits = bytes
        .iter()
        .fold(sign, |digits, &byte| digits << 8 | i128::from(byte));
    Value::decimal(digits, scale)
}

fn is_unsigned(column: &ColumnDescriptor) -> bool {
    matches!(
        column.converted_type(),
        ConvertedType::UINT_32 | ConvertedType::UINT_64
    )
}

/// Values that the `parquet` crate decodes, and that are then cast one by one.
pub(super) struct Decoded {
    reader: Box<ColumnReader>,
    is_unsigned: bool,
    is_float: bool,
    is_string: bool,
    /// For decimals, the number of digits after the point.
    scale: Option<i32>,
}

impl Decoded {
    fn new(column: &ColumnDescriptor, bytes: Bytes, count: usize, encoding: Encoding) -> Self {
        // The levels have been taken off, so the crate is shown a page of a column that has none.
        let flat = ColumnDescriptor::new(column.self_type_ptr(), 0, 0, column.path().clone());
        let page = OnePage(Some(Page::DataPage {
            buf: bytes,
            num_values: count as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        }));
        Self {
            reader: Box::new(get_column_reader(Arc::new(flat), Box::new(page))),
            is_unsigned: is_unsigned(column),
            is_float: matches!(column.logical_type_ref(), Some(LogicalType::Float16)),
            is_string: column.converted_type() == ConvertedType::UTF8,
            scale: scale_of(column),
        }
    }

    fn read(&mut self, cast: &Cast, out: &mut [u64], faults: &mut Faults) -> Result<()> {
        let to = (cast, out, faults);
        let (is_decimal, scale) = (self.scale.is_some(), self.scale.unwrap_or(0));
        match &mut *self.reader {
            ColumnReader::Int32ColumnReader(from) if is_decimal => {
                convert(from, to, |&digits| Value::decimal(digits.into(), scale))
            }
            ColumnReader::Int64ColumnReader(from) if is_decimal => {
                convert(from, to, |&digits| Value::decimal(digits.into(), scale))
            }
            ColumnReader::ByteArrayColumnReader(from) if is_decimal => {
                convert(from, to, |digits| decimal(digits.data(), scale))
            }
            ColumnReader::FixedLenByteArrayColumnReader(from) if is_decimal => {
                convert(from, to, |digits| decimal(digits.data(), scale))
            }
            ColumnReader::Int32ColumnReader(from) if cast.units.is_some() => {
                convert(from, to, |&stored| cast.time(stored.into()))
            }
            ColumnReader::Int64ColumnReader(from) if cast.units.is_some() => {
                convert(from, to, |&stored| cast.time(stored))
            }
            ColumnReader::BoolColumnReader(from) => {
                convert(from, to, |&value| Value::Signed(value.into()))
            }
            ColumnReader::Int32ColumnReader(from) if self.is_unsigned => {
                convert(from, to, |&value| {
                    Value::Unsigned(value.cast_unsigned().into())
                })
            }
            ColumnReader::Int64ColumnReader(from) if self.is_unsigned => {
                convert(from, to, |&value| Value::Unsigned(value.cast_unsigned()))
            }
            ColumnReader::Int32ColumnReader(from) => {
                convert(from, to, |&value| Value::Signed(value.into()))
            }
            ColumnReader::Int64ColumnReader(from) => {
                convert(from, to, |&value| Value::Signed(value))
            }
            ColumnReader::FloatColumnReader(from) => {
                convert(from, to, |&value| Value::Float(value.into()))
            }
            ColumnReader::DoubleColumnReader(from) => {
                convert(from, to, |&value| Value::Float(value))
            }
            ColumnReader::ByteArrayColumnReader(from) => {
                let is_valid = Cell::new(true);
                convert(from, to, |value| {
                    let text = value.data();
                    if self.is_string && !text.is_ascii() && from_utf8(text).is_err() {
                        is_valid.set(false);
                    }
                    Value::Text(text)
                })?;
                let invalid = || damaged("a string is not UTF-8");
                is_valid.get().then_some(()).ok_or_else(invalid)
            }
            ColumnReader::FixedLenByteArrayColumnReader(from) => {
                convert(from, to, |value| match (self.is_float, value.data()) {
                    (true, &[low, high]) => Value::Float(f16::from_le_bytes([low, high]).into()),
                    (_, text) => Value::Text(text),
                })
            }
            // No tensor takes these, so such a column is read only to see that it is all null.
            ColumnReader::Int96ColumnReader(from) => convert(from, to, |_| Value::Text(&[])),
        }
    }
}

fn convert<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    (cast, out, faults): (&Cast, &mut [u64], &mut Faults),
    value: impl Fn(&T::T) -> Value<'_>,
) -> Result<()> {
    let mut stored = Vec::with_capacity(out.len());
    // The decoders report some faults by panicking.
    catch_panic(|| Ok(reader.read_records(out.len(), None, None, &mut stored)))
        .map_err(damaged)?
        .map_err(damaged)?;
    if stored.len() != out.len() {
        return Err(too_few_values());
    }
    if !cast.fill(out, stored.iter().map(&value)) {
        let misfits = stored
            .iter()
            .map(value)
            .enumerate()
            .filter(|&(_, value)| cast.word(value).is_none());
        faults.extend(misfits.map(|(index, value)| (index, cast.explain(value))));
    }
    Ok(())
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Ok(self.0.as_ref().map(|page| PageMetadata {
            num_rows: None,
            num_levels: Some(page.num_values() as usize),
            is_dict: false,
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.0 = None;
        Ok(())
    }
}
