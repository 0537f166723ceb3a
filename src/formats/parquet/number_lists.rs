//! Decodes a column of lists of numbers for rows, with the decoder that tensors use.
//!
//! The `parquet` crate visits each number's levels, which takes longer than all its other work. This
//! decoder passes over runs of them. At anything unusual, such as a null inside a list, it gives up, and
//! the crate reads those rows again.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, FixedSizeListArray, LargeListArray, ListArray, PrimitiveArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef};
use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::pages::Pages;
use super::slices::{ColumnDecoder, Scratch};
use crate::error::Result;
use crate::formats::Number;
use crate::formats::tensors::{Cast, Words};

/// A column whose type this decoder takes.
#[derive(Clone)]
pub(super) struct ListColumn {
    pub(super) field: FieldRef,
    cast: Cast,
    numbers: fn(&Words) -> ArrayRef,
}

impl ListColumn {
    /// `chunk` is the column in one of its row groups.
    pub(super) fn of(field: &FieldRef, chunk: &ColumnChunkMetaData) -> Option<Self> {
        use DataType::*;
        #[allow(deprecated, reason = "only the crate decodes levels of this encoding")]
        if chunk
            .encodings()
            .any(|encoding| encoding == Encoding::BIT_PACKED)
        {
            return None;
        }
        let (List(item) | LargeList(item) | FixedSizeList(item, _)) = field.data_type() else {
            return None;
        };
        let holding = match item.data_type() {
            Int8 => Self::holding::<Int8Type>,
            Int16 => Self::holding::<Int16Type>,
            Int32 => Self::holding::<Int32Type>,
            Int64 => Self::holding::<Int64Type>,
            UInt8 => Self::holding::<UInt8Type>,
            UInt16 => Self::holding::<UInt16Type>,
            UInt32 => Self::holding::<UInt32Type>,
            Float32 => Self::holding::<Float32Type>,
            Float64 => Self::holding::<Float64Type>,
            _ => return None,
        };
        Some(holding(field.clone()))
    }

    fn holding<T: ArrowPrimitiveType<Native: Number>>(field: FieldRef) -> Self {
        Self {
            field,
            cast: Cast::to::<T::Native>(),
            numbers: |lists| {
                let numbers = lists.words.values().to_vec();
                Arc::new(PrimitiveArray::<T>::new(numbers.into(), None))
            },
        }
    }

    /// Opens the column's `pages` in a row group, for rows after the first `skip`.
    pub(super) fn open(&self, pages: Pages, leaf: ColumnDescPtr, skip: usize) -> NumberLists {
        let mut decoder = ColumnDecoder::new(pages, leaf, self.cast, skip, usize::MAX);
        decoder.notes_null_lists = true;
        NumberLists {
            column: self.clone(),
            decoder,
            lists: Words::new(&self.cast),
        }
    }
}

pub(super) struct NumberLists {
    pub(super) column: ListColumn,
    decoder: ColumnDecoder,
    lists: Words,
}

impl NumberLists {
    /// The next `rows`, unless they are unusual.
    pub(super) fn read(&mut self, rows: usize, scratch: &mut Scratch) -> Result<Option<ArrayRef>> {
        self.decoder.read(rows, &mut self.lists, scratch)?;
        Ok(self.take_array())
    }

    fn take_array(&mut self) -> Option<ArrayRef> {
        let (rows, lists) = (self.lists.starts.len(), &mut self.lists);
        lists.starts.push(lists.words.len());
        let mut lens = lists.starts.windows(2).map(|ends| ends[1] - ends[0]);
        let mut is_valid = vec![true; rows];
        for &(row, _) in &lists.faults {
            // A fault is that of a null list only if the row has no values.
            if lists.starts[row] < lists.starts[row + 1] {
                return None;
            }
            is_valid[row] = false;
        }
        let nulls = (!lists.faults.is_empty()).then(|| NullBuffer::from(is_valid));
        let numbers = (self.column.numbers)(lists);
        Some(match self.column.field.data_type().clone() {
            DataType::List(item) if i32::try_from(numbers.len()).is_ok() => {
                let offsets = OffsetBuffer::from_lengths(lens);
                Arc::new(ListArray::try_new(item, offsets, numbers, nulls).ok()?)
            }
            DataType::LargeList(item) => {
                let offsets = OffsetBuffer::from_lengths(lens);
                Arc::new(LargeListArray::try_new(item, offsets, numbers, nulls).ok()?)
            }
            DataType::FixedSizeList(item, size) if lens.all(|len| len == size as usize) => {
                Arc::new(FixedSizeListArray::try_new(item, size, numbers, nulls).ok()?)
            }
            _ => return None,
        })
    }

    /// Fails unless all the rows of its group have been read.
    pub(super) fn check_end(&mut self) -> Result<()> {
        self.decoder.check_end()
    }
}
