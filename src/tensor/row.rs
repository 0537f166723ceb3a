//! Lets several threads fill the rows of one batch.

#![allow(
    unsafe_code,
    reason = "the rows of one tensor are lent to different threads"
)]

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{Buffers, Collate, Element, Shape, Tensor};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::Mutex;

struct Block<T> {
    /// The values are reached only through `start`, until collating all the rows takes the tensor.
    tensor: Mutex<Option<Tensor<T>>>,
    start: AtomicPtr<T>,
    shape: Shape,
    width: usize,
}

/// One sample, already stored in its batch's memory. See
/// [`Pipeline::par_fill`](crate::Pipeline::par_fill).
///
/// Rows collate to a [`Tensor`]. Each row can be collated only once.
pub struct Row<T> {
    block: Arc<Block<T>>,
    index: usize,
}

/// Hands out each row of a batch once, in order.
pub(crate) struct Rows<T> {
    block: Arc<Block<T>>,
    indices: std::ops::Range<usize>,
}

impl<T: Element> Rows<T> {
    pub(crate) fn new(buffers: &Buffers, rows: usize, row_shape: &[usize]) -> Result<Self> {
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
        });
        Ok(Self {
            block,
            indices: 0..rows,
        })
    }

    pub(crate) fn next(&mut self) -> Option<Row<T>> {
        Some(Row {
            index: self.indices.next()?,
            block: self.block.clone(),
        })
    }
}

impl<T> Row<T> {
    fn start(&self) -> *mut T {
        self.block
            .start
            .load(Ordering::Relaxed)
            .wrapping_add(self.index * self.block.width)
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
        let Some(Self { block: first, .. }) = rows.clone().next() else {
            return buffers.tensor(&[0]);
        };
        let in_place = rows
            .clone()
            .enumerate()
            .filter(|(at, row)| row.index == *at && Arc::ptr_eq(&row.block, first));
        if [in_place.count(), rows.len()] == [first.shape[0]; 2] {
            return first.tensor.lock().take().ok_or_else(taken);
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
