//! Reads tables straight into tensors.
//!
//! A format decodes a block into *slices* of a few thousand rows, column by column. A reader's
//! windows hold those, and `picking` takes each batch's rows from them. In the files' order there are
//! no windows, and `regroup` cuts batches from a stream of slices. Workers then `gather` each batch's
//! rows into its tensors.

#[cfg(feature = "arrow")]
mod arrow_types;
mod cast;
mod column;
mod episodes;
mod file;
mod gather;
mod packed;
mod picking;
mod plan;
mod regroup;
mod select;
mod slice;
mod slices;
mod stage;
mod survey;
mod transpose;
mod words;

use std::sync::Arc;

#[cfg(feature = "arrow")]
pub(super) use arrow_types::Nesting;
pub(super) use cast::{Cast, NULL, Target, Value};
pub(super) use column::{Column, Kind};
pub use episodes::{SelectAt, WindowSelection};
pub(super) use file::{FileSlicer, Stored};
pub(super) use plan::Shape;
pub use select::{Select, Selection};
pub(super) use slice::{HeldSlice, Slice, Slicer, frames_of_one_slice};
pub(super) use slices::Tabular;
pub(super) use words::Words;

use super::shards::{Format, Shards, Source};
use crate::error::{Error, Result};
use crate::exec::{CallContext, WorkerFn};
use crate::pipeline::Pipeline;
use crate::stages::ParMap;
use gather::{BatchRows, Gather};
use regroup::Options;
use stage::TableRows;

/// How much of batches is made ahead, unless two for each core are more.
const GATHERED_BYTES: u64 = 8 << 20;

type Tensors<F, Batch> = ParMap<TableRows<F>, Batch>;

impl<F: Tabular> Shards<F> {
    /// Reads columns of Parquet, Arrow or CSV files straight into batches of `size` rows.
    ///
    /// It builds no rows, and is many times faster than [`pipeline`](Self::pipeline). [`Select`]
    /// has the rules for columns and their values. If a GPU follows, batches are written into
    /// pinned memory. [`scatter`](Pipeline::scatter) divides lists by rows.
    ///
    /// ```
    /// use feedrail::formats::{Csv, Select};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("clicks.csv");
    /// std::fs::write(&path, "label,I1,I2,site,seen\n1,0.5,,a.org,4 7\n0,2,3,b.org,\n")?;
    /// let columns = (
    ///     Select::<f32>::column("label"),
    ///     Select::<f32>::matrix(["I*"]).nulls(0.0),
    ///     Select::<i64>::column("site").hashed(7, 1_000_000),
    ///     Select::<i64>::lists("seen"),
    /// );
    /// let mut batches = Csv::open(&path)?.tensors(8192, columns)?;
    /// let (labels, dense, sites, seen) = batches.blocking_next().unwrap()?;
    /// assert_eq!((&*labels, dense.row(0)), (&[1.0, 0.0][..], &[0.5, 0.0][..]));
    /// assert_eq!((sites.shape(), &*seen.offsets), (&[2][..], &[0, 2, 2][..]));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Order
    ///
    /// The reader may be shuffled, split and shared as it is for rows. A shuffle's window holds
    /// only the selected columns, decoded, and [`shuffle_window`](Pipeline::shuffle_window) sets
    /// its size in rows.
    ///
    /// Every batch has the exact size, across blocks, files and bad rows. Only an epoch's last may
    /// be short, which in a lane is the last of each pass. [`drop_last`](Pipeline::drop_last) drops
    /// it. After [`shard`](Self::shard), the ranks divide the last two batches.
    ///
    /// To skip bad rows on several ranks, use [`lanes`](crate::lanes), each of which makes whole
    /// batches from its own share.
    ///
    /// # Memory
    ///
    /// | What | Size |
    /// |---|---|
    /// | finished batches | 8 MiB, or two for each core if that is more |
    /// | windows, in a shuffle | two: one being filled, and the one that batches take from |
    /// | slices of rows, in the files' order | three for each open file or two for each core, of 2 MiB each, or up to 32 MiB in Parquet |
    /// | an open Arrow file | one batch, and those of up to 16 MiB whose numbers its slices share |
    /// | an open Parquet file | the dictionary and one page of each selected column, and about 12 MiB of later pages for each core that it has |
    /// | footers, dictionaries and pages that several blocks need | up to 128 MiB for a run |
    ///
    /// Lanes divide the window, the slices and the finished batches among them, but each holds at
    /// least one batch.
    ///
    /// # Checkpoints
    ///
    /// A restore reads the current window again, and gives the same batches. It needs the same
    /// columns, types, batch size and window.
    ///
    /// # Errors
    ///
    /// If a column is missing or has an unfit type, with one error that names the file and the
    /// column. It blocks to check that, in the first file that has rows and in up to 16 more. A CSV
    /// column is judged by its first 100 rows. Any other file is checked when it is opened. A
    /// column with [`nulls`](Select::nulls) is missing only if no file has it.
    ///
    /// Later, a row with a value that does not fit is a bad sample, whose error names its file, its
    /// row or line, and its column. `skip_errors` leaves out that row alone, and its batch is still
    /// full.
    pub fn tensors<S: Selection>(
        mut self,
        size: usize,
        columns: S,
    ) -> Result<Pipeline<Tensors<F, S::Batch>>> {
        let mut outputs = Vec::new();
        columns.list(&mut outputs);
        if outputs.is_empty() {
            return Err(Error::config("the selection has no column"));
        }
        let plan = self.plan_for(outputs)?;
        let (row_bytes, lanes) = (plan.row_bytes(), self.lanes());
        (self.settings.is_in_blocks, self.settings.keeps_blocks) = (true, false);
        let slices = Arc::new(self.into_slices(plan));
        let slicer = slices.format.slicer.clone();
        let gather = move |(): &mut (), call: CallContext<'_>, batch: BatchRows| {
            let (batch, plan, buffers) = (&batch, &slicer.plan, call.buffers);
            columns.gather(&mut Gather {
                batch,
                plan,
                buffers,
                output: 0,
            })
        };
        let rows = Pipeline::new(TableRows {
            name: "tensors".into(),
            window_bytes_per_row: lanes * slices.format.held_bytes().unwrap_or(row_bytes),
            source: Source::new(&slices),
            options: Options {
                batch: size.max(1),
                shuffled: None,
                drop_last: false,
            },
            slices,
            adoption: Default::default(),
        });
        let batches =
            rows.then(|rows| ParMap::new(rows, "gather", WorkerFn::new(<()>::default, gather)));
        // A batch that waits to be gathered keeps its whole window alive.
        let depth = (GATHERED_BYTES / lanes / row_bytes / size.max(1) as u64).min(1024) as usize;
        let batches = batches.adjust(|gather| {
            (gather.options.per_worker, gather.options.steady_depth) = (Some(2), Some(depth));
        });
        Ok(batches.nonzero(size, "the batch size"))
    }
}

/// # After `tensors`
impl<F: Tabular, Batch: Send + 'static> Pipeline<Tensors<F, Batch>> {
    /// Drops each epoch's last batch of [`tensors`](Shards::tensors) if it is short.
    pub fn drop_last(self) -> Self {
        self.adjust(|gather| gather.upstream.options.drop_last = true)
    }

    /// Shuffles the rows of [`tensors`](Shards::tensors) in windows of about `rows` for each lane,
    /// in place of [`window_bytes`](Shards::window_bytes).
    ///
    /// Without `shuffle()`, a window has consecutive rows, and a whole number of batches.
    pub fn shuffle_window(self, rows: usize) -> Self {
        self.adjust(|gather| {
            let table = &mut gather.upstream;
            table.options.shuffled = Some(rows);
            let bytes = table.window_bytes_per_row.saturating_mul(rows as u64);
            table.source.set_window(bytes);
        })
    }
}
