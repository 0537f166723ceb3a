//! Reads a column's pages from first to last, and has spare cores unpack the next ones.

use std::collections::VecDeque;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;

use super::codec::Codec;
use super::column_bytes::ColumnBytes;
use crate::exec::Errand;
use crate::io::Section;
use crate::tensor::Buffers;

/// A smaller page is not worth waking a thread for.
pub(super) const LEAST_OFFERED: usize = 128 << 10;

/// How far a column reads ahead. It stops at either bound.
#[derive(Clone, Copy)]
pub(super) struct Lead {
    pub(super) pages: usize,
    pub(super) bytes: usize,
}

pub(super) struct Streamed {
    /// It leaves the pages packed if there is a `codec`.
    stored: SerializedPageReader<ColumnBytes>,
    bytes: ColumnBytes,
    codec: Option<Codec>,
    buffers: Buffers,
    lead: Lead,
    /// The pages that were read ahead. An error is the last, and waits for its turn.
    ahead: VecDeque<ParquetResult<Upcoming>>,
}

struct Upcoming {
    metadata: PageMetadata,
    size: usize,
    page: Errand<Page>,
}

impl Streamed {
    /// With `locations`, pages can be skipped without being read. `limit` bounds a page's size.
    pub(super) fn new(
        (column, rows): (&ColumnChunkMetaData, u64),
        (section, locations): (Section, Option<Vec<PageLocation>>),
        limit: usize,
        buffers: &Buffers,
        lead: Lead,
    ) -> ParquetResult<Self> {
        let bytes = ColumnBytes::new(section, limit, locations.is_some());
        let (codec, mut column) = (Codec::of(column.compression()), column.clone());
        if codec.is_some() {
            column = column
                .into_builder()
                .set_compression(Compression::UNCOMPRESSED)
                .build()?;
        }
        Ok(Self {
            stored: SerializedPageReader::new(
                Arc::new(bytes.clone()),
                &column,
                rows as usize,
                locations,
            )?,
            bytes,
            codec,
            buffers: buffers.clone(),
            lead,
            ahead: VecDeque::new(),
        })
    }

    /// Reads as far as its lead allows. No page after this should be skipped.
    pub(super) fn read_ahead(&mut self) {
        while self.codec.is_some()
            && self.ahead.len() < self.lead.pages
            && self.bytes_with_another_page() <= self.lead.bytes
            && self.ahead.back().is_none_or(Result::is_ok)
            && let Some(next) = self.read().transpose()
        {
            if let Ok(Upcoming {
                page,
                size: LEAST_OFFERED..,
                ..
            }) = &next
            {
                page.offer();
            }
            self.ahead.push_back(next);
        }
    }

    /// The next page is taken to be as large as the last.
    fn bytes_with_another_page(&self) -> usize {
        let sizes = self.ahead.iter().flatten().map(|page| page.size);
        sizes.sum::<usize>() + self.bytes.unpacked_bytes()
    }

    fn read(&mut self) -> ParquetResult<Option<Upcoming>> {
        let page = self.ask(PageReader::get_next_page)?;
        let (size, codec, buffers) = (
            self.bytes.unpacked_bytes(),
            self.codec,
            self.buffers.clone(),
        );
        Ok(page.map(|page| Upcoming {
            metadata: metadata_of(&page),
            size,
            page: Errand::new(move || match codec {
                Some(codec) => codec.unpack(page, size, &buffers),
                None => Ok(page),
            }),
        }))
    }

    fn ask<T>(
        &mut self,
        call: fn(&mut SerializedPageReader<ColumnBytes>) -> ParquetResult<T>,
    ) -> ParquetResult<T> {
        call(&mut self.stored).map_err(|cause| self.bytes.explain(cause))
    }
}

/// What a peek would have given. The `parquet` crate's own panics at some damaged headers.
fn metadata_of(page: &Page) -> PageMetadata {
    let is_dict = page.is_dictionary_page();
    PageMetadata {
        num_rows: match page {
            Page::DataPageV2 { num_rows, .. } => Some(*num_rows as usize),
            _ => None,
        },
        num_levels: (!is_dict).then(|| page.num_values() as usize),
        is_dict,
    }
}

impl PageReader for Streamed {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let Some(next) = self.ahead.pop_front().or_else(|| self.read().transpose()) else {
            return Ok(None);
        };
        let next = next?;
        // A decoder that is to skip pages takes the dictionary first.
        if !next.metadata.is_dict {
            self.read_ahead();
        }
        let page = next.page.result();
        page.map(Some)
            .map_err(|ours| ParquetError::External(ours.into()))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let Some(next) = self.ahead.pop_front().transpose()? else {
            return self.ask(PageReader::peek_next_page);
        };
        let metadata = next.metadata.clone();
        self.ahead.push_front(Ok(next));
        Ok(Some(metadata))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        match self.ahead.pop_front() {
            Some(next) => next.map(drop),
            None => self.ask(PageReader::skip_next_page),
        }
    }

    /// The pages of an index, and those that say how many rows they have, start with a row.
    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        Ok(self.bytes.is_indexed
            || self
                .peek_next_page()?
                .is_none_or(|next| next.num_rows.is_some()))
    }
}

impl Iterator for Streamed {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
