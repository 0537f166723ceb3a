//! Reads the batches of one block in order, from any row on.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::head::Scattered;
use super::index::{Indexes, Known, read_dictionaries};
use super::message::{Content, Dictionaries, ReadAt};
use crate::error::Result;
use crate::formats::columnar::Batches;
use crate::formats::shards::OpenFile;
use crate::io::{ByteSource, Input};
use crate::tensor::Buffers;

pub struct ArrowBatches {
    known: Arc<Known>,
    bytes: InOrder,
    dictionaries: Dictionaries,
    columns: Vec<usize>,
    /// The rows to leave out of the next batch.
    skip: usize,
    limit: usize,
}

impl ArrowBatches {
    /// Opens a block. Also returns the rows that are left in it, which may go beyond the file's.
    pub(super) fn open(
        open_file: &OpenFile,
        indexes: &Indexes,
        buffers: &Buffers,
    ) -> Result<(Self, Range<u64>)> {
        let OpenFile {
            file, cut, start, ..
        } = open_file;
        let cut = cut.as_ref().filter(|cut| cut.bytes != (0..file.size));
        let known = match indexes.get(file, cut.is_some() || open_file.access.kept().is_some()) {
            // A file that is cut short is one bad sample, however many blocks it has.
            Err(error) if error.is_skippable() && cut.is_some_and(|cut| cut.bytes.start > 0) => {
                Arc::new(Known::empty(file))
            }
            known => known?,
        };
        let (head, mut index, mut bytes) = (&known.head, known.index(), Scattered::new(file));
        let mut rows = 0..open_file.access.end();
        if let Some(cut) = cut {
            // A batch that goes beyond the block may go beyond the lane's piece too.
            let is_past = |end: u64| end > cut.bytes.end;
            index.extend(head, &mut bytes, |index| {
                index
                    .batches
                    .last()
                    .is_some_and(|last| is_past(last.bytes.end))
            })?;
            rows = cut.rows(|offset| index.row_at(offset));
            // The last block reads on, to see how the file ends.
            if cut.bytes.end == file.size {
                rows.end = u64::MAX;
            }
        }
        rows.start = rows.start.max(start.records);
        index.extend(head, &mut bytes, |index| {
            let has_end = cut.is_some() || rows.end == u64::MAX || index.rows() >= rows.end;
            has_end && (rows.start == 0 || index.rows() > rows.start)
        })?;
        let (from, first_row) = match index.batches.get(index.place_of(rows.start)) {
            Some(batch) => (batch.bytes.start, batch.rows.start),
            None => (index.next, rows.start),
        };
        let last = index
            .batches
            .get(index.place_of(rows.end.saturating_sub(1)));
        let to = last
            .map_or(head.messages.end, |batch| batch.bytes.end)
            .max(from);
        let needed = match rows.is_empty() {
            true => Vec::new(),
            false => index.dictionaries_at(head, from),
        };
        drop(index);
        let limit = open_file.max_record_bytes;
        let batches = Self {
            dictionaries: read_dictionaries(head, (&mut bytes, file.size), &needed, limit)?,
            bytes: InOrder {
                source: file.stream_of(from..to, open_file.low_memory),
                offset: from,
                buffers: buffers.clone(),
            },
            known: known.clone(),
            columns: Vec::new(),
            skip: (rows.start - first_row) as usize,
            limit,
        };
        Ok((batches, rows))
    }

    pub(super) fn schema(&self) -> &SchemaRef {
        &self.known.head.schema
    }

    /// Sets the columns to decode, by their indices.
    pub(super) fn choose(&mut self, columns: Vec<usize>) {
        self.columns = columns;
    }

    /// Whether a batch with rows is to come. It decodes none.
    pub(super) fn has_rows(mut self) -> Result<bool> {
        let mut offset = self.bytes.offset;
        while let Some(message) = self.known.head.message(&mut self.bytes, offset)? {
            if matches!(message.content, Content::Rows(1..)) {
                return Ok(true);
            }
            offset = message.end;
        }
        Ok(false)
    }

    /// Returns the next batch that has rows, its size, and how many of its rows to leave out.
    pub(super) fn next_whole(&mut self) -> Result<Option<(RecordBatch, u64, usize)>> {
        let Self {
            known,
            bytes,
            dictionaries,
            ..
        } = self;
        let (head, mut offset) = (&known.head, bytes.offset);
        while let Some(message) = head.message(bytes, offset)? {
            match message.content {
                Content::Rows(1..) => {
                    let chosen = (&head.schema, &self.columns[..]);
                    let (batch, size) = message.batch(bytes, chosen, dictionaries, self.limit)?;
                    let skip = std::mem::take(&mut self.skip).min(batch.num_rows() - 1);
                    return Ok(Some((batch, size, skip)));
                }
                Content::Dictionary { .. } if head.dictionaries.is_none() => {
                    message.add_to(bytes, &head.schema, dictionaries, self.limit)?;
                }
                _ => {}
            }
            offset = message.end;
        }
        Ok(None)
    }
}

impl Batches for ArrowBatches {
    const SHARE_MEMORY: bool = true;

    fn next(&mut self) -> Result<Option<(RecordBatch, usize)>> {
        Ok(self.next_whole()?.map(|(batch, size, skip)| {
            let rows = batch.num_rows();
            (batch.slice(skip, rows - skip), size as usize / rows)
        }))
    }
}

/// A range of a file. If that is remote, it is downloaded ahead.
struct InOrder {
    source: Box<dyn ByteSource>,
    offset: u64,
    buffers: Buffers,
}

impl ReadAt for InOrder {
    fn read_at(&mut self, offset: u64, len: usize) -> Result<Bytes> {
        let mut gap = (&mut self.source).take(offset - self.offset);
        std::io::copy(&mut gap, &mut std::io::sink()).map_err(Input::explain_cause)?;
        let read = |out: &mut [u8]| self.source.read_exact(out).map_err(Input::explain_cause);
        let bytes = self.buffers.bytes(len, read)?;
        self.offset = offset + len as u64;
        Ok(bytes)
    }
}
