//! Reads a block of an Arrow file as slices of columns.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_schema::{DataType, Fields};

use super::batches::ArrowBatches;
use super::words::{as_words, entries, leaf, to_words};
use super::{ArrowFormat, outline};
use crate::error::Result;
use crate::formats::columnar::plain_batch;
use crate::formats::shards::{FileOffset, Frames, OpenFile, Reader, Record, RecordPlace};
use crate::formats::tensors::{Column, FileSlicer, Kind, Nesting, Slice, Slicer, Tabular};

/// The slices of a larger batch are copies.
const LARGEST_SHARED: u64 = 16 << 20;

impl Tabular for ArrowFormat<()> {
    type SliceReader = ArrowSlices;

    fn schema(&self, open_file: OpenFile) -> Result<Option<Vec<Column>>> {
        let (mut batches, _) = ArrowBatches::open(&open_file, &self.indexes, &self.buffers)?;
        let (mut columns, paths) = leaves_of(batches.schema().fields());
        if columns.iter().all(|column| column.is_list == Some(false)) {
            return Ok(batches.has_rows()?.then_some(columns));
        }
        batches.choose((0..batches.schema().fields().len()).collect());
        let Some((batch, ..)) = batches.next_whole()? else {
            return Ok(None);
        };
        for (column, path) in columns.iter_mut().zip(paths) {
            column.values_per_row = values_per_row(&leaf(&batch, &path)?);
        }
        Ok(Some(columns))
    }

    fn open_slices(&self, open_file: OpenFile, slicer: &Arc<Slicer>) -> Result<ArrowSlices> {
        let (mut batches, rows) = ArrowBatches::open(&open_file, &self.indexes, &self.buffers)?;
        let (columns, paths) = leaves_of(batches.schema().fields());
        let slicer = slicer.for_file(
            &open_file.file,
            Some(&columns[..]).filter(|all| !all.is_empty()),
        )?;
        let names = slicer
            .stored
            .iter()
            .map(|stored| &*columns[stored.index].name);
        let own = outline::of(batches.schema());
        self.schemas.check_classes(own, names, &outline::load)?;
        let mut paths = Vec::from_iter(
            slicer
                .stored
                .iter()
                .map(|column| paths[column.index].clone()),
        );
        // Each path then starts at its own column of the decoded batch.
        let tops = paths.iter_mut().enumerate();
        batches.choose(
            tops.map(|(place, path)| std::mem::replace(&mut path[0], place))
                .collect(),
        );
        Ok(ArrowSlices {
            batches,
            paths,
            slicer: Arc::new(slicer),
            rows,
            batch: None,
        })
    }
}

/// Describes each column and each field of a struct, and gives the indices that lead to it.
fn leaves_of(fields: &Fields) -> (Vec<Column>, Vec<Vec<usize>>) {
    let (mut columns, mut paths) = (Vec::new(), Vec::new());
    for (index, field) in fields.iter().enumerate() {
        if let DataType::Struct(inner) = field.data_type() {
            let (inner, below) = leaves_of(inner);
            let nest = |inner: Column| Column {
                name: format!("{}.{}", field.name(), inner.name),
                ..inner
            };
            columns.extend(inner.into_iter().map(nest));
            paths.extend(below.iter().map(|below| [&[index], &below[..]].concat()));
            continue;
        }
        let Nesting {
            values,
            depth,
            dims,
        } = Nesting::of(field);
        columns.push(Column {
            name: field.name().clone(),
            kind: Kind::of(values).in_lists(depth, &dims),
            is_list: Some(depth > 0),
            dims,
            values_per_row: 1,
        });
        paths.push(vec![index]);
    }
    (columns, paths)
}

fn values_per_row(column: &ArrayRef) -> u64 {
    let mut values = column.clone();
    while let Some((inner, _)) = entries(&values) {
        values = inner;
    }
    values.len().div_ceil(column.len()).max(1) as u64
}

pub struct ArrowSlices {
    batches: ArrowBatches,
    /// For each stored column of the plan, the indices that lead to it in a batch.
    paths: Vec<Vec<usize>>,
    slicer: Arc<FileSlicer>,
    /// The block's rows that are in no slice yet.
    rows: Range<u64>,
    batch: Option<OpenBatch>,
}

/// One of a batch's chosen columns.
enum Stored {
    /// Its bytes, which slices share.
    Words(Buffer),
    Array(ArrayRef),
}

struct OpenBatch {
    columns: Arc<[Stored]>,
    /// Its rows that are in no slice yet.
    left: Range<usize>,
    rows_in_slice: usize,
}

impl ArrowSlices {
    fn open_batch(&mut self) -> Result<Option<OpenBatch>> {
        let Some((batch, size, skip)) = self.batches.next_whole()? else {
            return Ok(None);
        };
        let batch: RecordBatch = plain_batch(batch)?;
        let columns = self.paths.iter().map(|path| leaf(&batch, path));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let most = self
            .slicer
            .rows_for(columns.iter().map(values_per_row).sum()) as usize;
        let rows = batch.num_rows();
        let words = (columns.iter().zip(&self.slicer.stored))
            .map(|(column, stored)| as_words(column, &stored.cast));
        // A slice that shares a column keeps the whole batch in memory, while the next one is read.
        let needed: usize = words.clone().flatten().map(Buffer::len).sum();
        let shares = size <= LARGEST_SHARED && needed as u64 >= size / 2;
        let stored = words.zip(&columns).map(|(words, column)| match words {
            Some(words) if shares => Stored::Words(words.clone()),
            _ => Stored::Array(column.clone()),
        });
        Ok(Some(OpenBatch {
            columns: stored.collect(),
            left: skip..rows,
            rows_in_slice: rows.div_ceil(rows.div_ceil(most)),
        }))
    }
}

impl Reader for ArrowSlices {
    type Item = Slice;
    type Frames = SliceFrame;

    fn frames(&self, _: usize) -> SliceFrame {
        SliceFrame {
            slicer: self.slicer.clone(),
            columns: Arc::default(),
            first: 0,
            rows: 0..0,
        }
    }

    fn frame(&mut self, into: &mut SliceFrame) -> Result<bool> {
        let first = self.rows.start;
        if self.batch.is_none() && !self.rows.is_empty() {
            self.batch = self
                .open_batch()
                .map_err(|error| RecordPlace::Row(first).annotate(error))?;
        }
        let Some(mut batch) = self.batch.take().filter(|_| !self.rows.is_empty()) else {
            return Ok(false);
        };
        let len = (batch.rows_in_slice.min(batch.left.len()) as u64).min(self.rows.end - first);
        (into.columns, into.first) = (batch.columns.clone(), batch.left.start);
        into.rows = first..first + len;
        (self.rows.start, batch.left.start) = (first + len, batch.left.start + len as usize);
        self.batch = Some(batch).filter(|batch| !batch.left.is_empty());
        Ok(true)
    }

    fn cursor(&self) -> FileOffset {
        FileOffset::at_row(self.rows.start)
    }
}

/// The columns of one slice, as Arrow has them.
pub struct SliceFrame {
    slicer: Arc<FileSlicer>,
    /// Those of its whole batch, and its first row there.
    columns: Arc<[Stored]>,
    first: usize,
    rows: Range<u64>,
}

impl Frames for SliceFrame {
    crate::formats::tensors::frames_of_one_slice!();

    fn size(&self) -> (usize, usize) {
        (1, self.slicer.slice_bytes())
    }

    fn decode_next(&mut self, into: &mut VecDeque<Record<Slice>>) -> bool {
        let rows = std::mem::take(&mut self.rows);
        if rows.is_empty() {
            return false;
        }
        let len = (rows.end - rows.start) as usize;
        let mut words = self.slicer.columns(len);
        let columns = std::mem::take(&mut self.columns);
        for ((column, stored), words) in columns.iter().zip(&self.slicer.stored).zip(&mut words) {
            let (cast, size) = (&stored.cast, words.words.size());
            match column {
                Stored::Words(all) => {
                    (words.words).share(all.slice_with_length(self.first * size, len * size));
                }
                Stored::Array(all) => to_words(&all.slice(self.first, len), cast, words),
            }
        }
        let place = |row: usize| RecordPlace::Row(rows.start + row as u64);
        into.push_back(Record {
            item: self.slicer.assemble(words, len, Vec::new(), place),
            at: place(0),
            after: FileOffset::at_row(rows.end),
        });
        true
    }
}
