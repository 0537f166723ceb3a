//! Reads only the pages that hold some rows of a group, for a block that is a small part of it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;

use super::faults::{check_size, damaged};
use super::page_map::{PageMap, unpack};
use super::thrift::page_header;
use crate::error::Result;
use crate::formats::shards::Kept;
use crate::io::DataFile;

/// One column's pages. Those before the first that is needed pass for one, which is only skipped.
pub(super) struct Sought {
    column: ColumnChunkMetaData,
    dictionary: Option<Arc<Page>>,
    rows_before: usize,
    pages: VecDeque<Fetched>,
}

enum Fetched {
    Packed(u64, Bytes),
    Kept(Arc<Page>),
}

/// A page to read: the index of its column, its bytes, and whether other blocks will need it too.
type Needed = (usize, Range<u64>, bool);

/// Reads what `columns` have of some rows of a group, which has so many in all.
pub(super) fn open(
    file: &Arc<DataFile>,
    kept: &Kept,
    columns: &[&ColumnChunkMetaData],
    (rows, all): (Range<u64>, u64),
    limit: usize,
) -> Result<Vec<Sought>> {
    let (mut sought, mut needed, mut dictionaries) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (map, &column)) in PageMap::of(file, kept, columns, all, limit)?
        .iter()
        .zip(columns)
        .enumerate()
    {
        let (dictionary, pages) = map.find(file, column, &rows, limit)?;
        dictionaries.push(dictionary);
        sought.push(Sought {
            column: column.clone(),
            dictionary: None,
            rows_before: pages.first().map_or(0, |first| first.rows.start as usize),
            pages: VecDeque::new(),
        });
        let is_shared = |ours: &Range<u64>| ours.end - ours.start > 2 * (rows.end - rows.start);
        needed.extend(
            pages
                .into_iter()
                .map(|page| (index, page.bytes, is_shared(&page.rows))),
        );
    }
    let fetch = |needed: &[Needed]| fetch(file, kept, columns, needed, limit);
    for ((index, ..), page) in needed.iter().zip(fetch(&needed)?) {
        sought[*index].pages.push_back(page);
    }
    // A writer gives up on a dictionary that grows too large, and the later pages do without it.
    let used = dictionaries
        .into_iter()
        .enumerate()
        .filter(|&(index, _)| sought[index].pages.iter().any(Fetched::uses_dictionary));
    let needed = Vec::from_iter(used.filter_map(|(index, bytes)| Some((index, bytes?, true))));
    for ((index, ..), page) in needed.iter().zip(fetch(&needed)?) {
        if let Fetched::Kept(page) = page {
            sought[*index].dictionary = Some(page);
        }
    }
    Ok(sought)
}

fn fetch(
    file: &Arc<DataFile>,
    kept: &Kept,
    columns: &[&ColumnChunkMetaData],
    needed: &[Needed],
    limit: usize,
) -> Result<Vec<Fetched>> {
    let known = Vec::from_iter(
        needed
            .iter()
            .map(|(_, bytes, _)| kept.get::<Page>(file, bytes.start)),
    );
    let mut ranges = Vec::new();
    for ((_, bytes, _), _) in needed
        .iter()
        .zip(&known)
        .filter(|(_, known)| known.is_none())
    {
        check_size("a page", bytes.end - bytes.start, limit)?;
        ranges.push(bytes.clone());
    }
    let mut read = file.read_ranges(&ranges)?.into_iter();
    let page = |((index, range, is_shared), known): (&Needed, Option<Arc<Page>>)| {
        if let Some(page) = known {
            return Ok(Fetched::Kept(page));
        }
        let bytes = read.next().unwrap_or_default();
        check_size(
            "a page",
            page_header(&bytes).map_or(0, |header| header.unpacked),
            limit,
        )?;
        if !is_shared {
            return Ok(Fetched::Packed(range.start, bytes));
        }
        // The bytes are copied, as they may be part of a larger download.
        let unpacked = || {
            unpack(columns[*index], range.start, Bytes::copy_from_slice(&bytes)).map_err(damaged)
        };
        let make = || {
            unpacked()
                .map(|page| (page.buffer().len(), page))
                .map(|(len, page)| (page, len))
        };
        kept.get_or_make(file, range.start, make).map(Fetched::Kept)
    };
    needed.iter().zip(known).map(page).collect()
}

impl Fetched {
    fn uses_dictionary(&self) -> bool {
        use parquet::basic::Encoding::{PLAIN_DICTIONARY, RLE_DICTIONARY};
        match self {
            Self::Packed(_, bytes) => {
                page_header(bytes).is_some_and(|header| header.uses_dictionary)
            }
            Self::Kept(page) => matches!(page.encoding(), PLAIN_DICTIONARY | RLE_DICTIONARY),
        }
    }
}

impl PageReader for Sought {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let next = self
            .dictionary
            .take()
            .map(Fetched::Kept)
            .or_else(|| self.pages.pop_front());
        let page = next.map(|next| match next {
            Fetched::Packed(offset, bytes) => unpack(&self.column, offset, bytes),
            Fetched::Kept(page) => Ok(Page::clone(&page)),
        });
        page.transpose()
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let is_dict = self.dictionary.is_some();
        Ok((is_dict || !self.pages.is_empty()).then_some(PageMetadata {
            num_rows: Some(self.rows_before).filter(|&rows| rows > 0 && !is_dict),
            num_levels: None,
            is_dict,
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.rows_before = 0;
        Ok(())
    }

    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        Ok(self.pages.is_empty())
    }
}

impl Iterator for Sought {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
