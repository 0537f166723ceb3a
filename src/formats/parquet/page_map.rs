//! Where the pages of one column lie in its row group, and which rows each has.
//!
//! A file may have an index of that. Otherwise it is found by going from one page's header to the
//! next, once for all blocks and only as far as is needed.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::page_index::index_reader::decode_offset_index;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::faults::{check_size, damaged};
use super::slices::rows_of_lists;
use super::thrift::{PageHeader, page_header};
use crate::error::Result;
use crate::formats::shards::{Kept, OpenFile, PageLength};
use crate::io::DataFile;

/// Most headers fit in this many bytes, and none may have more than the second number.
const HEADER_BYTES: (u64, u64) = (512, 16 << 20);
/// A request for the header of a page under this size takes as much, and so the next ones too.
const REMOTE_READ: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct PageAt {
    pub(super) bytes: Range<u64>,
    /// The rows that start in it.
    pub(super) rows: Range<u64>,
    /// If not, it starts with the rest of a list.
    starts_row: bool,
}

pub(super) struct PageMap(Mutex<Found>);

struct Found {
    dictionary: Option<Range<u64>>,
    pages: Vec<PageAt>,
    /// The column's bytes that have not been looked at.
    rest: Range<u64>,
}

impl PageMap {
    /// The maps of some columns of a group of `rows`.
    pub(super) fn of(
        file: &Arc<DataFile>,
        kept: &Kept,
        columns: &[&ColumnChunkMetaData],
        rows: u64,
        limit: usize,
    ) -> Result<Vec<Arc<Self>>> {
        let ranges: Vec<_> = columns
            .iter()
            .copied()
            .map(byte_range)
            .collect::<Result<_>>()?;
        let known = ranges.iter().map(|range| kept.get(file, range.start));
        if let Some(known) = known.collect() {
            return Ok(known);
        }
        let map = |(range, index): (Range<u64>, Option<Vec<PageLocation>>)| {
            let bytes = size_of::<PageAt>()
                * index.as_ref().map_or(
                    1 + (range.end - range.start) as usize / (256 << 10),
                    Vec::len,
                );
            kept.get_or_make(file, range.start, || {
                Ok((Self(Mutex::new(Found::new(range, index, rows))), bytes))
            })
        };
        let columns = Vec::from_iter(columns.iter().map(|&column| (column, rows)));
        ranges
            .into_iter()
            .zip(read_offset_indexes(file, &columns, limit)?)
            .map(map)
            .collect()
    }

    /// The dictionary, if there is one, and the pages that hold `rows`.
    pub(super) fn find(
        &self,
        file: &DataFile,
        column: &ColumnChunkMetaData,
        rows: &Range<u64>,
        limit: usize,
    ) -> Result<(Option<Range<u64>>, Vec<PageAt>)> {
        let mut found = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_flat = column.column_descr().max_rep_level() == 0;
        found.extend(file, column, limit, |pages| {
            pages.last().is_some_and(|last| {
                last.rows.end > rows.end || (is_flat && last.rows.end == rows.end)
            })
        })?;
        let pages = &found.pages;
        let before = pages.partition_point(|page| page.rows.end <= rows.start);
        let first = pages
            .iter()
            .take(before + 1)
            .rposition(|page| page.starts_row)
            .unwrap_or(0);
        let has_some = |page: &&PageAt| {
            page.rows.start < rows.end || (page.rows.start == rows.end && !page.starts_row)
        };
        Ok((
            found.dictionary.clone(),
            pages[first..]
                .iter()
                .take_while(has_some)
                .cloned()
                .collect(),
        ))
    }
}

impl Found {
    fn new(range: Range<u64>, index: Option<Vec<PageLocation>>, rows: u64) -> Self {
        let Some(index) = index else {
            return Self {
                dictionary: None,
                pages: Vec::new(),
                rest: range,
            };
        };
        let ends = index
            .iter()
            .skip(1)
            .map(|next| next.first_row_index as u64)
            .chain([rows]);
        let page = |(page, end): (&PageLocation, u64)| PageAt {
            bytes: page.offset as u64..page.offset as u64 + page.compressed_page_size as u64,
            rows: page.first_row_index as u64..end,
            starts_row: true,
        };
        Self {
            dictionary: Some(range.start..index[0].offset as u64).filter(|bytes| !bytes.is_empty()),
            pages: index.iter().zip(ends).map(page).collect(),
            rest: 0..0,
        }
    }

    /// Reads headers until `has_enough`, or to the column's end.
    fn extend(
        &mut self,
        file: &DataFile,
        column: &ColumnChunkMetaData,
        limit: usize,
        has_enough: impl Fn(&[PageAt]) -> bool,
    ) -> Result<()> {
        let mut ahead = Bytes::new();
        while !self.rest.is_empty() && !has_enough(&self.pages) {
            let header = self.header(file, &mut ahead)?;
            let bytes = self.rest.start..self.rest.start + header.stored;
            if bytes.end > self.rest.end {
                return Err(damaged("a page is longer than its column"));
            }
            let counted = match (header.entries, header.rows) {
                // An empty page would seem to go on with the list before it.
                (None | Some(0), _) => None,
                (_, Some(rows)) => Some((rows, true)),
                (Some(entries), _) if column.column_descr().max_rep_level() == 0 => {
                    Some((entries, true))
                }
                // Only its levels say how many lists a page of version 1 has.
                (Some(_), None) => {
                    check_size("a page", header.unpacked.max(header.stored), limit)?;
                    if (ahead.len() as u64) < header.stored {
                        let wanted = bytes.start..self.rest.end.min(bytes.end + HEADER_BYTES.0);
                        ahead = file.read_ranges(&[wanted])?.remove(0);
                    }
                    let page = unpack(column, bytes.start, ahead.slice(..header.stored as usize));
                    Some(rows_of_lists(
                        &page.map_err(damaged)?,
                        column.column_descr(),
                    )?)
                }
            };
            ahead = ahead.slice(ahead.len().min(header.stored as usize)..);
            self.rest.start = bytes.end;
            if let Some((rows, starts_row)) = counted {
                let first = self.pages.last().map_or(0, |last| last.rows.end);
                self.pages.push(PageAt {
                    bytes,
                    rows: first..first + rows,
                    starts_row,
                });
            } else if header.is_dictionary {
                self.dictionary = Some(bytes);
            }
        }
        Ok(())
    }

    /// Reads the next header. `ahead` has the bytes from there on that have been read.
    fn header(&self, file: &DataFile, ahead: &mut Bytes) -> Result<PageHeader> {
        let last = self
            .pages
            .last()
            .map_or(self.rest.end - self.rest.start, |last| {
                last.bytes.end - last.bytes.start
            });
        let least = if !file.is_local() && last < REMOTE_READ / 2 {
            REMOTE_READ
        } else {
            HEADER_BYTES.0
        };
        loop {
            if let Some(header) = page_header(ahead) {
                return Ok(header);
            }
            let (len, left) = (ahead.len() as u64, self.rest.end - self.rest.start);
            if len >= left.min(HEADER_BYTES.1) {
                return Err(damaged("a page's header is malformed"));
            }
            let wanted = self.rest.start..self.rest.start + least.max(8 * len).min(left);
            *ahead = file.read_ranges(&[wanted])?.remove(0);
        }
    }
}

/// The length of the pages of the first row group's largest column, if that has several.
pub(super) fn page_length(
    open_file: &OpenFile,
    footer: &ParquetMetaData,
) -> Result<Option<PageLength>> {
    const SAMPLED: usize = 4;
    let group = footer
        .row_groups()
        .iter()
        .find(|group| group.num_rows() > 0);
    let largest = group.and_then(|group| {
        group
            .columns()
            .iter()
            .max_by_key(|column| column.uncompressed_size())
    });
    let (Some(group), Some(column), Some(kept)) = (group, largest, open_file.access.kept()) else {
        return Ok(None);
    };
    let (file, rows, limit) = (
        &open_file.file,
        group.num_rows() as u64,
        open_file.max_record_bytes,
    );
    let map = PageMap::of(file, kept, &[column], rows, limit)?.remove(0);
    let mut found = map.0.lock().unwrap_or_else(PoisonError::into_inner);
    found.extend(file, column, limit, |pages| pages.len() >= SAMPLED)?;
    let full = found
        .pages
        .iter()
        .take(SAMPLED)
        .filter(|page| page.rows.end < rows);
    let lengths = full.map(|page| page.rows.end - page.rows.start);
    Ok(lengths
        .clone()
        .max()
        .filter(|&rows| rows > 0)
        .map(|rows| PageLength {
            rows,
            is_regular: lengths.min() == Some(rows),
        }))
}

/// Unpacks the page of `column` that has these bytes, with its header, at `offset`.
pub(super) fn unpack(
    column: &ColumnChunkMetaData,
    offset: u64,
    bytes: Bytes,
) -> ParquetResult<Page> {
    let location = PageLocation {
        offset: offset as i64,
        compressed_page_size: bytes.len().try_into()?,
        first_row_index: 0,
    };
    let mut pages =
        SerializedPageReader::new(Arc::new(OnePage(bytes)), column, 0, Some(vec![location]))?;
    // The reader takes all that lies before the first page that it knows for a dictionary.
    if offset != column.byte_range().0 {
        pages.skip_next_page()?;
    }
    (pages.get_next_page()?).ok_or_else(|| ParquetError::General("a page is missing".into()))
}

/// Answers every read with one page.
struct OnePage(Bytes);

impl Length for OnePage {
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for OnePage {
    type T = std::io::Empty;

    fn get_read(&self, _: u64) -> ParquetResult<Self::T> {
        Ok(std::io::empty())
    }

    fn get_bytes(&self, _: u64, _: usize) -> ParquetResult<Bytes> {
        Ok(self.0.clone())
    }
}

/// Reads where the pages of each column of so many rows lie, if the file has a sound index of them.
pub(super) fn read_offset_indexes(
    file: &DataFile,
    columns: &[(&ColumnChunkMetaData, u64)],
    limit: usize,
) -> Result<Vec<Option<Vec<PageLocation>>>> {
    let is_sound =
        |index: &Range<u64>| index.end <= file.size && index.end - index.start <= limit as u64;
    let index_of = |(column, _): &(&ColumnChunkMetaData, u64)| {
        column
            .offset_index_range()
            .filter(is_sound)
            .unwrap_or_default()
    };
    let indexes = file.read_ranges(&Vec::from_iter(columns.iter().map(index_of)))?;
    let decode = |(bytes, &(column, rows)): (&Bytes, &(&ColumnChunkMetaData, u64))| {
        let pages = decode_offset_index(bytes).ok()?.page_locations().clone();
        covers(&pages, &byte_range(column).ok()?, rows as i64).then_some(pages)
    };
    Ok(indexes.iter().zip(columns).map(decode).collect())
}

pub(super) fn byte_range(column: &ColumnChunkMetaData) -> Result<Range<u64>> {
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
