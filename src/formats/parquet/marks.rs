//! The rows at which a file is best cut: the ends of its groups, and of pages that differ in rows.

use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::page_index::offset_index::PageLocation;

use super::page_map::read_offset_indexes;
use super::pages::unpacked_bytes;
use crate::error::Result;
use crate::formats::shards::{FileOffset, scale};
use crate::io::DataFile;

/// A smaller group gets no marks inside it.
const LARGE_GROUP: u64 = 8 << 20;
/// Marks lie at least this far apart, so that a terabyte has few enough to keep.
const DISTANCE: u64 = 1 << 20;

/// Each mark has the row after it, and the unpacked bytes of all columns up to there.
///
/// Only an index in the file gives marks inside a group. Going by the pages' headers would take a
/// request for each, and the order must be the same wherever the file lies.
pub(super) fn marks(
    file: &DataFile,
    footer: &ParquetMetaData,
    limit: usize,
) -> Result<Vec<FileOffset>> {
    let groups = footer.row_groups().iter();
    let groups = groups.filter(|group| group.num_rows() > 0);
    let main = groups.clone().filter_map(|group| {
        let rows = group.num_rows() as u64;
        main_column(group).map(|column| (column, rows))
    });
    let mut indexes = read_offset_indexes(file, &Vec::from_iter(main), limit)?.into_iter();
    let (mut marks, mut end) = (Vec::new(), FileOffset::default());
    for group in groups {
        let (rows, bytes) = (group.num_rows() as u64, bytes_of(group));
        if let Some(pages) = main_column(group).and_then(|_| indexes.next()?) {
            let inside = starts_of_uneven(&pages, bytes).map(|(row, offset)| FileOffset {
                offset: end.offset + offset,
                ..FileOffset::at_row(end.records + row)
            });
            marks.extend(inside);
        }
        (end.records, end.offset) = (end.records + rows, end.offset + bytes);
        marks.push(end);
    }
    Ok(marks)
}

fn bytes_of(group: &RowGroupMetaData) -> u64 {
    let columns = group.columns().iter().map(unpacked_bytes);
    // A damaged footer may claim any size.
    columns.fold(0, u64::saturating_add).min(1 << 40)
}

/// The column that has most of a large group's bytes.
fn main_column(group: &RowGroupMetaData) -> Option<&ColumnChunkMetaData> {
    let bytes = Some(bytes_of(group)).filter(|&bytes| bytes > LARGE_GROUP)?;
    (group.columns().iter()).find(|column| unpacked_bytes(column) > bytes / 2)
}

/// The first rows of some pages after the first, and their places among a group's `bytes`. There are
/// none if the pages have equal rows, as a cut then needs no mark to fall between them.
fn starts_of_uneven(pages: &[PageLocation], bytes: u64) -> impl Iterator<Item = (u64, u64)> {
    let rows = |pair: &[PageLocation]| pair[1].first_row_index - pair[0].first_row_index;
    let is_uneven = pages.windows(2).any(|pair| rows(pair) != rows(pages));
    let stored = pages.iter().map(|page| page.compressed_page_size as u64);
    let (stored, mut last) = (stored.sum(), 0);
    let later = pages.iter().skip(1).filter(move |_| is_uneven);
    later.filter_map(move |page| {
        let offset = scale(bytes, (page.offset - pages[0].offset) as u64, stored);
        (offset >= last + DISTANCE).then(|| {
            last = offset;
            (page.first_row_index as u64, offset)
        })
    })
}
