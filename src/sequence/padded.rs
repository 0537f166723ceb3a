//! `Padded`, which collates sequences of different lengths by padding them.

use crate::error::Result;
use crate::tensor::{Buffers, Collate, Element, Tensor};

/// A sequence that collates by padding, at its end unless told otherwise, to the longest in its batch.
///
/// The batch is a pair: the values, and a mask that is 1 at real values and 0 at padding. Both have
/// the shape `[rows, len]`.
///
/// ```
/// use feedrail::Padded;
/// use feedrail::prelude::*;
///
/// let texts = [(vec![5u32], 0u8), (vec![6, 7], 1)].into_iter().pipeline();
/// let mut batches = texts.map(|(ids, label)| (Padded::new(ids, 9), label)).batch(2).collate();
/// let ((ids, mask), _labels) = batches.blocking_next().unwrap()?;
/// assert_eq!((&*ids, &*mask), (&[5, 9, 6, 7][..], &[1, 0, 1, 1][..]));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Padded<T> {
    values: Vec<T>,
    pad: T,
    padded_len: usize,
    is_on_left: bool,
}

impl<T: Element> Padded<T> {
    /// Takes a sequence, and the value to pad it with.
    pub fn new(values: Vec<T>, pad: T) -> Self {
        Self {
            padded_len: values.len(),
            values,
            pad,
            is_on_left: false,
        }
    }

    /// Pads to a multiple of `step` at least, so that batches come in few shapes.
    ///
    /// # Panics
    ///
    /// If `step` is zero.
    #[must_use]
    #[track_caller]
    pub fn multiple_of(mut self, step: usize) -> Self {
        assert!(step > 0, "the step to pad to must be more than zero");
        self.padded_len = self.values.len().next_multiple_of(step);
        self
    }

    /// Pads before the values, so that all rows end together, as prompts for generation must.
    #[must_use]
    pub fn on_left(mut self) -> Self {
        self.is_on_left = true;
        self
    }

    /// The least length that the sequence is padded to. A longer one in its batch adds more.
    pub fn padded_len(&self) -> usize {
        self.padded_len
    }

    pub(crate) fn values(&self) -> &[T] {
        &self.values
    }
}

impl<T: Element> Collate for Padded<T> {
    type Batch = (Tensor<T>, Tensor<u8>);

    fn collate<'a>(
        rows: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let len = rows.clone().map(Self::padded_len).max().unwrap_or(0);
        let (mut values, mut mask) = (
            buffers.tensor(&[rows.len(), len])?,
            buffers.tensor(&[rows.len(), len])?,
        );
        for ((row, values), mask) in rows
            .zip(values.chunks_mut(len.max(1)))
            .zip(mask.chunks_mut(len.max(1)))
        {
            let (real, padding) = split_row(values, row.values.len(), row.is_on_left);
            real.copy_from_slice(&row.values);
            padding.fill(row.pad);
            let (real, padding) = split_row(mask, row.values.len(), row.is_on_left);
            real.fill(1);
            padding.fill(0);
        }
        Ok((values, mask))
    }
}

/// Collates sequences, their mask, and a second value for each of their places.
pub(crate) fn collate_padded_with<'a, T: Element, U: Element>(
    rows: impl ExactSizeIterator<Item = (&'a Padded<T>, &'a Padded<U>)> + Clone,
    buffers: &Buffers,
) -> Result<(Tensor<T>, Tensor<u8>, Tensor<U>)> {
    let (values, mask) = Padded::collate(rows.clone().map(|row| row.0), buffers)?;
    let (others, _) = Padded::collate(rows.map(|row| row.1), buffers)?;
    Ok((values, mask, others))
}

/// The room for `real` values in a row, and that for its padding.
pub(super) fn split_row<T>(row: &mut [T], real: usize, pads_left: bool) -> (&mut [T], &mut [T]) {
    if pads_left {
        let (padding, real) = row.split_at_mut(row.len() - real);
        (real, padding)
    } else {
        row.split_at_mut(real)
    }
}
