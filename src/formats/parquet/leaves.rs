//! Opens the pages of some leaf columns, one row group at a time.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::faults::{check_size, damaged};
use super::footer::Footer;
use super::guard::BatchGuard;
use super::page_map::{byte_range, read_offset_indexes};
use super::pages::{Pages, unpacked_bytes};
use super::sought;
use super::streamed::{LEAST_OFFERED, Lead, Streamed};
use crate::error::Result;
use crate::formats::shards::{Access, OpenFile, scale};
use crate::io::{DataFile, Section};
use crate::tensor::Buffers;

/// How much of the pages is unpacked ahead for each core, and for how many cores at most.
const LEAD_BYTES: u64 = 12 << 20;
const MOST_CORES: usize = 16;

pub(super) struct Leaves {
    file: Arc<DataFile>,
    pub(super) footer: Arc<ParquetMetaData>,
    tail: Bytes,
    pub(super) indices: Vec<usize>,
    pub(super) limit: usize,
    low_memory: bool,
    access: Access,
    /// Whole columns of a remote file that have been downloaded ahead, by their offsets.
    fetched: Mutex<HashMap<u64, Bytes>>,
    buffers: Buffers,
    /// How many cores share its work, such as unpacking pages ahead. It is 0 for one that works alone.
    pub(super) cores: usize,
    /// The later groups whose first pages they have been given.
    begun: Mutex<VecDeque<(usize, Vec<Streamed>)>>,
}

impl Leaves {
    pub(super) fn new(
        open_file: &OpenFile,
        footer: &Footer,
        indices: Vec<usize>,
        buffers: &Buffers,
    ) -> Self {
        Self {
            file: open_file.file.clone(),
            footer: footer.arrow.metadata().clone(),
            tail: footer.tail.clone(),
            indices,
            limit: open_file.max_record_bytes,
            low_memory: open_file.low_memory,
            access: open_file.access.clone(),
            fetched: Mutex::default(),
            buffers: buffers.clone(),
            cores: match open_file.cores {
                cores @ 2.. if open_file.file.is_local() => cores.min(MOST_CORES),
                _ => 0,
            },
            begun: Mutex::default(),
        }
    }

    pub(super) fn chunks(&self, group: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let group = self.footer.row_group(group);
        self.indices.iter().map(|&leaf| group.column(leaf))
    }

    /// Estimates the decoded size of the average row in a group, which must not be empty.
    pub(super) fn row_bytes(&self, group: usize) -> Result<u64> {
        let bytes = self.chunks(group).map(unpacked_bytes);
        let rows = self.footer.row_group(group).num_rows() as u64;
        let row_bytes = bytes.fold(0, u64::saturating_add) / rows;
        check_size("the average row", row_bytes, self.limit)?;
        Ok(row_bytes.max(1))
    }

    /// How many of each group's rows come before the end of the block, from this group on.
    fn wanted(&self, group: usize) -> impl Iterator<Item = u64> {
        let rows = self
            .footer
            .row_groups()
            .iter()
            .map(|group| group.num_rows() as u64);
        let left = self
            .access
            .end()
            .saturating_sub(rows.clone().take(group).sum());
        rows.skip(group).scan(left, |left, rows| {
            let wanted = rows.min(*left);
            *left -= wanted;
            Some(wanted)
        })
    }

    /// The row of a group at which the block ends, if it ends inside it.
    pub(super) fn end_in(&self, group: usize) -> Option<u64> {
        let rows = self.footer.row_group(group).num_rows() as u64;
        self.wanted(group).next().filter(|&wanted| wanted < rows)
    }

    /// The groups from this one on, as far as the block has all their rows.
    fn whole_groups(&self, first: usize) -> impl Iterator<Item = usize> {
        let is_whole = |&(group, wanted): &(usize, u64)| {
            wanted == self.footer.row_group(group).num_rows() as u64
        };
        let groups = (first..).zip(self.wanted(first));
        groups.take_while(is_whole).map(|(group, _)| group)
    }

    fn ranges(&self, group: usize) -> Result<Vec<Range<u64>>> {
        self.chunks(group).map(byte_range).collect()
    }

    /// Opens each leaf's pages in a group, which must not be empty, for a decoder that will skip so
    /// many rows.
    pub(super) fn pages(
        &self,
        group: usize,
        skip: u64,
        guard: impl Fn() -> Arc<BatchGuard>,
    ) -> Result<Vec<Pages>> {
        let (rows, end) = (
            self.footer.row_group(group).num_rows() as u64,
            self.end_in(group),
        );
        let columns = Vec::from_iter(self.chunks(group));
        if let Some(kept) = self.access.kept().filter(|_| skip > 0 || end.is_some()) {
            let sought = sought::open(
                &self.file,
                kept,
                &columns,
                (skip..end.unwrap_or(rows), rows),
                self.limit,
            )?;
            let pages = sought.into_iter().zip(columns);
            return Ok(pages
                .map(|(pages, column)| Pages::of(Box::new(pages), column, rows, &guard()))
                .collect());
        }
        let pages = self.streamed(group, skip)?.into_iter().zip(columns);
        Ok(Vec::from_iter(pages.map(|(pages, column)| {
            Pages::of(Box::new(pages), column, rows, &guard())
        })))
    }

    /// Opens a group's columns. If it is too small to keep the cores busy, this begins the next ones too.
    fn streamed(&self, group: usize, skip: u64) -> Result<Vec<Streamed>> {
        let mut begun = self.begun.lock().unwrap_or_else(PoisonError::into_inner);
        begun.retain(|&(other, _)| other > group || (other == group && skip == 0));
        let ours = match begun.front() {
            Some(&(first, _)) if first == group => begun.pop_front().unwrap_or_default().1,
            _ => self.open_streamed(group, skip)?,
        };
        let mut bytes = 0u64;
        for later in self.whole_groups(group + 1).take(2 * self.cores) {
            bytes = bytes.saturating_add(self.stored_bytes(later - 1));
            if bytes >= self.cores as u64 * LEAD_BYTES {
                break;
            }
            // A group that fails to open now does so again in its turn.
            if begun.back().is_none_or(|&(last, _)| last < later)
                && let Ok(columns) = self.open_streamed(later, 0)
            {
                begun.push_back((later, columns));
            }
        }
        Ok(ours)
    }

    /// The size of a group's pages once they are unpacked.
    fn stored_bytes(&self, group: usize) -> u64 {
        self.chunks(group)
            .map(size_of_pages)
            .fold(0, u64::saturating_add)
    }

    fn open_streamed(&self, group: usize, skip: u64) -> Result<Vec<Streamed>> {
        let rows = self.footer.row_group(group).num_rows() as u64;
        let columns = Vec::from_iter(self.chunks(group).map(|column| (column, rows)));
        let locations = match skip {
            0 => vec![None; columns.len()],
            _ => read_offset_indexes(&self.file, &columns, self.limit)?,
        };
        let (all, stored) = (
            self.stored_bytes(group).max(1),
            self.sections(group)?.into_iter().zip(locations),
        );
        let open = |(column, stored): ((&ColumnChunkMetaData, u64), _)| {
            let size = size_of_pages(column.0);
            let bytes = scale(self.cores as u64 * LEAD_BYTES, size, all);
            let lead = Lead {
                // Pages that no other core would unpack are best read by the one that decodes them.
                pages: if size.min(bytes) < LEAST_OFFERED as u64 {
                    0
                } else {
                    2 * self.cores
                },
                bytes: bytes as usize,
            };
            let mut pages =
                Streamed::new(column, stored, self.limit, &self.buffers, lead).map_err(damaged)?;
            if skip == 0 {
                pages.read_ahead();
            }
            Ok(pages)
        };
        columns.into_iter().zip(stored).map(open).collect()
    }

    /// A block of a remote file is small, so all its whole groups are fetched together.
    fn sections(&self, group: usize) -> Result<Vec<Section>> {
        let ranges = self.ranges(group)?;
        let is_in_tail = self.tail.len() as u64 == self.file.size;
        if self.file.is_local() || self.access.kept().is_none() || is_in_tail {
            return Section::open_all(
                &self.file,
                &ranges,
                &self.tail,
                self.low_memory,
                &self.buffers,
            );
        }
        let mut fetched = self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
        if ranges
            .iter()
            .any(|range| !fetched.contains_key(&range.start))
        {
            let mut all = Vec::new();
            for group in self.whole_groups(group) {
                all.extend(self.ranges(group)?);
            }
            let starts = all.iter().map(|range| range.start);
            *fetched = starts.zip(self.file.read_ranges(&all)?).collect();
        }
        let section = |range: &Range<u64>| {
            Section::of(
                &self.file,
                range.start,
                fetched.remove(&range.start).unwrap_or_default(),
            )
        };
        Ok(ranges.iter().map(section).collect())
    }
}

fn size_of_pages(column: &ColumnChunkMetaData) -> u64 {
    column.uncompressed_size().max(0) as u64
}
