//! A packed row of [`Document`](crate::Document)s, and the batch that such rows collate to.

use std::ops::Range;

use super::packable::PackedRow;
use super::packed::{IGNORED, Packed};
use crate::device::{DeviceTensor, Transfer, Upload};
use crate::error::{Error, ErrorKind, Result};
use crate::tensor::{Buffers, Collate, Element, Tensor};

/// The tag of a row's padding.
const PADDING: i64 = -1;

/// One row of [`Document`](crate::Document)s. It collates to a [`DocumentBatch`].
#[derive(Clone, Debug, PartialEq)]
pub struct DocumentRow<T> {
    pub(super) packed: Packed<T>,
    /// It leaves out the padding, and the lists of `values` may end sooner still.
    pub(super) loss_mask: Vec<bool>,
    pub(super) values: Vec<Vec<f32>>,
    pub(super) tags: Vec<i64>,
}

impl<T: Element> DocumentRow<T> {
    /// The whole row: its sequences, and then any padding.
    pub fn tokens(&self) -> &[T] {
        self.packed.tokens()
    }

    /// The length of each sequence, which is a document or the part of one that is in this row.
    pub fn lengths(&self) -> &[usize] {
        self.packed.lengths()
    }

    /// The tag of each sequence's document.
    pub fn tags(&self) -> &[i64] {
        &self.tags
    }

    /// The length and the tag of each sequence, and of the padding if there is any.
    fn segments(&self) -> impl Iterator<Item = (usize, i64)> {
        let padding = self.tokens().len() - self.loss_mask.len();
        let sequences = self
            .lengths()
            .iter()
            .copied()
            .zip(self.tags.iter().copied());
        sequences.chain((padding > 0).then_some((padding, PADDING)))
    }
}

impl<T> From<Packed<T>> for DocumentRow<T> {
    /// Gives a plain row a batch with cumulative lengths. Every token has a loss, and every tag is 0.
    fn from(packed: Packed<T>) -> Self {
        Self {
            loss_mask: vec![true; packed.lengths.iter().sum()],
            values: Vec::new(),
            tags: vec![0; packed.lengths.len()],
            packed,
        }
    }
}

impl<T: Element> PackedRow<T> for DocumentRow<T> {
    fn packed_mut(&mut self) -> &mut Packed<T> {
        &mut self.packed
    }
}

/// Rows of [`Document`](crate::Document)s, stacked. The tensors are on the host or on a device.
///
/// A *segment* is a document, the part of one that is in a row, or a row's padding. A
/// [`scatter`](crate::scatter) divides the batch by rows, and each part's lengths start at 0 again.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct DocumentBatch<Ids, I64 = Tensor<i64>, I32 = Tensor<i32>, F32 = Tensor<f32>> {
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
    /// A tensor of shape `[rows, len]` for each list of
    /// [values](crate::Document::with_values), with 0 in the padding.
    pub values: Vec<F32>,
    /// Where each segment starts in the flattened rows, and then where the last one ends. This is
    /// FlashAttention's `cu_seqlens`.
    pub cumulative_lengths: I32,
    /// The length of the longest segment, which is FlashAttention's `max_seqlen`.
    pub max_length: usize,
    /// Each segment's [tag](crate::Document::with_tag), or -1 for padding.
    pub tags: I64,
}

impl<T: Element + Into<i64>> Collate for DocumentRow<T> {
    type Batch = DocumentBatch<Tensor<T>>;

    fn collate<'a>(
        rows: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let plain = Packed::collate(rows.clone().map(|row| &row.packed), buffers)?;
        let (shape, len) = (plain.tokens.shape(), plain.tokens.shape()[1]);
        if i32::try_from(plain.tokens.len()).is_err() {
            let message = "a batch of documents must have fewer than 2³¹ tokens";
            return Err(Error::new(ErrorKind::BadBatch, message));
        }
        let zeros = || -> Result<Tensor<f32>> {
            let mut tensor = buffers.tensor(shape)?;
            tensor.fill(0.0);
            Ok(tensor)
        };
        let lists = rows.clone().map(|row| row.values.len()).max().unwrap_or(0);
        let count = rows.clone().flat_map(Self::segments).count();
        let mut batch = DocumentBatch {
            loss_mask: zeros()?,
            values: (0..lists).map(|_| zeros()).collect::<Result<_>>()?,
            cumulative_lengths: buffers.tensor(&[count + 1])?,
            max_length: 0,
            tags: buffers.tensor(&[count])?,
            tokens: plain.tokens,
            labels: plain.labels,
            positions: plain.positions,
        };
        batch.cumulative_lengths[0] = 0;
        for (index, (length, tag)) in rows.clone().flat_map(Self::segments).enumerate() {
            batch.cumulative_lengths[index + 1] = batch.cumulative_lengths[index] + length as i32;
            (batch.tags[index], batch.max_length) = (tag, batch.max_length.max(length));
        }
        for (index, row) in rows.enumerate() {
            let start = index * len;
            for (at, &is_learned) in (start..).zip(&row.loss_mask) {
                match is_learned && batch.positions[at] > 0 {
                    true => batch.loss_mask[at] = 1.0,
                    false => batch.labels[at] = IGNORED,
                }
            }
            for (into, values) in batch.values.iter_mut().zip(&row.values) {
                into[start..][..values.len()].copy_from_slice(values);
            }
        }
        Ok(batch)
    }
}

impl<T: Element> DocumentBatch<Tensor<T>> {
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

impl<T: Element> Transfer for DocumentBatch<Tensor<T>> {
    type OnDevice =
        DocumentBatch<DeviceTensor<T>, DeviceTensor<i64>, DeviceTensor<i32>, DeviceTensor<f32>>;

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
        Ok(DocumentBatch {
            values: values.collect::<Result<_>>()?,
            tokens: self.tokens.transfer(to)?,
            labels: self.labels.transfer(to)?,
            loss_mask: self.loss_mask.transfer(to)?,
            positions: self.positions.transfer(to)?,
            cumulative_lengths: to.send(ends)?,
            max_length: self.max_length,
            tags: to.send(self.tags.share(segments))?,
        })
    }
}
