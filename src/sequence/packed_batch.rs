//! The batch that packed rows collate to.

use std::ops::Range;

use super::packed::Packed;
use crate::device::{DeviceTensor, Transfer, Upload};
use crate::error::{Error, ErrorKind, Result};
use crate::tensor::{Buffers, Collate, Element, Tensor};

/// The label that a loss leaves out.
const IGNORED: i64 = -100;
/// The tag of a row's padding.
const PADDING: i64 = -1;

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

impl<T: Element> Packed<T> {
    /// The length and the tag of each sequence, and of the padding if there is any.
    fn segments(&self) -> impl Iterator<Item = (usize, i64)> {
        let padding = self.tokens.len() - self.lengths.iter().sum::<usize>();
        let tags = self.tags().iter().copied().chain(std::iter::repeat(0));
        let sequences = self.lengths.iter().copied().zip(tags);
        sequences.chain((padding > 0).then_some((padding, PADDING)))
    }

    fn values(&self) -> &[Vec<f32>] {
        self.carried.as_ref().map_or(&[], |carried| &carried.values)
    }
}

impl<T: Element + Into<i64>> Collate for Packed<T> {
    type Batch = PackedBatch<Tensor<T>>;

    fn collate<'a>(
        rows: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let tokens: Tensor<T> = Collate::collate(rows.clone().map(|row| &row.tokens), buffers)?;
        if i32::try_from(tokens.len()).is_err() {
            let message = "a batch of packed rows must have fewer than 2³¹ tokens";
            return Err(Error::new(ErrorKind::BadBatch, message));
        }
        let most = |count: fn(&Self) -> usize| rows.clone().map(count).max().unwrap_or(0);
        let lists = (0..most(|row| row.values().len())).map(|_| buffers.tensor(tokens.shape()));
        let count = rows.clone().flat_map(Self::segments).count();
        let mut batch = PackedBatch {
            labels: buffers.tensor(tokens.shape())?,
            loss_mask: buffers.tensor(tokens.shape())?,
            positions: buffers.tensor(tokens.shape())?,
            lengths: buffers.tensor(&[rows.len(), most(|row| row.lengths.len())])?,
            values: lists.collect::<Result<_>>()?,
            cumulative_lengths: buffers.tensor(&[count + 1])?,
            max_length: 0,
            tags: buffers.tensor(&[count])?,
            tokens,
        };
        batch.cumulative_lengths[0] = 0;
        for (index, (length, tag)) in rows.clone().flat_map(Self::segments).enumerate() {
            batch.cumulative_lengths[index + 1] = batch.cumulative_lengths[index] + length as i32;
            (batch.tags[index], batch.max_length) = (tag, batch.max_length.max(length));
        }
        batch.lengths.fill(0);
        batch.values.iter_mut().for_each(|list| list.fill(0.0));
        rows.enumerate()
            .for_each(|(index, row)| batch.write_row(index, row));
        Ok(batch)
    }
}

impl<T: Element + Into<i64>> PackedBatch<Tensor<T>> {
    fn write_row(&mut self, index: usize, row: &Packed<T>) {
        let (len, most) = (row.tokens.len(), self.lengths.shape()[1]);
        let labels = &mut self.labels[index * len..][..len];
        let mask = &mut self.loss_mask[index * len..][..len];
        let positions = &mut self.positions[index * len..][..len];
        let mut start = 0;
        for (&length, stated) in row.lengths.iter().zip(&mut self.lengths[index * most..]) {
            let sequence = start..start + length;
            let outputs = labels[sequence.clone()]
                .iter_mut()
                .zip(&mut mask[sequence.clone()]);
            let outputs = outputs.zip(&mut positions[sequence.clone()]);
            // One pass over the three is faster than three, once the batch has left the cache.
            for (at, (((label, flag), position), &token)) in
                outputs.zip(&row.tokens[sequence]).enumerate()
            {
                (*label, *flag, *position) = (token.into(), 1.0, at as i64);
            }
            (labels[start], mask[start], *stated) = (IGNORED, 0.0, length as i64);
            start += length;
        }
        labels[start..].fill(IGNORED);
        mask[start..].fill(0.0);
        positions[start..].fill(0);
        let Some(carried) = &row.carried else { return };
        for (at, &is_learned) in carried.loss_mask.iter().enumerate() {
            if !is_learned {
                (labels[at], mask[at]) = (IGNORED, 0.0);
            }
        }
        for (into, values) in self.values.iter_mut().zip(&carried.values) {
            into[index * len..][..values.len()].copy_from_slice(values);
        }
    }
}

impl<T: Element> PackedBatch<Tensor<T>> {
    /// The segments that lie in these rows.
    fn segments_in(&self, rows: Range<usize>) -> Range<usize> {
        let len = self.tokens.shape()[1];
        let first_of = |row: usize| {
            let ends = &self.cumulative_lengths;
            ends.partition_point(|&end| (end as usize) < row * len)
        };
        first_of(rows.start)..first_of(rows.end)
    }
}

impl<T: Element> Transfer for PackedBatch<Tensor<T>> {
    type OnDevice = PackedBatch<DeviceTensor<T>, DeviceTensor<i64>>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        let rows = to.share_of(self.tokens.shape().first().copied())?;
        let segments = rows.map(|rows| self.segments_in(rows));
        let ends = match &segments {
            Some(segments) => {
                let ends = &self.cumulative_lengths[segments.start..=segments.end];
                Vec::from_iter(ends.iter().map(|end| end - ends[0])).into()
            }
            None => self.cumulative_lengths.share(None),
        };
        let values = self.values.iter_mut().map(|values| values.transfer(to));
        Ok(PackedBatch {
            values: values.collect::<Result<_>>()?,
            tokens: self.tokens.transfer(to)?,
            labels: self.labels.transfer(to)?,
            loss_mask: self.loss_mask.transfer(to)?,
            positions: self.positions.transfer(to)?,
            lengths: self.lengths.transfer(to)?,
            cumulative_lengths: to.send(ends)?,
            max_length: self.max_length,
            tags: to.send(self.tags.share(segments))?,
        })
    }
}
