//! Decodes a file's rows in batches of bounded size, from any row on.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};

use super::columns::Columns;
use super::faults::damaged;
use super::group_decoder::{Decoded, GroupDecoder};
use super::guard::{BatchGuard, Stop};
use crate::error::Result;
use crate::formats::columnar::Batches;

const BATCH_ROWS: u64 = 1024;
const BATCH_BYTES: u64 = 256 << 10;
/// How many batches stay small, at the least, after one was too large.
const SMALL_BATCHES: u64 = 4096;

pub struct ParquetBatches {
    columns: Columns,
    /// The next row's group, and its number in that group.
    group: usize,
    row: u64,
    decoder: Option<Decoder>,
}

struct Decoder {
    batches: GroupDecoder,
    guard: Arc<BatchGuard>,
    /// If its batches were made smaller, the row from which to try the usual size again.
    until: Option<u64>,
}

impl ParquetBatches {
    /// Starts at the file's row number `row`.
    pub(super) fn new(columns: Columns, row: u64) -> Self {
        Self {
            columns,
            group: 0,
            row,
            decoder: None,
        }
    }

    /// Opens a decoder at the next row. Its batches have the usual size, or else `fewer` rows.
    fn open(&mut self, fewer: Option<usize>) -> Result<()> {
        self.decoder = None;
        let usual = (BATCH_BYTES / self.columns.leaves.row_bytes(self.group)?).clamp(1, BATCH_ROWS);
        let guard = Arc::new(BatchGuard::new(fewer.unwrap_or(usual as usize)));
        self.decoder = Some(Decoder {
            batches: self.columns.decoder(self.group, self.row, &guard)?,
            guard,
            // Opening costs more the further it skips, so it gets rarer in proportion.
            until: fewer.map(|rows| self.row + self.row.max(rows as u64 * SMALL_BATCHES)),
        });
        Ok(())
    }
}

/// The memory of a batch, without the rest of the pages that its views point into.
fn bytes_of(batch: &RecordBatch) -> usize {
    let bytes = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(texts) => size_of_val(&**texts.views()) + texts.total_buffer_bytes_used(),
        None => column.get_array_memory_size(),
    };
    batch.columns().iter().map(bytes).sum()
}

impl Batches for ParquetBatches {
    fn next(&mut self) -> Result<Option<(RecordBatch, usize)>> {
        loop {
            let Some(group) = self.columns.leaves.footer.row_groups().get(self.group) else {
                return Ok(None);
            };
            let rows = group.num_rows() as u64;
            let Some(decoder) = &mut self.decoder else {
                match self.row.checked_sub(rows) {
                    Some(row) => (self.group, self.row) = (self.group + 1, row),
                    None => self.open(None)?,
                }
                continue;
            };
            decoder.guard.begin_batch();
            match decoder.batches.next() {
                Some(Ok(Decoded::Batch(batch))) if self.row + batch.num_rows() as u64 <= rows => {
                    self.row += batch.num_rows() as u64;
                    // A batch may hold a dictionary's value once, but each item gets a copy.
                    let longest =
                        usize::try_from(decoder.guard.longest_row()).unwrap_or(usize::MAX);
                    let row_bytes = longest.max(bytes_of(&batch) / batch.num_rows());
                    let is_due = |until| self.row >= until && self.row < rows;
                    self.decoder
                        .take_if(|decoder| decoder.until.is_some_and(is_due));
                    return Ok(Some((batch, row_bytes)));
                }
                None if self.row == rows => {
                    decoder.batches.check_end()?;
                    self.decoder = None;
                }
                Some(Ok(Decoded::UnusualLists)) => {
                    self.columns.give_up_lists();
                    self.open(None)?;
                }
                Some(Ok(_)) => return Err(damaged("a row group has more rows than it says")),
                None => return Err(damaged("a row group has fewer rows than it says")),
                Some(Err(error)) => match decoder.guard.take_stop() {
                    Some(Stop::Shrink(fewer)) => self.open(Some(fewer))?,
                    Some(Stop::Failed(error)) => return Err(error),
                    None => return Err(error),
                },
            }
        }
    }
}
