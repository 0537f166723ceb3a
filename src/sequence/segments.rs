//! The lists that say where a batch's segments lie.

use std::ops::Range;

use super::packed::Packed;
use crate::device::{DeviceTensor, Transfer, Upload};
use crate::error::{Error, ErrorKind, Result};
use crate::tensor::{Buffers, Element, Tensor};

/// The tag of a row's padding.
const PADDING: i64 = -1;

/// The fields of a `PackedBatch` that have these names.
#[derive(Debug)]
pub(super) struct Segments<I64 = Tensor<i64>, I32 = Tensor<i32>> {
    pub(super) lengths: I64,
    pub(super) cumulative_lengths: I32,
    pub(super) max_length: usize,
    pub(super) tags: I64,
}

impl<T: Element> Packed<T> {
    /// The length and the tag of each sequence, and of the padding if there is any. With fixed
    /// shapes, empty segments follow.
    fn segments(&self) -> impl Iterator<Item = (usize, i64)> {
        let padding = self.tokens.len() - self.filled();
        let tags = self.tags().iter().copied().chain(std::iter::repeat(0));
        let sequences = self.lengths.iter().copied().zip(tags);
        let rest = match self.room {
            Some(room) => room + 1 - self.lengths.len(),
            None => usize::from(padding > 0),
        };
        let lengths = [padding].into_iter().chain(std::iter::repeat(0));
        sequences.chain(lengths.take(rest).map(|length| (length, PADDING)))
    }
}

impl Segments {
    pub(super) fn collate<'a, T: Element>(
        rows: impl ExactSizeIterator<Item = &'a Packed<T>> + Clone,
        buffers: &Buffers,
    ) -> Result<Self> {
        if i32::try_from(rows.clone().map(|row| row.tokens.len()).sum::<usize>()).is_err() {
            let message = "a batch of packed rows must have fewer than 2³¹ tokens";
            return Err(Error::new(ErrorKind::BadBatch, message));
        }
        let widths = rows
            .clone()
            .map(|row| row.room.unwrap_or(row.lengths.len()));
        let (width, count) = (
            widths.max().unwrap_or(0),
            rows.clone().flat_map(Packed::segments).count(),
        );
        let fixed = rows.clone().find(|row| row.room.is_some());
        let mut all = Self {
            lengths: buffers.tensor(&[rows.len(), width])?,
            cumulative_lengths: buffers.tensor(&[count + 1])?,
            max_length: fixed.map_or(0, |row| row.tokens.len()),
            tags: buffers.tensor(&[count])?,
        };
        all.cumulative_lengths[0] = 0;
        for (index, (length, tag)) in rows.clone().flat_map(Packed::segments).enumerate() {
            all.cumulative_lengths[index + 1] = all.cumulative_lengths[index] + length as i32;
            (all.tags[index], all.max_length) = (tag, all.max_length.max(length));
        }
        all.lengths.fill(0);
        for (index, row) in rows.enumerate() {
            for (stated, &length) in all.lengths[index * width..].iter_mut().zip(&row.lengths) {
                *stated = length as i64;
            }
        }
        Ok(all)
    }

    /// The segments that lie in these rows.
    fn in_rows(&self, rows: Range<usize>) -> Range<usize> {
        let (count, most) = (self.lengths.shape()[0], self.lengths.shape()[1] + 1);
        // Only rows that all have the most segments can have empty ones, which no search could place.
        if self.tags.len() == count * most {
            return rows.start * most..rows.end * most;
        }
        let (ends, len) = (&self.cumulative_lengths, self.tokens() / count);
        let first_of = |row: usize| ends.partition_point(|&end| (end as usize) < row * len);
        first_of(rows.start)..first_of(rows.end)
    }

    fn tokens(&self) -> usize {
        self.cumulative_lengths
            .last()
            .map_or(0, |&end| end as usize)
    }
}

impl Transfer for Segments {
    type OnDevice = Segments<DeviceTensor<i64>, DeviceTensor<i32>>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        let rows = to.share_of(self.lengths.shape().first().copied())?;
        let segments = rows.map(|rows| self.in_rows(rows));
        let ends = match &segments {
            Some(segments) => {
                let ends = &self.cumulative_lengths[segments.start..=segments.end];
                Vec::from_iter(ends.iter().map(|end| end - ends[0])).into()
            }
            None => self.cumulative_lengths.share(None),
        };
        Ok(Segments {
            lengths: self.lengths.transfer(to)?,
            cumulative_lengths: to.send(ends)?,
            max_length: self.max_length,
            tags: to.send(self.tags.share(segments))?,
        })
    }
}
