//! Host tensors, the pool that backs them, and collating samples into them.

mod buffers;
mod collate;
mod dense;
mod element;
mod huge_pages;
mod lease;
pub(crate) mod leftovers;
pub(crate) mod prefetch;
mod row;
mod storage;
#[cfg(feature = "formats")]
pub(crate) mod uncached;

use std::fmt;
use std::ops::{Deref, DerefMut, Range};

use smallvec::SmallVec;

pub use buffers::Buffers;
pub(crate) use buffers::PinnedAllocator;
pub use collate::Collate;
pub(crate) use collate::{Fields, Ragged, for_each_tuple};
pub use element::Element;
pub use row::Row;
pub(crate) use row::Rows;
pub(crate) use storage::Pinned;
use storage::Storage;

use crate::error::{Error, Result};
use crate::outlined::Outlined;

pub(crate) type Shape = SmallVec<[usize; 5]>;

/// A contiguous, row-major array on the host.
///
/// It dereferences to a flat slice. One that a pipeline made gives its memory
/// back for the next batch when it is dropped; keeping it blocks nothing.
///
/// ```
/// let tensor = feedrail::Tensor::from_vec(vec![1, 2, 3, 4, 5, 6], &[2, 3])?;
/// assert_eq!(tensor.shape(), [2, 3]);
/// assert_eq!(tensor.row(1), [4, 5, 6]);
/// assert_eq!(tensor.iter().sum::<i32>(), 21);
/// # Ok::<(), feedrail::Error>(())
/// ```
pub struct Tensor<T> {
    storage: Outlined<Storage<T>>,
    shape: Shape,
}

/// The number of elements in `shape`, unless that overflows.
pub(crate) fn volume(shape: &[usize]) -> Option<usize> {
    shape
        .iter()
        .try_fold(1usize, |total, &len| total.checked_mul(len))
}

/// The shape of some rows of a tensor, or of all of it, and where their values lie.
pub(crate) fn select_rows(shape: &[usize], rows: Option<Range<usize>>) -> (Shape, Range<usize>) {
    let mut shape = Shape::from_slice(shape);
    let (Some(rows), [len, row @ ..]) = (rows, &mut shape[..]) else {
        let len = shape.iter().product();
        return (shape, 0..len);
    };
    *len = rows.len();
    let width: usize = row.iter().product();
    (shape, rows.start * width..rows.end * width)
}

fn check_shape(len: usize, shape: &[usize]) -> Result<Shape> {
    if volume(shape) == Some(len) {
        Ok(Shape::from_slice(shape))
    } else {
        Err(Error::config(format!(
            "{len} values do not fill the shape {shape:?}"
        )))
    }
}

impl<T: Element> Tensor<T> {
    /// Gives `values` a shape, without copying them.
    ///
    /// # Errors
    ///
    /// If the shape holds another number of values.
    pub fn from_vec(values: Vec<T>, shape: &[usize]) -> Result<Self> {
        Ok(Self {
            shape: check_shape(values.len(), shape)?,
            storage: Outlined::new(Storage::Owned(values)),
        })
    }

    /// The length of each dimension. In a batch, the first counts the samples.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Changes the shape, without copying.
    ///
    /// # Errors
    ///
    /// If the shape holds another number of values.
    pub fn reshape(mut self, shape: &[usize]) -> Result<Self> {
        self.shape = check_shape(self.len(), shape)?;
        Ok(self)
    }

    /// The values at `index` of the first dimension.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[track_caller]
    pub fn row(&self, index: usize) -> &[T] {
        let (rows, width) = self.rows_and_width();
        assert!(index < rows, "row {index} is out of bounds for {rows} rows");
        &self[index * width..][..width]
    }

    /// Iterates over the first dimension.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        let (rows, width) = self.rows_and_width();
        (0..rows).map(move |index| &self[index * width..][..width])
    }

    /// Returns the values. This copies them only if they are in pooled memory.
    pub fn into_vec(self) -> Vec<T> {
        self.storage.into_inner().into_vec()
    }

    /// Whether the values are in page-locked memory, which a GPU can copy from unaided.
    pub fn is_pinned(&self) -> bool {
        self.storage.is_pinned()
    }

    /// Returns some or all of the rows as a tensor that shares this one's memory, copied on write.
    pub(crate) fn share(&mut self, rows: Option<Range<usize>>) -> Self {
        let (shape, values) = select_rows(&self.shape, rows);
        let storage = Outlined::new(self.storage.share(values));
        Self { storage, shape }
    }

    /// The number of rows, and the length of each. A tensor with no dimensions counts as one row.
    fn rows_and_width(&self) -> (usize, usize) {
        let rows = self.shape.first().copied().unwrap_or(1);
        (rows, self.len().checked_div(rows).unwrap_or(0))
    }
}

/// A tensor of one dimension.
impl<T: Element> From<Vec<T>> for Tensor<T> {
    fn from(values: Vec<T>) -> Self {
        Self {
            shape: Shape::from_slice(&[values.len()]),
            storage: Outlined::new(Storage::Owned(values)),
        }
    }
}

impl<T: Element> Deref for Tensor<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.storage.values()
    }
}

impl<T: Element> DerefMut for Tensor<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.storage.values_mut()
    }
}

impl<T: Element> AsRef<[T]> for Tensor<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

/// The copy owns its memory.
impl<T: Element> Clone for Tensor<T> {
    fn clone(&self) -> Self {
        Self {
            storage: Outlined::new(Storage::Owned(self.to_vec())),
            shape: self.shape.clone(),
        }
    }
}

impl<T: Element> PartialEq for Tensor<T> {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && **self == **other
    }
}

impl<T: Element> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 32;
        write!(f, "Tensor{:?} ", self.shape())?;
        let mut list = f.debug_list();
        list.entries(self.iter().take(SHOWN));
        if self.len() > SHOWN {
            list.finish_non_exhaustive()
        } else {
            list.finish()
        }
    }
}
