//! Gives the batches of one row group, from the `parquet` crate's columns and our lists of numbers.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use super::faults::damaged;
use super::number_lists::NumberLists;
use super::slices::Scratch;
use crate::error::Result;

pub(super) struct GroupDecoder {
    pub(super) others: ParquetRecordBatchReader,
    /// Each stands behind its place in a batch.
    pub(super) lists: Vec<(usize, NumberLists)>,
}

impl GroupDecoder {
    /// Fails if a list has rows left, once the last batch has been given.
    pub(super) fn check_end(&mut self) -> Result<()> {
        (self.lists.iter_mut()).try_for_each(|(_, lists)| lists.check_end())
    }

    /// The next batch, if there is one. The guard may know more about an error.
    pub(super) fn next(&mut self) -> Option<Result<Decoded>> {
        Some(
            self.others
                .next()?
                .map_err(damaged)
                .and_then(|others| match self.lists.is_empty() {
                    true => Ok(Decoded::Batch(others)),
                    false => self.with_lists(others),
                }),
        )
    }

    /// Puts the next rows of the lists between those of the `others`.
    fn with_lists(&mut self, others: RecordBatch) -> Result<Decoded> {
        let (schema, mut columns, rows) = others.into_parts();
        let (mut fields, mut scratch) = (schema.fields().to_vec(), Scratch::new());
        for (place, lists) in &mut self.lists {
            let Some(column) = lists.read(rows, &mut scratch)? else {
                return Ok(Decoded::UnusualLists);
            };
            columns.insert(*place, column);
            fields.insert(*place, lists.column.field.clone());
        }
        let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns);
        batch.map(Decoded::Batch).map_err(damaged)
    }
}

pub(super) enum Decoded {
    Batch(RecordBatch),
    /// The rows must be read again, after `Columns::give_up_lists`.
    UnusualLists,
}
