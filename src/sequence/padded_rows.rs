//! `PaddedRows`, which collates arrays that differ in their first dimension.

use super::padded::split_row;
use crate::error::{Error, ErrorKind, Result};
use crate::tensor::{Buffers, Collate, Element, Ragged, Shape, Tensor};

/// An array that collates by padding its first dimension, to the longest in its batch.
///
/// The batch is a pair: the values, and the number of real rows in each sample. So boxes of shape
/// `[n, 4]` become `[batch, most, 4]`, and audio frames of shape `[t, 80]` become `[batch, most, 80]`.
///
/// ```
/// use feedrail::PaddedRows;
/// use feedrail::prelude::*;
///
/// let boxes = [vec![[0.0f32, 0.0, 4.0, 3.0]; 2], vec![]].into_iter().pipeline();
/// let mut batches = boxes.map(|boxes| PaddedRows::from_arrays(boxes, 0.0)).batch(2).collate();
/// let (boxes, lengths) = batches.blocking_next().unwrap()?;
/// assert_eq!((boxes.shape(), &*lengths), (&[2, 2, 4][..], &[2, 0][..]));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PaddedRows<T: Element> {
    values: Tensor<T>,
    pad: T,
    step: usize,
    is_on_left: bool,
}

impl<T: Element> PaddedRows<T> {
    /// Takes an array of one dimension or more, and the value to pad it with.
    pub fn new(values: Tensor<T>, pad: T) -> Self {
        Self {
            values,
            pad,
            step: 1,
            is_on_left: false,
        }
    }

    /// Takes rows of `N` values each.
    pub fn from_arrays<const N: usize>(rows: Vec<[T; N]>, pad: T) -> Self {
        Self::new(of_arrays(rows), pad)
    }

    /// Pads to a multiple of `step` rows at least, so that batches come in few shapes.
    ///
    /// # Panics
    ///
    /// If `step` is zero.
    #[must_use]
    #[track_caller]
    pub fn multiple_of(self, step: usize) -> Self {
        assert!(step > 0, "the step to pad to must be more than zero");
        Self { step, ..self }
    }

    /// Pads before the rows, so that all samples end together.
    #[must_use]
    pub fn on_left(mut self) -> Self {
        self.is_on_left = true;
        self
    }

    /// The fewest rows that the array is padded to. A longer one in its batch adds more.
    pub fn padded_len(&self) -> usize {
        self.values.rows().len().next_multiple_of(self.step)
    }
}

impl<T: Element> Collate for PaddedRows<T> {
    type Batch = (Tensor<T>, Tensor<i64>);

    fn collate<'a>(
        samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let inner = inner_shape(samples.clone().map(|sample| &sample.values))?;
        let most = samples.clone().map(Self::padded_len).max().unwrap_or(0);
        let shape = Shape::from_iter([samples.len(), most].iter().chain(inner).copied());
        let (mut values, mut lengths) = (buffers.tensor(&shape)?, buffers.tensor(&shape[..1])?);
        let width: usize = shape[1..].iter().product();
        for (row, sample) in samples.enumerate() {
            let room = &mut values[row * width..][..width];
            let (real, padding) = split_row(room, sample.values.len(), sample.is_on_left);
            real.copy_from_slice(&sample.values);
            padding.fill(sample.pad);
            lengths[row] = sample.values.shape()[0] as i64;
        }
        Ok((values, lengths))
    }
}

pub(super) fn of_arrays<T: Element, const N: usize>(rows: Vec<[T; N]>) -> Tensor<T> {
    let shape = [rows.len(), N];
    Tensor::from_vec(rows.into_flattened(), &shape).expect("the rows fill the shape")
}

/// The dimensions after the first, which all the arrays of a batch must share.
pub(super) fn inner_shape<'a, T: Element>(
    arrays: impl Iterator<Item = &'a Tensor<T>> + Clone,
) -> Result<&'a [usize]> {
    let first = arrays.clone().next().map_or(&[0][..], Tensor::shape);
    let Some(inner) = first.get(1..) else {
        let cause = "an array with no dimensions has no rows to pad or join";
        return Err(Error::new(ErrorKind::BadBatch, cause));
    };
    let mut shapes = arrays.map(Tensor::shape).enumerate();
    match shapes.find(|(_, shape)| shape.get(1..) != Some(inner)) {
        Some((row, found)) => Err(Ragged::error(row, found.into(), first.into())),
        None => Ok(inner),
    }
}
