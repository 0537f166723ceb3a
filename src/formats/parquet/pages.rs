//! The pages of one column in one row group, which are read as the decoder asks for them.

use std::sync::Arc;

use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::faults::damaged;
use super::guard::{BatchGuard, OpenPage, Stop};
use super::int96;
use crate::error::Error;

/// The most that a batch may take if each of its prefix-coded values is as long as its whole page.
/// That is rare, so this is generous.
const MAX_PREFIXED_BYTES: u64 = 256 << 20;

/// About how many bytes each of a column's values takes once decoded, not counting any text.
fn value_bytes(column: &ColumnChunkMetaData) -> u64 {
    match column.column_type() {
        Type::BOOLEAN => 1,
        Type::INT32 | Type::FLOAT | Type::BYTE_ARRAY => 4,
        Type::INT64 | Type::DOUBLE | Type::INT96 => 8,
        Type::FIXED_LEN_BYTE_ARRAY => column.column_descr().type_length().max(1) as u64,
    }
}

/// About how much memory a column's values take once they are decoded.
pub(super) fn unpacked_bytes(column: &ColumnChunkMetaData) -> u64 {
    let unsigned = |number: i64| number.max(0) as u64;
    let text = unsigned(column.unencoded_byte_array_data_bytes().unwrap_or(0));
    let values = unsigned(column.num_values()).saturating_mul(value_bytes(column));
    unsigned(column.uncompressed_size()).max(values.saturating_add(text))
}

/// Passes a column's pages on to the decoder, and reports their sizes to the guard.
pub(super) struct Pages {
    pages: Box<dyn PageReader>,
    column: ColumnDescPtr,
    guard: Arc<BatchGuard>,
    value_bytes: u64,
    pub(super) values_per_row: u64,
    has_text: bool,
    /// Whether the footer gives the decoded size of the column's text.
    is_text_measured: bool,
    /// The length of the dictionary's longest value, until a page uses the dictionary.
    longest_value: Option<u64>,
    open_page: Option<OpenPage>,
}

impl Pages {
    /// `pages` are those of `column`, in a group of so many `rows`.
    pub(super) fn of(
        pages: Box<dyn PageReader>,
        column: &ColumnChunkMetaData,
        rows: u64,
        guard: &Arc<BatchGuard>,
    ) -> Self {
        Self {
            pages,
            column: column.column_descr_ptr(),
            guard: guard.clone(),
            value_bytes: value_bytes(column),
            values_per_row: (column.num_values().max(0) as u64).div_ceil(rows),
            has_text: column.column_type() == Type::BYTE_ARRAY,
            is_text_measured: column.unencoded_byte_array_data_bytes().is_some(),
            longest_value: None,
            open_page: None,
        }
    }

    /// Turns an error of the `parquet` crate into ours, which it may stand for.
    pub(super) fn explain(&self, cause: ParquetError) -> Error {
        match self.guard.take_stop() {
            Some(Stop::Failed(error)) => error,
            // That one is for whoever sized the batch.
            Some(shrink) => damaged(self.guard.stop(shrink)),
            None => damaged(cause),
        }
    }

    /// Notes that the rows which were read last are skipped, so that their page is in no batch.
    pub(super) fn note_skipped(&mut self) {
        self.open_page = None;
    }

    /// Has the guard keep an error of ours, which the decoder would reduce to its text.
    fn keep(&self, cause: ParquetError) -> ParquetError {
        match cause {
            ParquetError::External(cause) => match cause.downcast() {
                Ok(ours) => self.guard.stop(Stop::Failed(*ours)),
                Err(other) => ParquetError::External(other),
            },
            other => other,
        }
    }

    fn report(&mut self, page: &Page) -> ParquetResult<()> {
        if self.column.physical_type() == Type::INT96 {
            int96::check(page, &self.column)
                .map_err(|error| self.guard.stop(Stop::Failed(error)))?;
        }
        if page.is_dictionary_page() {
            self.longest_value = self.has_text.then(|| longest_value(page.buffer()));
            return Ok(());
        }
        let stored = page.buffer().len() as u64;
        match page.encoding() {
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                if let Some(longest) = self.longest_value.take() {
                    let row_bytes = longest.saturating_mul(self.values_per_row);
                    self.guard.add_dictionary(row_bytes)?;
                }
            }
            Encoding::DELTA_BYTE_ARRAY if self.has_text && !self.is_text_measured => {
                self.guard.allow_rows(MAX_PREFIXED_BYTES / stored.max(1))?;
            }
            _ => {}
        }
        let decoded = stored.max(u64::from(page.num_values()) * self.value_bytes);
        self.open_page = Some(self.guard.turn_page(self.open_page, decoded)?);
        Ok(())
    }
}

/// A dictionary of text is a run of values, each behind its length.
fn longest_value(mut dictionary: &[u8]) -> u64 {
    let mut longest = 0;
    while let Some((len, rest)) = dictionary.split_first_chunk() {
        let len = rest.len().min(u32::from_le_bytes(*len) as usize);
        (longest, dictionary) = (longest.max(len), &rest[len..]);
    }
    longest as u64
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        // pyarrow may write a page with no values, which the decoder would take for the column's end.
        let is_empty = |page: &Page| page.is_data_page() && page.num_values() == 0;
        let page = self.pages.find(|page| !page.as_ref().is_ok_and(is_empty));
        let page = page.transpose().map_err(|cause| self.keep(cause))?;
        page.map(|page| self.report(&page).map(|()| page))
            .transpose()
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        // The decoder peeks only while it skips rows.
        self.note_skipped();
        self.pages
            .peek_next_page()
            .map_err(|cause| self.keep(cause))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.pages
            .skip_next_page()
            .map_err(|cause| self.keep(cause))
    }

    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        self.pages
            .at_record_boundary()
            .map_err(|cause| self.keep(cause))
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
