//! Opens the pages of some leaf columns, one row group at a time.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::page_index::index_reader::decode_offset_index;
use parquet::file::page_index::offset_index::PageLocation;

use super::faults::{check_size, damaged};
use super::footer::Footer;
use super::guard::BatchGuard;
use super::pages::{Pages, value_bytes};
use crate::error::Result;
use crate::formats::shards::OpenFile;
use crate::io::{DataFile, Section};

pub(super) struct Leaves {
    file: Arc<DataFile>,
    pub(super) footer: Arc<ParquetMetaData>,
    tail: Bytes,
    pub(super) indices: Vec<usize>,
    pub(super) limit: usize,
    low_memory: bool,
}

impl Leaves {
    pub(super) fn new(open_file: &OpenFile, footer: &Footer, indices: Vec<usize>) -> Self {
        Self {
            file: open_file.file.clone(),
            footer: footer.arrow.metadata().clone(),
            tail: footer.tail.clone(),
            indices,
            limit: open_file.max_record_bytes,
            low_memory: open_file.low_memory,
        }
    }

    pub(super) fn chunks(&self, group: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let group = self.footer.row_group(group);
        self.indices.iter().map(|&leaf| group.column(leaf))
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

    /// Opens each leaf's pages in a group, which must not be empty.
    pub(super) fn pages(
        &self,
        group: usize,
        will_skip: bool,
        guard: impl Fn() -> Arc<BatchGuard>,
    ) -> Result<Vec<Pages>> {
        let rows = self.footer.row_group(group).num_rows() as u64;
        let ranges: Vec<_> = self.chunks(group).map(byte_range).collect::<Result<_>>()?;
        let sections = Section::open_all(&self.file, &ranges, &self.tail, self.low_memory)?;
        let locations = match will_skip {
            false => vec![None; ranges.len()],
            true => self.page_locations(group, &ranges)?,
        };
        let pages = (self.chunks(group).zip(sections).zip(locations)).map(
            |((column, section), locations)| {
                Pages::new(column, rows, section, locations, &guard(), self.limit).map_err(damaged)
            },
        );
        pages.collect()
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
