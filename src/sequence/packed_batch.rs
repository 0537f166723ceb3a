//! The batch that packed rows collate to.

use super::packed::Packed;
use super::segments::Segments;
use crate::device::{DeviceTensor, Transfer, Upload};
use crate::error::Result;
use crate::kernels::targets::target;
use crate::tensor::{Buffers, Collate, Element, Tensor};

/// The other tensors that lie where this one does: on the host, or on a device.
pub trait Beside {
    type I32;
    type F32;
}

impl Beside for Tensor<i64> {
    type I32 = Tensor<i32>;
    type F32 = Tensor<f32>;
}

impl Beside for DeviceTensor<i64> {
    type I32 = DeviceTensor<i32>;
    type F32 = DeviceTensor<f32>;
}

/// [Packed](Packed) rows, stacked. The tensors are on the host or on a device.
///
/// A *segment* is a document, the part of one that is in a row, or a row's padding. A
/// [`scatter`](crate::scatter) divides the batch by rows, and each part's lengths start at 0 again.
/// The lists of segments differ in length from batch to batch, unless the rows have
/// [fixed shapes](crate::Pipeline::fixed_shapes).
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct PackedBatch<
    Ids,
    I64 = Tensor<i64>,
    I32 = <I64 as Beside>::I32,
    F32 = <I64 as Beside>::F32,
> {
    /// The token ids, of shape `[rows, len]`.
    pub tokens: Ids,
    /// The token ids again, with -100 wherever `loss_mask` is 0. They are not shifted: as in Hugging
    /// Face's models, position `i` predicts label `i + 1`.
    pub labels: I64,
    /// It is 1 at each token to be predicted. It is 0 where the document's mask says so, at the
    /// padding, and at each segment's first token, which nothing comes before.
    pub loss_mask: F32,
    /// Each token's index in its segment, from 0. It is 0 in the padding.
    pub positions: I64,
    /// The lengths of each row's segments but its padding, and then zeros to match the row with the most.
    pub lengths: I64,
    /// A tensor of shape `[rows, len]` for each list of
    /// [values](crate::Document::with_values), with 0 in the padding.
    pub values: Vec<F32>,
    /// Where each segment starts in the flattened rows, and then where the last one ends. This is
    /// FlashAttention's `cu_seqlens`.
    pub cumulative_lengths: I32,
    /// The length of the longest segment, which is FlashAttention's `max_seqlen`.
    pub max_length: usize,
    /// Each segment's [tag](crate::Document::with_tag), which is 0 for plain tokens, or -1 for padding.
    pub tags: I64,
}

impl<Ids, I64: Beside, I32, F32> PackedBatch<Ids, I64, I32, F32> {
    pub(super) fn of(
        tokens: Ids,
        (labels, loss_mask, positions): (I64, F32, I64),
        values: Vec<F32>,
        segments: Segments<I64, I32>,
    ) -> Self {
        Self {
            tokens,
            labels,
            loss_mask,
            positions,
            lengths: segments.lengths,
            values,
            cumulative_lengths: segments.cumulative_lengths,
            max_length: segments.max_length,
            tags: segments.tags,
        }
    }
}

/// Stacks each list of values that the rows carry into a tensor of the tokens' shape.
pub(super) fn collate_values<'a, T: Element>(
    rows: impl Iterator<Item = &'a Packed<T>> + Clone,
    shape: &[usize],
    buffers: &Buffers,
) -> Result<Vec<Tensor<f32>>> {
    let lists = rows.clone().map(|row| row.values().len()).max();
    let stack = |list: usize| {
        let mut all = buffers.tensor(shape)?;
        all.fill(0.0);
        for (into, row) in all.chunks_exact_mut(shape[1]).zip(rows.clone()) {
            let values = row.values().get(list).map_or(&[][..], Vec::as_slice);
            into[..values.len()].copy_from_slice(values);
        }
        Ok(all)
    };
    (0..lists.unwrap_or(0)).map(stack).collect()
}

impl<T: Element + Into<i64>> Collate for Packed<T> {
    type Batch = PackedBatch<Tensor<T>>;

    fn collate<'a>(
        rows: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let tokens: Tensor<T> = Collate::collate(rows.clone().map(|row| &row.tokens), buffers)?;
        let (segments, shape) = (Segments::collate(rows.clone(), buffers)?, tokens.shape());
        let values = collate_values(rows.clone(), shape, buffers)?;
        let derived = (
            buffers.tensor(shape)?,
            buffers.tensor(shape)?,
            buffers.tensor(shape)?,
        );
        let mut batch = PackedBatch::of(tokens, derived, values, segments);
        rows.enumerate()
            .for_each(|(index, row)| batch.write_row(index, row));
        Ok(batch)
    }
}

impl<T: Element + Into<i64>> PackedBatch<Tensor<T>> {
    fn write_row(&mut self, index: usize, row: &Packed<T>) {
        let len = row.tokens.len();
        let labels = &mut self.labels[index * len..][..len];
        let mask = &mut self.loss_mask[index * len..][..len];
        let positions = &mut self.positions[index * len..][..len];
        let (mut start, ignored) = (0, target(0, false));
        for &length in &row.lengths {
            let sequence = start..start + length;
            let outputs = labels[sequence.clone()]
                .iter_mut()
                .zip(&mut mask[sequence.clone()]);
            let outputs = outputs.zip(&mut positions[sequence.clone()]);
            // One pass over the three is faster than three, once the batch has left the cache.
            for (at, (((label, flag), position), &token)) in
                outputs.zip(&row.tokens[sequence]).enumerate()
            {
                ((*label, *flag), *position) = (target(token.into(), true), at as i64);
            }
            (labels[start], mask[start]) = ignored;
            start += length;
        }
        labels[start..].fill(ignored.0);
        mask[start..].fill(ignored.1);
        positions[start..].fill(0);
        for (at, &is_learned) in row.loss_mask().iter().enumerate() {
            if !is_learned {
                (labels[at], mask[at]) = ignored;
            }
        }
    }
}

impl<T: Element> Transfer for PackedBatch<Tensor<T>> {
    type OnDevice = PackedBatch<DeviceTensor<T>, DeviceTensor<i64>>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        let mut segments = Segments {
            lengths: self.lengths.share(None),
            cumulative_lengths: self.cumulative_lengths.share(None),
            max_length: self.max_length,
            tags: self.tags.share(None),
        };
        let segments = segments.transfer(to)?;
        let values = self.values.iter_mut().map(|values| values.transfer(to));
        let values = values.collect::<Result<_>>()?;
        let derived = (&mut self.labels, &mut self.loss_mask, &mut self.positions).transfer(to)?;
        Ok(PackedBatch::of(
            self.tokens.transfer(to)?,
            derived,
            values,
            segments,
        ))
    }
}
