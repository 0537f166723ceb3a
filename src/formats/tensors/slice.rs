//! Some consecutive rows of a table, decoded.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::cast::NULL;
use super::plan::{Output, Plan};
use super::transpose::transpose;
use super::words::Words;
use crate::error::{Error, Result, bad_sample};
use crate::formats::shards::{Faults, Frames, Held, RecordPlace};
use crate::tensor::{Buffers, Tensor};

/// The most rows in a slice.
const MAX_ROWS: u64 = 64 << 10;

pub struct Slice {
    pub(super) rows: usize,
    /// One for each output.
    pub(super) parts: Vec<Part>,
    /// The bad rows, the last first. Their values mean nothing.
    pub(super) faults: Vec<(usize, Error)>,
    home: Weak<Slicer>,
}

pub(super) enum Part {
    /// The columns as they were decoded. The `starts` of lists go on to where the last one ends.
    Columns(Vec<Words>),
    /// A matrix whose rows will be shuffled, as the bytes of one row after another.
    Rows(Tensor<u8>),
}

impl Drop for Slice {
    fn drop(&mut self) {
        if let Some(home) = self.home.upgrade() {
            for (output, part) in self.parts.drain(..).enumerate() {
                if let Part::Columns(columns) = part {
                    home.take_back(output, columns);
                }
            }
        }
    }
}

/// A slice in a window, whose rows are taken one by one.
pub struct HeldSlice {
    pub(super) slice: Arc<Slice>,
    pub(super) faults: Faults,
}

impl HeldSlice {
    /// Decodes the one slice of `frames`, if they have one.
    pub(in crate::formats) fn of(mut frames: impl Frames<Item = Slice>) -> Result<Option<Self>> {
        let (mut decoded, mut faults) = (VecDeque::new(), Faults::default());
        frames.decode_next(&mut decoded);
        let Some(record) = decoded.pop_front() else {
            return Ok(None);
        };
        let mut slice = record.item.map_err(|error| record.at.annotate(error))?;
        (slice.faults.drain(..)).for_each(|(row, error)| faults.add(row, error));
        let slice = Arc::new(slice);
        Ok(Some(Self { slice, faults }))
    }
}

impl Held for HeldSlice {
    fn count(&self) -> usize {
        self.slice.rows
    }
}

/// The items of `Frames` that are the same for every format of tables.
macro_rules! frames_of_one_slice {
    () => {
        type Item = $crate::formats::tensors::Slice;
        type Held = $crate::formats::tensors::HeldSlice;

        const HOLD_ONE: bool = true;

        fn hold(self) -> $crate::error::Result<Option<Self::Held>> {
            Self::Held::of(self)
        }

        fn unpack(_: &[(&Self::Held, u32)], _: &mut $crate::formats::shards::Unpacked<Self::Item>) {
            unreachable!("the rows of slices are gathered into tensors, and never made items")
        }
    };
}
pub(in crate::formats) use frames_of_one_slice;

/// Makes slices, and reuses their memory.
#[derive(Default)]
pub struct Slicer {
    pub(super) plan: Plan,
    pub(super) is_shuffled: bool,
    /// The parts of a split must number the rows alike, whatever columns each selects.
    pub(super) is_split: bool,
    /// The rows in a window of streamed slices that is shuffled, or 0. It is set before any slice is made.
    pub(super) window: AtomicU64,
    buffers: Buffers,
    /// For each output, the columns of slices that have been dropped.
    spare: Mutex<Vec<Vec<Vec<Words>>>>,
}

impl Slicer {
    pub(super) fn new(plan: Plan, is_shuffled: bool, is_split: bool) -> Self {
        let spare = Mutex::new(plan.outputs.iter().map(|_| Vec::new()).collect());
        let buffers = Buffers::new();
        Self {
            plan,
            is_shuffled,
            is_split,
            window: AtomicU64::new(0),
            buffers,
            spare,
        }
    }

    fn spare(&self) -> MutexGuard<'_, Vec<Vec<Vec<Words>>>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_back(&self, output: usize, mut columns: Vec<Words>) {
        columns.iter_mut().for_each(Words::clear);
        self.spare()[output].push(columns);
    }

    /// How many rows a slice has, if each has so many values.
    pub(super) fn rows_for(&self, values_per_row: u64) -> u64 {
        // A window mixes blocks only if it holds several slices of each.
        let most = match self.window.load(Relaxed) {
            0 => MAX_ROWS,
            window => (window / 16).clamp(256, MAX_ROWS),
        };
        (self.plan.slice_bytes / 8 / values_per_row.max(1)).clamp(1, most)
    }

    /// Words for so many `rows` of each of the plan's columns.
    pub(super) fn columns(&self, rows: usize) -> Vec<Words> {
        let mut columns = Vec::new();
        for (output, spare) in self.plan.outputs.iter().zip(&mut *self.spare()) {
            let len = columns.len() + output.names.len();
            columns.extend(spare.pop().unwrap_or_default());
            columns.resize_with(len, || {
                let mut column = Words::new(&output.cast);
                column
                    .words
                    .reserve(if output.takes_lists() { 0 } else { rows });
                column
            });
        }
        columns
    }

    /// Makes a slice of `columns`. `faults` has the rows that are bad as a whole.
    pub(super) fn assemble(
        self: &Arc<Self>,
        mut columns: Vec<Words>,
        rows: usize,
        mut faults: Vec<(usize, Error)>,
        place: impl Fn(usize) -> RecordPlace,
    ) -> Result<Slice> {
        for (column, (name, output)) in columns.iter_mut().zip(self.plan.columns()) {
            if output.takes_lists() {
                column.starts.push(column.words.len());
            }
            if !output.dims.is_empty() {
                check_lengths(column, output);
            }
            let named = |(row, cause)| (row, bad_sample(format!("column {name:?}: {cause}")));
            faults.extend(column.faults.drain(..).map(named));
        }
        faults.sort_by_key(|&(row, _)| row);
        faults.dedup_by_key(|&mut (row, _)| row);
        let faults = faults
            .into_iter()
            .rev()
            .map(|(row, error)| (row, place(row).annotate(error)));

        let (mut parts, mut columns) = (Vec::new(), columns.into_iter());
        for (index, output) in self.plan.outputs.iter().enumerate() {
            let mut ours = Vec::from_iter(columns.by_ref().take(output.names.len()));
            parts.push(if self.is_shuffled && ours.len() > 1 {
                let bytes = self.by_rows(&ours, rows, output.cast.size)?;
                self.take_back(index, ours);
                Part::Rows(bytes)
            } else {
                // A window may hold one slice of a batch long after the others.
                if self.is_shuffled {
                    ours.iter_mut().for_each(|column| column.words.unshare());
                }
                Part::Columns(ours)
            });
        }
        Ok(Slice {
            rows,
            parts,
            faults: faults.collect(),
            home: Arc::downgrade(self),
        })
    }

    fn by_rows(&self, columns: &[Words], rows: usize, size: usize) -> Result<Tensor<u8>> {
        let mut bytes = self.buffers.tensor(&[rows * columns.len() * size])?;
        match size {
            1 => transpose::<u8>(columns, 0, &mut bytes),
            2 => transpose::<u16>(columns, 0, bytemuck::cast_slice_mut(&mut bytes)),
            4 => transpose::<u32>(columns, 0, bytemuck::cast_slice_mut(&mut bytes)),
            _ => transpose::<u64>(columns, 0, bytemuck::cast_slice_mut(&mut bytes)),
        }
        Ok(bytes)
    }
}

/// Notes the rows whose lists do not fill the output's shape. An empty one is null.
fn check_lengths(Words { starts, faults, .. }: &mut Words, output: &Output) {
    let (wanted, dims) = (output.row_len(), &output.dims);
    for (row, ends) in starts.windows(2).enumerate() {
        match ends[1] - ends[0] {
            len if len == wanted => {}
            0 if output.cast.null.is_some() => {}
            0 => faults.push((row, NULL.to_owned())),
            len => faults.push((row, format!("{len} values do not fit the shape {dims:?}"))),
        }
    }
}
