//! Reads a block of a file of columns as rows of a serde type.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::de::DeserializeOwned;

use super::held::HeldRows;
use super::{Fields, Prepared};
use crate::error::Result;
use crate::formats::fields::Lessons;
use crate::formats::shards::{
    FileOffset, Frames, OpenFile, Reader, Record, RecordPlace, Share, Unpacked,
};

/// About how much memory the rows of one frame take as items, and the most rows in one.
const FRAME_BYTES: usize = 256 << 10;
const FRAME_ROWS: usize = 1024;
/// Another core may have unpacked a batch, so a row is asked for this many turns before it is read.
const ROWS_AHEAD: usize = 3;

/// The chosen columns of a file, from some row on.
pub trait Batches: Send + 'static {
    /// Whether a part of a batch keeps much more memory alive than it takes.
    const SHARE_MEMORY: bool = false;

    /// Returns the next batch, which is not empty, and about how much memory one of its rows takes
    /// as an item.
    fn next(&mut self) -> Result<Option<(RecordBatch, usize)>>;
}

pub struct RowReader<T, B> {
    batches: B,
    /// What is left of the last batch, and about how much memory each of its rows takes.
    rest: Option<(RecordBatch, usize)>,
    fields: Arc<Fields>,
    cursor: FileOffset,
    /// The row at which the block ends, unless it ends with the file.
    end: u64,
    share: Share,
    row: PhantomData<fn() -> T>,
}

impl<T, B: Batches> RowReader<T, B> {
    /// Reads the file's `rows`. `batches` must stand at the first of them.
    pub(in crate::formats) fn new(
        open_file: &OpenFile,
        batches: B,
        fields: Fields,
        rows: Range<u64>,
    ) -> Self {
        Self {
            batches,
            rest: None,
            fields: Arc::new(fields),
            cursor: FileOffset {
                records: rows.start,
                ..open_file.start
            },
            end: rows.end,
            share: open_file.share,
            row: PhantomData,
        }
    }

    fn next_batch(&mut self) -> Result<Option<(RecordBatch, usize)>> {
        let Some((batch, row_bytes)) = self.batches.next()? else {
            return Ok(None);
        };
        Ok(Some((self.fields.arrange(batch)?, row_bytes)))
    }
}

impl<T: DeserializeOwned + 'static, B: Batches> Reader for RowReader<T, B> {
    type Item = T;
    type Frames = RowFrames<T>;

    fn frames(&self, _: usize) -> RowFrames<T> {
        RowFrames {
            batches: VecDeque::new(),
            current: None,
            lessons: Lessons::default(),
            size: (0, 0),
            fields: self.fields.clone(),
            share: self.share,
            shares_memory: B::SHARE_MEMORY,
            row: PhantomData,
        }
    }

    fn frame(&mut self, into: &mut RowFrames<T>) -> Result<bool> {
        let left =
            usize::try_from(self.end.saturating_sub(self.cursor.records)).unwrap_or(usize::MAX);
        if self.rest.is_none() && left > 0 {
            let at = RecordPlace::Row(self.cursor.records);
            self.rest = self.next_batch().map_err(|error| at.annotate(error))?;
        }
        let Some((batch, row_bytes)) = self.rest.take().filter(|_| left > 0) else {
            return Ok(false);
        };
        let len = batch.num_rows();
        // A batch is cut only if it is much larger than usual, as each frame costs a decoder.
        let rows = (2 * FRAME_BYTES / row_bytes.max(1))
            .clamp(1, FRAME_ROWS)
            .min(len)
            .min(left);
        self.rest = (rows < len).then(|| (batch.slice(rows, len - rows), row_bytes));
        into.batches.push_back((self.cursor, batch.slice(0, rows)));
        into.size = (
            into.size.0 + rows,
            into.size.1.saturating_add(rows * row_bytes),
        );
        self.cursor.records += rows as u64;
        Ok(true)
    }

    fn cursor(&self) -> FileOffset {
        self.cursor
    }
}

/// Batches of columns, which have yet to be turned into rows.
pub struct RowFrames<T> {
    /// Each batch, behind the position before its first row.
    batches: VecDeque<(FileOffset, RecordBatch)>,
    current: Option<Current>,
    lessons: Lessons,
    size: (usize, usize),
    fields: Arc<Fields>,
    share: Share,
    shares_memory: bool,
    row: PhantomData<fn() -> T>,
}

/// A batch whose rows are being decoded. They come one at a time, so that a consumer that decodes
/// them itself allocates what it has just freed.
struct Current {
    rows: Prepared,
    left: Range<usize>,
    /// The position after the last row that was decoded.
    after: FileOffset,
}

impl<T: DeserializeOwned + 'static> Frames for RowFrames<T> {
    type Item = T;
    type Held = HeldRows;

    fn size(&self) -> (usize, usize) {
        self.size
    }

    fn decode_next(&mut self, into: &mut VecDeque<Record<T>>) -> bool {
        loop {
            if let Some(Current { rows, left, after }) = &mut self.current {
                let end = left.end;
                for index in left {
                    let at = RecordPlace::Row(after.records);
                    if after.claim(self.share) {
                        if index + ROWS_AHEAD < end {
                            rows.prefetch(index + ROWS_AHEAD);
                        }
                        let (item, after) = (rows.row_with(index, &self.lessons), *after);
                        into.push_back(Record { item, at, after });
                        return true;
                    }
                }
            }
            let Some((after, batch)) = self.batches.pop_front() else {
                return false;
            };
            let left = 0..batch.num_rows();
            match Prepared::new(batch, self.fields.clone()) {
                Ok(rows) => self.current = Some(Current { rows, left, after }),
                Err(error) => {
                    let (item, at) = (Err(error), RecordPlace::Row(after.records));
                    into.push_back(Record { item, at, after });
                    return true;
                }
            }
        }
    }

    /// A window frames one batch at a time, and takes every row.
    fn hold(mut self) -> Result<Option<HeldRows>> {
        let held = |(at, batch): (FileOffset, _)| {
            HeldRows::new(batch, at.records, self.fields, self.shares_memory)
        };
        Ok(self.batches.pop_front().map(held))
    }

    fn unpack(picks: &[(&HeldRows, u32)], into: &mut Unpacked<T>) {
        HeldRows::unpack(picks, into);
    }
}
