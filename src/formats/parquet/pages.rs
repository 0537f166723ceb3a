//! The pages of one column in one row group, which are read as the decoder asks for them.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::{Buf, Bytes};
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::faults::{check_size, damaged};
use super::guard::{BatchGuard, OpenPage, Stop};
use super::int96;
use super::thrift::page_bytes;
use crate::error::{Error, Result};
use crate::io::Section;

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
    values_per_row: u64,
    has_text: bool,
    /// Whether the footer gives the decoded size of the column's text.
    is_text_measured: bool,
    /// The length of the dictionary's longest value, until a page uses the dictionary.
    longest_value: Option<u64>,
    open_page: Option<OpenPage>,
}

impl Pages {
    /// With `locations`, pages can be skipped without being read. `limit` bounds a page's size.
    pub(super) fn new(
        column: &ColumnChunkMetaData,
        rows: u64,
        section: Section,
        locations: Option<Vec<PageLocation>>,
        guard: &Arc<BatchGuard>,
        limit: usize,
    ) -> ParquetResult<Self> {
        let bytes = ColumnBytes {
            section: Arc::new(Mutex::new(section)),
            guard: guard.clone(),
            limit,
            is_indexed: locations.is_some(),
        };
        let pages = SerializedPageReader::new(Arc::new(bytes), column, rows as usize, locations)?;
        Ok(Self::of(Box::new(pages), column, rows, guard))
    }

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
            _ => damaged(cause),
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
        let page = self.pages.get_next_page()?;
        page.map(|page| self.report(&page).map(|()| page))
            .transpose()
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        // The decoder peeks only while it skips rows, so the open page is in no batch.
        self.open_page = None;
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// A column's bytes, in the form that the `parquet` crate reads.
#[derive(Clone)]
struct ColumnBytes {
    section: Arc<Mutex<Section>>,
    guard: Arc<BatchGuard>,
    limit: usize,
    /// Whether `get_bytes` is asked for each page together with its header.
    is_indexed: bool,
}

impl ColumnBytes {
    fn with<T>(&self, read: impl FnOnce(&mut Section) -> Result<T>) -> ParquetResult<T> {
        let mut section = self.section.lock().unwrap_or_else(PoisonError::into_inner);
        read(&mut section).map_err(|error| self.guard.stop(Stop::Failed(error)))
    }

    /// Refuses the page whose header is at `offset`, if it would unpack to over the limit.
    fn check_header(&self, offset: u64) -> ParquetResult<()> {
        // No header is shorter than this, and it covers the size.
        const PREFIX: usize = 8;
        self.with(|section| {
            let bytes = page_bytes(&section.peek(offset, PREFIX)?);
            check_size("a page", bytes.unwrap_or(0), self.limit)
        })
    }
}

impl Length for ColumnBytes {
    /// A page reader takes its bounds from the footer, and never asks for this.
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for ColumnBytes {
    type T = HeaderBytes;

    fn get_read(&self, start: u64) -> ParquetResult<HeaderBytes> {
        Ok(HeaderBytes {
            column: self.clone(),
            start,
            offset: start,
            buffered: Bytes::new(),
        })
    }

    fn get_bytes(&self, start: u64, len: usize) -> ParquetResult<Bytes> {
        if self.is_indexed {
            self.check_header(start)?;
        }
        self.with(|section| {
            check_size("a page", len as u64, self.limit)?;
            section.take(start, len)
        })
    }
}

/// Reads a page's header. It does nothing until it is read from, as the crate also makes one where
/// it has the header already.
struct HeaderBytes {
    column: ColumnBytes,
    start: u64,
    /// The offset just after `buffered`.
    offset: u64,
    buffered: Bytes,
}

impl HeaderBytes {
    fn refill(&mut self) -> ParquetResult<()> {
        if self.offset == self.start {
            self.column.check_header(self.start)?;
        }
        self.buffered = self.column.with(|section| section.peek(self.offset, 1))?;
        self.offset += self.buffered.len() as u64;
        Ok(())
    }
}

impl Read for HeaderBytes {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.buffered.is_empty() && !out.is_empty() {
            self.refill().map_err(io::Error::other)?;
        }
        (&mut self.buffered).reader().read(out)
    }
}
