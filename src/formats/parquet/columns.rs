//! Opens a decoder on the chosen columns of one row group.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, RowGroups, RowSelector,
};
use parquet::arrow::{
    ARROW_SCHEMA_META_KEY, FieldLevels, ProjectionMask, parquet_to_arrow_field_levels,
};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::page_index::index_reader::decode_offset_index;
use parquet::file::page_index::offset_index::PageLocation;

use super::faults::{check_size, damaged};
use super::guard::BatchGuard;
use super::pages::{Pages, value_bytes};
use crate::error::Result;
use crate::io::{DataFile, Section};

/// The chosen columns of one file.
pub(super) struct Columns {
    file: Arc<DataFile>,
    pub(super) footer: Arc<ParquetMetaData>,
    /// The indices of the leaves below the chosen columns.
    leaves: Vec<usize>,
    levels: FieldLevels,
    limit: usize,
    low_memory: bool,
}

impl Columns {
    /// `chosen` has the indices of top-level columns.
    pub(super) fn new(
        file: Arc<DataFile>,
        footer: &ArrowReaderMetadata,
        chosen: Vec<usize>,
        limit: usize,
        low_memory: bool,
    ) -> Result<Self> {
        let schema = footer.parquet_schema();
        let mask = ProjectionMask::roots(schema, chosen);
        let leaves = (0..schema.num_columns()).filter(|&leaf| mask.leaf_included(leaf));
        let leaves = leaves.collect();
        // A writer may have stored the Arrow types that it meant.
        let pairs = footer.metadata().file_metadata().key_value_metadata();
        let has_types = (pairs.into_iter().flatten()).any(|pair| pair.key == ARROW_SCHEMA_META_KEY);
        let types = has_types.then(|| footer.schema().fields());
        Ok(Self {
            file,
            footer: footer.metadata().clone(),
            leaves,
            levels: parquet_to_arrow_field_levels(schema, mask, types).map_err(damaged)?,
            limit,
            low_memory,
        })
    }

    fn chunks(&self, group: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let group = self.footer.row_group(group);
        self.leaves.iter().map(|&leaf| group.column(leaf))
    }

    /// Estimates the decoded size of the average row in a group, which must not be empty.
    pub(super) fn row_bytes(&self, group: usize) -> Result<u64> {
        let unsigned = |number: i64| number.max(0) as u64;
        let bytes = self.chunks(group).map(|column| {
            let text = unsigned(column.unencoded_byte_array_data_bytes().unwrap_or(0));
            let values = unsigned(column.num_values()).saturating_mul(value_bytes(column));
            unsigned(column.uncompressed_size()).max(values.saturating_add(text))
        });
        let rows = self.footer.row_group(group).num_rows() as u64;
        let row_bytes = bytes.fold(0, u64::saturating_add) / rows;
        check_size("the average row", row_bytes, self.limit)?;
        Ok(row_bytes.max(1))
    }

    /// Opens a decoder that skips the group's first `skip` rows, and then gives every row that the
    /// pages hold, whatever the footer says.
    pub(super) fn decoder(
        &self,
        group: usize,
        skip: u64,
        guard: &Arc<BatchGuard>,
    ) -> Result<ParquetRecordBatchReader> {
        let rows = self.footer.row_group(group).num_rows() as u64;
        let ranges: Vec<_> = self.chunks(group).map(byte_range).collect::<Result<_>>()?;
        let sections = Section::open_all(&self.file, &ranges, self.low_memory)?;
        let locations = match skip {
            0 => vec![None; ranges.len()],
            _ => self.page_locations(group, &ranges)?,
        };
        let pages = (self.chunks(group).zip(sections).zip(locations)).map(
            |((column, section), locations)| {
                Pages::new(column, rows, section, locations, guard, self.limit).map_err(damaged)
            },
        );
        let pages: Vec<_> = pages.collect::<Result<_>>()?;
        let opened = OpenGroup {
            footer: &self.footer,
            group,
            pages: RefCell::new(self.leaves.iter().copied().zip(pages).collect()),
        };
        let selection = (skip > 0).then(|| {
            let rest = RowSelector::select(usize::MAX / 4);
            vec![RowSelector::skip(skip as usize), rest].into()
        });
        ParquetRecordBatchReader::try_new_with_row_groups(
            &self.levels,
            &opened,
            guard.rows,
            selection,
        )
        .map_err(damaged)
    }

    /// Reads where each column's pages lie, if the file has a sound index of them.
    fn page_locations(
        &self,
        group: usize,
        ranges: &[Range<u64>],
    ) -> Result<Vec<Option<Vec<PageLocation>>>> {
        let is_sound = |index: &Range<u64>| {
            index.end <= self.file.size && index.end - index.start <= self.limit as u64
        };
        let indexes: Vec<_> = (self.chunks(group))
            .map(|column| column.offset_index_range().filter(is_sound))
            .map(Option::unwrap_or_default)
            .collect();
        let rows = self.footer.row_group(group).num_rows();
        let decode = |(bytes, range): (&bytes::Bytes, _)| {
            let pages = decode_offset_index(bytes).ok()?.page_locations().clone();
            covers(&pages, range, rows).then_some(pages)
        };
        let indexes = self.file.read_ranges(&indexes)?;
        Ok(indexes.iter().zip(ranges).map(decode).collect())
    }
}

fn byte_range(column: &ColumnChunkMetaData) -> Result<Range<u64>> {
    let start = (column.dictionary_page_offset()).unwrap_or(column.data_page_offset());
    match (
        u64::try_from(start),
        u64::try_from(column.compressed_size()),
    ) {
        (Ok(start), Ok(len)) => Ok(start..start + len),
        _ => Err(damaged("a column's offset or size is negative")),
    }
}

/// Whether the pages follow one another to the end of `range`, and hold the rows in order.
fn covers(pages: &[PageLocation], range: &Range<u64>, rows: i64) -> bool {
    let starts = pages.iter().map(|page| (page.offset, page.first_row_index));
    let nexts = starts.skip(1).chain([(range.end as i64, rows)]);
    let is_first =
        |page: &PageLocation| page.first_row_index == 0 && range.contains(&(page.offset as u64));
    pages.first().is_some_and(is_first)
        && pages.iter().zip(nexts).all(|(page, (offset, row))| {
            page.compressed_page_size > 0
                && page.offset.checked_add(page.compressed_page_size.into()) == Some(offset)
                && page.first_row_index < row
        })
}

/// Hands each leaf's pages to the decoder as it is built.
struct OpenGroup<'a> {
    footer: &'a ParquetMetaData,
    group: usize,
    pages: RefCell<HashMap<usize, Pages>>,
}

impl RowGroups for OpenGroup<'_> {
    fn num_rows(&self) -> usize {
        self.footer.row_group(self.group).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(self.pages.borrow_mut().remove(&leaf))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.footer.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.footer
    }
}

struct OneChunk(Option<Pages>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}
