//! A packed row of documents, and the batch that such rows collate to.

use smallvec::SmallVec;

use crate::device::{DeviceTensor, Transfer, Upload};
use crate::error::Result;
use crate::tensor::{Buffers, Collate, Element, Tensor};

/// One row of documents. See [`Pipeline::pack`](crate::Pipeline::pack).
///
/// It collates to a [`PackedBatch`].
#[derive(Clone, Debug, PartialEq)]
pub struct Packed<T> {
    pub(super) tokens: Vec<T>,
    /// Most rows have few sequences, and then this needs no allocation.
    pub(super) lengths: SmallVec<[usize; 8]>,
}

impl<T: Element> Packed<T> {
    pub(super) fn with_capacity(len: usize) -> Self {
        Self {
            tokens: Vec::with_capacity(len.min(1 << 24)),
            lengths: SmallVec::new(),
        }
    }

    pub(super) fn push(&mut self, sequence: &[T]) {
        self.tokens.extend_from_slice(sequence);
        self.lengths.push(sequence.len());
    }

    /// The whole row: its sequences, and then any padding.
    pub fn tokens(&self) -> &[T] {
        &self.tokens
    }

    /// The length of each sequence, which is a document or the part of one that is in this row.
    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }
}

/// Packed rows, stacked. The fields are tensors, on the host or on a device.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct PackedBatch<Ids, Counts = Tensor<i64>> {
    /// The token ids, of shape `[rows, len]`.
    pub tokens: Ids,
    /// The token ids again, with -100 at the padding and at each sequence's first token. They are
    /// not shifted: as in Hugging Face's models, position `i` predicts label `i + 1`.
    pub labels: Counts,
    /// Each token's index in its sequence, from 0. It is 0 in the padding.
    pub positions: Counts,
    /// Each row's sequence lengths, padded with zeros to match the row with the most sequences.
    pub lengths: Counts,
}

impl<T: Element + Into<i64>> Collate for Packed<T> {
    type Batch = PackedBatch<Tensor<T>>;

    fn collate<'a>(
        rows: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        const IGNORED: i64 = -100;
        let tokens: Tensor<T> = Collate::collate(rows.clone().map(|row| &row.tokens), buffers)?;
        let (len, most) = (
            tokens.shape()[1],
            rows.clone().map(|row| row.lengths.len()).max().unwrap_or(0),
        );
        let mut batch = PackedBatch {
            labels: buffers.tensor(tokens.shape())?,
            positions: buffers.tensor(tokens.shape())?,
            lengths: buffers.tensor(&[rows.len(), most])?,
            tokens,
        };
        batch.lengths.fill(0);
        for (index, row) in rows.enumerate() {
            let (labels, positions) = (
                &mut batch.labels[index * len..][..len],
                &mut batch.positions[index * len..][..len],
            );
            labels
                .iter_mut()
                .zip(&row.tokens)
                .for_each(|(label, &token)| *label = token.into());
            let mut start = 0;
            for (&length, stated) in row.lengths.iter().zip(&mut batch.lengths[index * most..]) {
                (labels[start], *stated) = (IGNORED, length as i64);
                positions[start..][..length]
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, position)| *position = at as i64);
                start += length;
            }
            labels[start..].fill(IGNORED);
            positions[start..].fill(0);
        }
        Ok(batch)
    }
}

impl<T: Element> Transfer for PackedBatch<Tensor<T>> {
    type OnDevice = PackedBatch<DeviceTensor<T>, DeviceTensor<i64>>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        Ok(PackedBatch {
            tokens: self.tokens.transfer(to)?,
            labels: self.labels.transfer(to)?,
            positions: self.positions.transfer(to)?,
            lengths: self.lengths.transfer(to)?,
        })
    }
}
