//! Stops a batch of rows before it takes too much memory.
//!
//! A batch is sized for the row group's average row, as the footer gives it. But rows may be
//! uneven, and a dictionary lets a few bytes stand for a long value. The pages show both before
//! they are decoded, so the columns report them here.

use std::sync::{Mutex, MutexGuard, PoisonError};

use parquet::errors::ParquetError;

use crate::error::Error;

/// The most that a batch of several rows may take, by either of the two measures.
const MAX_BATCH_BYTES: u64 = 32 << 20;

/// Why a column stopped the decoder, which would reduce an error of ours to its text.
pub(super) enum Stop {
    Failed(Error),
    /// The rows must be read again, in batches of this many.
    Shrink(usize),
}

/// What the columns of one row group share while it is decoded.
pub(super) struct BatchGuard {
    /// The number of rows in a batch.
    pub(super) rows: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    batch: u64,
    /// The decoded size of the pages that lie wholly in the current batch.
    whole_pages: u64,
    /// The size of a row that has the longest value of each dictionary.
    longest_row: u64,
    stop: Option<Stop>,
}

/// A page that a column has begun to decode.
#[derive(Clone, Copy)]
pub(super) struct OpenPage {
    batch: u64,
    bytes: u64,
}

impl BatchGuard {
    pub(super) fn new(rows: usize) -> Self {
        let state = Mutex::default();
        Self { rows, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn begin_batch(&self) {
        let mut state = self.state();
        (state.batch, state.whole_pages) = (state.batch + 1, 0);
    }

    /// Notes that a column has gone on from the page `last` to one that decodes to `bytes`.
    pub(super) fn turn_page(
        &self,
        last: Option<OpenPage>,
        bytes: u64,
    ) -> Result<OpenPage, ParquetError> {
        let mut state = self.state();
        let batch = state.batch;
        let finished = last.filter(|last| last.batch == batch);
        state.whole_pages += finished.map_or(0, |last| last.bytes.min(MAX_BATCH_BYTES + 1));
        let is_over = state.whole_pages > MAX_BATCH_BYTES;
        drop(state);
        if is_over {
            self.allow_rows(self.rows as u64 / 8)?;
        }
        Ok(OpenPage { batch, bytes })
    }

    /// Notes that a column's dictionary may put `bytes` into each row.
    pub(super) fn add_dictionary(&self, bytes: u64) -> Result<(), ParquetError> {
        let mut state = self.state();
        state.longest_row = state.longest_row.saturating_add(bytes);
        let most = MAX_BATCH_BYTES / state.longest_row.max(1);
        drop(state);
        self.allow_rows(most)
    }

    /// The size of a row that has the longest value of each dictionary met so far.
    pub(super) fn longest_row(&self) -> u64 {
        self.state().longest_row
    }

    /// Stops the decoder if batches have over `most` rows. A single row is always allowed.
    pub(super) fn allow_rows(&self, most: u64) -> Result<(), ParquetError> {
        if self.rows as u64 <= most.max(1) {
            return Ok(());
        }
        // At least halving keeps the number of attempts small.
        Err(self.stop(Stop::Shrink((most as usize).clamp(1, self.rows / 2))))
    }

    /// Keeps the reason for `take_stop`, and returns an error for the decoder to pass on.
    pub(super) fn stop(&self, stop: Stop) -> ParquetError {
        self.state().stop.get_or_insert(stop);
        ParquetError::General("stopped".into())
    }

    pub(super) fn take_stop(&self) -> Option<Stop> {
        self.state().stop.take()
    }
}
