//! Reads a block of a Parquet file as slices of columns.

mod column;
mod delta;
mod dictionary;
mod page;
mod runs;
mod schema;
mod values;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::guard::BatchGuard;
use super::leaves::Leaves;
use super::{ParquetFormat, outline};
use crate::error::Result;
use crate::exec::{Errand, Relay};
use crate::formats::shards::{Cut, FileOffset, Frames, OpenFile, Reader, Record, RecordPlace};
use crate::formats::tensors::{Column, FileSlicer, Slice, Slicer, Tabular, Words};
pub(super) use column::{ColumnDecoder, Scratch};
pub(super) use page::rows_of_lists;
use schema::{check_fits_schema, schema_of};

/// A slice gets one helper at most for each this many of its values.
const VALUES_PER_HELPER: u64 = 100_000;

impl Tabular for ParquetFormat<()> {
    type SliceReader = ParquetSlices;

    /// Each slice has to bring every column's dictionary back into the cache.
    const ORDERED_SLICE_BYTES: Option<u64> = Some(32 << 20);

    fn schema(&self, open_file: OpenFile) -> Result<Option<Vec<Column>>> {
        // As a block, it leaves its footer for the reader and for the other lanes.
        let bytes = 0..open_file.file.size;
        let cut = Some(Cut {
            piece: bytes.clone(),
            bytes,
        });
        let footer = self.footers.get(&OpenFile { cut, ..open_file })?;
        let groups = footer.arrow.metadata().row_groups();
        let has_rows = groups.iter().any(|group| group.num_rows() > 0);
        Ok(has_rows.then(|| schema_of(&footer)))
    }

    fn open_slices(&self, open_file: OpenFile, slicer: &Arc<Slicer>) -> Result<ParquetSlices> {
        let footer = self.footers.get(&open_file)?;
        let rows = footer.rows_of(open_file.cut.as_ref(), open_file.file.size);
        let schema = (!rows.is_empty()).then(|| schema_of(&footer));
        let slicer = slicer.for_file(&open_file.file, schema.as_deref())?;
        let names =
            (slicer.stored.iter()).filter_map(|stored| Some(&*schema.as_ref()?[stored.index].name));
        let load = outline::loader(open_file.max_record_bytes);
        self.schemas
            .check_classes(outline::of(&footer), names, &load)?;
        let indices = slicer.stored.iter().map(|column| column.index).collect();
        Ok(ParquetSlices {
            leaves: Leaves::new(&open_file, &footer, indices, &self.buffers),
            slicer: Arc::new(slicer),
            rows: rows.start.max(open_file.start.records)..rows.end.min(open_file.access.end()),
            is_in_window: open_file.access.kept().is_some(),
            group: None,
        })
    }
}

pub struct ParquetSlices {
    leaves: Leaves,
    slicer: Arc<FileSlicer>,
    /// The block's rows that are in no slice yet.
    rows: Range<u64>,
    /// Whether its slices are decoded one after another, for a window.
    is_in_window: bool,
    group: Option<OpenGroup>,
}

/// One column of a slice: its words, its number of rows, and whether it ends the row group.
type Job = (Words, usize, bool);

struct OpenGroup {
    columns: Arc<Relay<ColumnDecoder, Job>>,
    /// The row after its last, in the file.
    end: u64,
    rows_in_slice: u64,
    values_per_row: u64,
    /// How many slices it has given.
    slices: u64,
}

impl ParquetSlices {
    /// Opens the row group that has the next row. It reads no page yet.
    fn open_group(&self) -> Result<OpenGroup> {
        let (leaves, mut end) = (&self.leaves, 0);
        let index = leaves.footer.row_groups().iter().take_while(|group| {
            end += group.num_rows() as u64;
            end <= self.rows.start
        });
        let index = index.count();
        let rows = leaves.footer.row_group(index).num_rows() as u64;
        let skip = (self.rows.start - (end - rows)) as usize;
        leaves.row_bytes(index)?;
        leaves.chunks(index).try_for_each(check_fits_schema)?;
        let values = leaves
            .chunks(index)
            .map(|column| column.num_values().max(0) as u64);
        let values_per_row = values.fold(0, u64::saturating_add).div_ceil(rows);
        // Values are decoded a step at a time, so a guard of one row never has to stop a batch.
        let pages = leaves.pages(index, skip as u64, || Arc::new(BatchGuard::new(1)))?;
        let columns = pages
            .into_iter()
            .zip(leaves.chunks(index))
            .zip(&self.slicer.stored);
        let columns = columns.map(|((pages, chunk), stored)| {
            ColumnDecoder::new(
                pages,
                chunk.column_descr_ptr(),
                stored.cast,
                skip,
                leaves.limit,
            )
        });
        let most_rows = match self.is_in_window {
            true => self.slicer.rows_in_window_for(values_per_row),
            false => self.slicer.rows_for(values_per_row),
        };
        Ok(OpenGroup {
            columns: Arc::new(Relay::new(columns)),
            end,
            rows_in_slice: rows.div_ceil(rows.div_ceil(most_rows)),
            values_per_row,
            slices: 0,
        })
    }
}

impl Reader for ParquetSlices {
    type Item = Slice;
    type Frames = SliceFrame;

    fn frames(&self, _: usize) -> SliceFrame {
        SliceFrame {
            slicer: self.slicer.clone(),
            turn: None,
        }
    }

    fn frame(&mut self, into: &mut SliceFrame) -> Result<bool> {
        if self.rows.is_empty() {
            return Ok(false);
        }
        let mut group = match self.group.take() {
            Some(group) => group,
            None => self
                .open_group()
                .map_err(|error| RecordPlace::Row(self.rows.start).annotate(error))?,
        };
        let end = (self.rows.start + group.rows_in_slice)
            .min(group.end)
            .min(self.rows.end);
        // Otherwise the other cores come with the next slices.
        let is_alone = self.is_in_window || end == self.rows.end;
        let spare = self
            .leaves
            .cores
            .min(self.slicer.stored.len())
            .saturating_sub(1);
        let wanted = group.values_per_row.saturating_mul(end - self.rows.start) / VALUES_PER_HELPER;
        into.turn = Some(Turn {
            helpers: if is_alone {
                wanted.min(spare as u64)
            } else {
                0
            },
            columns: group.columns.clone(),
            number: group.slices,
            rows: self.rows.start..end,
            is_last: end == group.end,
        });
        (self.rows.start, group.slices) = (end, group.slices + 1);
        self.group = (end < group.end).then_some(group);
        Ok(true)
    }

    fn cursor(&self) -> FileOffset {
        FileOffset::at_row(self.rows.start)
    }
}

/// The right to decode one slice.
pub struct SliceFrame {
    slicer: Arc<FileSlicer>,
    turn: Option<Turn>,
}

struct Turn {
    columns: Arc<Relay<ColumnDecoder, Job>>,
    /// The slice's number in its row group, its rows in the file, and whether it ends the group.
    number: u64,
    rows: Range<u64>,
    is_last: bool,
    /// How many spare cores are asked to take some of its columns.
    helpers: u64,
}

fn decoder() -> impl FnMut(&mut ColumnDecoder, &mut Job) -> Result<()> {
    let mut scratch = Scratch::new();
    move |column, (words, len, is_last)| {
        column.read(*len, words, &mut scratch)?;
        if *is_last { column.check_end() } else { Ok(()) }
    }
}

impl Frames for SliceFrame {
    crate::formats::tensors::frames_of_one_slice!();

    fn size(&self) -> (usize, usize) {
        (
            1,
            self.turn.as_ref().map_or(0, |_| self.slicer.slice_bytes()),
        )
    }

    fn decode_next(&mut self, into: &mut VecDeque<Record<Slice>>) -> bool {
        let Some(Turn {
            columns,
            number,
            rows,
            is_last,
            helpers,
        }) = self.turn.take()
        else {
            return false;
        };
        let len = (rows.end - rows.start) as usize;
        let jobs = self
            .slicer
            .columns(len)
            .into_iter()
            .map(|words| (words, len, is_last));
        let helper = |_| {
            let columns = columns.clone();
            let errand = Errand::new(move || {
                columns.help(number, decoder());
                Ok(())
            });
            errand.offer();
            errand
        };
        let invite = || Vec::from_iter((0..helpers).map(helper));
        let decoded = columns.run(number, jobs, invite, decoder());
        let decoded = decoded.map(|jobs| Vec::from_iter(jobs.into_iter().map(|job| job.0)));
        let place = |row: usize| RecordPlace::Row(rows.start + row as u64);
        into.push_back(Record {
            item: decoded.and_then(|words| self.slicer.assemble(words, len, Vec::new(), place)),
            at: place(0),
            after: FileOffset::at_row(rows.end),
        });
        true
    }
}
