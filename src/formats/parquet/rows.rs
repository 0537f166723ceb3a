//! Reads a block of a Parquet file as rows of a serde type.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::de::DeserializeOwned;

use super::batches::Batches;
use super::columns::Columns;
use super::fields::Fields;
use super::footer::Footer;
use crate::error::{Result, bad_sample, unreadable, warning};
use crate::formats::shards::{FileOffset, Frames, OpenFile, Reader, Record, RecordPlace, Share};

/// About how much memory the rows of one frame take as items.
const FRAME_BYTES: usize = 256 << 10;

pub struct ParquetReader<T> {
    batches: Batches,
    /// What is left of the last batch, and about how much memory each of its rows takes.
    rest: Option<(RecordBatch, usize)>,
    fields: Arc<Fields>,
    cursor: FileOffset,
    /// The row at which the block ends, unless it ends with the file.
    end: u64,
    share: Share,
    row: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> ParquetReader<T> {
    pub(super) fn open(
        open_file: &OpenFile,
        footer: &Footer,
        listed: Option<&[String]>,
    ) -> Result<Self> {
        let OpenFile {
            file,
            cut,
            start,
            share,
            ..
        } = open_file;
        let (rows, all) = (
            footer.rows_of(cut.as_ref(), file.size),
            footer.rows_of(None, file.size),
        );
        let is_shuffled = cut
            .as_ref()
            .is_some_and(|cut| cut.is_only_piece && cut.bytes != cut.piece);
        if is_shuffled && rows == all && !all.is_empty() {
            warning!(
                "{} has one row group, so its blocks cannot be shuffled; follow it with a shuffle \
                 buffer, or use `loaded`",
                file.path.display()
            );
        }
        let names = footer
            .arrow
            .schema()
            .fields()
            .iter()
            .map(|field| field.name().clone());
        let fields = Fields::new::<T>(names.collect(), listed, !all.is_empty())?;
        let columns = Columns::new(
            open_file,
            footer,
            fields.chosen.iter().map(|chosen| chosen.0),
        )?;
        let records = start.records.max(rows.start);
        Ok(Self {
            batches: Batches::new(columns, records),
            rest: None,
            fields: Arc::new(fields),
            cursor: FileOffset { records, ..*start },
            // The last block reads on, to see that the file has no more rows than it says.
            end: if rows.end == all.end && !rows.is_empty() {
                u64::MAX
            } else {
                rows.end
            },
            share: *share,
            row: PhantomData,
        })
    }

    fn next_batch(&mut self) -> Result<Option<(RecordBatch, usize)>> {
        let Some((batch, row_bytes)) = self.batches.next()? else {
            return Ok(None);
        };
        Ok(Some((self.fields.arrange(batch)?, row_bytes)))
    }
}

impl<T: DeserializeOwned + 'static> Reader for ParquetReader<T> {
    type Item = T;
    type Frames = RowFrames<T>;

    fn frames(&self, _: usize) -> RowFrames<T> {
        RowFrames {
            batches: VecDeque::new(),
            size: (0, 0),
            fields: self.fields.clone(),
            share: self.share,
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
            .max(1)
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
    size: (usize, usize),
    fields: Arc<Fields>,
    share: Share,
    row: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + 'static> Frames for RowFrames<T> {
    type Item = T;

    fn size(&self) -> (usize, usize) {
        self.size
    }

    fn decode_next(&mut self, into: &mut VecDeque<Record<T>>) -> bool {
        let Some((mut after, batch)) = self.batches.pop_front() else {
            return false;
        };
        let rows = match serde_arrow::Deserializer::from_record_batch(&batch) {
            Ok(rows) => rows,
            Err(cause) => {
                let (item, at) = (Err(unreadable(cause)), RecordPlace::Row(after.records));
                into.push_back(Record { item, at, after });
                return true;
            }
        };
        for row in &rows {
            let at = RecordPlace::Row(after.records);
            if after.claim(self.share) {
                let item = T::deserialize(row).map_err(|cause| match cause.to_string() {
                    cause if cause.contains("missing field") => self.fields.lack(&cause),
                    cause => bad_sample(cause),
                });
                into.push_back(Record { item, at, after });
            }
        }
        true
    }
}
