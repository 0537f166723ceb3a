//! `JaggedRows`, which collates arrays that differ in their first dimension end to end.

use super::jagged::Jagged;
use super::padded_rows::{inner_shape, of_arrays};
use crate::error::Result;
use crate::tensor::{Buffers, Collate, Element, Shape, Tensor};

/// An array that collates end to end with the others in its batch, along its first dimension.
///
/// The batch is a [`Jagged`]. So the patches of images, of shape `[n, 768]`, become one tensor of
/// shape `[total, 768]` with no padding, and offsets that say where each image's begin.
///
/// ```
/// use feedrail::JaggedRows;
/// use feedrail::prelude::*;
///
/// let points = [vec![[0.0f32, 1.0]; 2], vec![], vec![[2.0, 3.0]]].into_iter().pipeline();
/// let batch = points.map(JaggedRows::from_arrays).batch(3).collate().blocking_next().unwrap()?;
/// assert_eq!((batch.values.shape(), &*batch.offsets), (&[3, 2][..], &[0, 2, 2, 3][..]));
/// assert_eq!(batch.row(2), [2.0, 3.0]);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct JaggedRows<T: Element>(Tensor<T>);

impl<T: Element> JaggedRows<T> {
    /// Takes a `Vec` of numbers, or a tensor of one dimension or more.
    pub fn new(values: impl Into<Tensor<T>>) -> Self {
        Self(values.into())
    }

    /// Takes rows of `N` values each.
    pub fn from_arrays<const N: usize>(rows: Vec<[T; N]>) -> Self {
        Self(of_arrays(rows))
    }
}

impl<T: Element> Collate for JaggedRows<T> {
    type Batch = Jagged<Tensor<T>>;

    fn collate<'a>(
        samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let arrays = samples.map(|sample| &sample.0);
        let inner = inner_shape(arrays.clone())?;
        let total = arrays.clone().map(|array| array.shape()[0]).sum();
        let shape = Shape::from_iter([total].iter().chain(inner).copied());
        let mut values = buffers.tensor(&shape)?;
        let mut offsets = buffers.tensor(&[arrays.len() + 1])?;
        let mut start = 0;
        offsets[0] = 0;
        for (row, array) in arrays.enumerate() {
            values[start..][..array.len()].copy_from_slice(array);
            start += array.len();
            offsets[row + 1] = offsets[row] + array.shape()[0] as i64;
        }
        Ok(Jagged { values, offsets })
    }
}
