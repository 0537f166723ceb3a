//! Lets several threads fill the rows of one batch.

#![allow(
    unsafe_code,
    reason = "the rows of one tensor are lent to different threads"
)]

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use super::{Buffers, Collate, Element, Shape, Tensor};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::Mutex;

struct Block<T> {
    /// The values are reached only through `start`, until collating all the rows takes the tensor.
    tensor: Mutex<Option<Tensor<T>>>,
    start: AtomicPtr<T>,
    shape: Shape,
    width: usize,
    /// How many rows were dealt in the epoch before this block's first.
    dealt_before: u64,
    /// The [`Rows::batch_end`] of the block's epoch.
    batch_end: Arc<AtomicU64>,
}

/// One sample, already stored in its batch's memory. See
/// [`Pipeline::par_fill`](crate::Pipeline::par_fill).
///
/// Rows collate to a [`Tensor`]. Each row can be collated only once.
pub struct Row<T> {
    block: Arc<Block<T>>,
    index: usize,
}

/// Deals out the rows of one epoch, each once, from blocks that are meant to become its batches.
///
/// A sample that is dropped on its way shifts all later batches against their blocks. Collating
/// reports where batches end now, and one block is then cut short so that they line up again.
pub(crate) struct Rows<T> {
    /// The current block, and those of its rows that are still to be dealt.
    block: Option<(Arc<Block<T>>, Range<usize>)>,
    dealt: u64,
    /// How many rows had been dealt up to the end of some recent batch.
    batch_end: Arc<AtomicU64>,
}

impl<T: Element> Rows<T> {
    pub(crate) fn new() -> Self {
        Self {
            block: None,
            dealt: 0,
            batch_end: Arc::default(),
        }
    }

    /// Starts a block for a batch of `rows`, which must be above zero.
    pub(crate) fn add_block(
        &mut self,
        buffers: &Buffers,
        rows: usize,
        row_shape: &[usize],
    ) -> Result<()> {
        // A block that is cut short has the full size too, so that the pool can reuse its memory.
        let shape = Shape::from_iter([rows].into_iter().chain(row_shape.iter().copied()));
        let mut tensor = buffers.tensor::<T>(&shape)?;
        let (start, width) = (
            AtomicPtr::new(tensor.as_mut_ptr()),
            tensor.rows_and_width().1,
        );
        let block = Arc::new(Block {
            tensor: Mutex::new(Some(tensor)),
            start,
            shape,
            width,
            dealt_before: self.dealt,
            batch_end: self.batch_end.clone(),
        });
        let since_end = self.dealt - self.batch_end.load(Ordering::Relaxed);
        let into_batch = (since_end % rows as u64) as usize;
        self.block = Some((block, 0..rows - into_batch));
        Ok(())
    }

    /// Deals the current block's next row, if it has one left.
    pub(crate) fn next(&mut self) -> Option<Row<T>> {
        let (block, indices) = self.block.as_mut()?;
        let (index, block) = (indices.next()?, block.clone());
        self.dealt += 1;
        Some(Row { block, index })
    }
}

impl<T> Row<T> {
    fn start(&self) -> *mut T {
        self.block
            .start
            .load(Ordering::Relaxed)
            .wrapping_add(self.index * self.block.width)
    }

    /// How many rows were dealt in the epoch before this one.
    fn number(&self) -> u64 {
        self.block.dealt_before + self.index as u64
    }

    /// Reports that this row ended a batch of `len` rows, from `first` on, which had to be copied.
    ///
    /// Only a full batch with no gap counts. Where gaps are common, or rows are shuffled, lining
    /// the blocks up would waste memory and save no copy.
    fn report_batch_end(&self, first: &Self, len: usize) {
        let end = self.number() + 1;
        if len == self.block.shape[0] && first.number() + len as u64 == end {
            self.block.batch_end.store(end, Ordering::Relaxed);
        }
    }

    /// Call this only on a row that user code has not seen yet, and so cannot have collated.
    pub(crate) fn values_mut(&mut self) -> &mut [T] {
        // SAFETY: no other `Row` has this index, and the tensor cannot be taken without this row.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.block.width) }
    }
}

impl<T: Element> Collate for Row<T> {
    type Batch = Tensor<T>;

    fn collate<'a>(
        rows: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Tensor<T>> {
        let refusal = |cause: &str| Error::new(ErrorKind::BadBatch, cause);
        let taken = || refusal("a row was collated twice");
        let Some(first_row @ Self { block: first, .. }) = rows.clone().next() else {
            return buffers.tensor(&[0]);
        };
        let in_place = rows
            .clone()
            .enumerate()
            .filter(|(at, row)| row.index == *at && Arc::ptr_eq(&row.block, first));
        if [in_place.count(), rows.len()] == [first.shape[0]; 2] {
            let batch = first.tensor.lock().take().ok_or_else(taken)?;
            buffers.count_as_made_here(&batch);
            return Ok(batch);
        }
        if let Some(last_row) = rows.clone().last() {
            last_row.report_batch_end(first_row, rows.len());
        }
        let mut shape = first.shape.clone();
        shape[0] = rows.len();
        let mut batch = buffers.tensor(&shape)?;
        for (row, out) in rows.zip(batch.chunks_mut(first.width.max(1))) {
            if row.block.shape[1..] != shape[1..] {
                return Err(refusal("the rows of a batch differ in shape"));
            }
            let tensor = row.block.tensor.lock();
            tensor.as_ref().ok_or_else(taken)?;
            // SAFETY: the lock keeps the tensor in its block, and `row` is borrowed, so it is not
            // written.
            out.copy_from_slice(unsafe {
                std::slice::from_raw_parts(row.start(), row.block.width)
            });
        }
        Ok(batch)
    }
}

impl<T> fmt::Debug for Row<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row{:?}", &self.block.shape[1..])
    }
}
