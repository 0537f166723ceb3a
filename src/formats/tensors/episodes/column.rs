//! One selection's rows on disk, and reading the windows of some samples from them.

use std::ops::Range;

use super::spill::Spill;
use crate::error::Result;
use crate::formats::tensors::plan::{self, Output};
use crate::tensor::{Buffers, Element, Shape, Tensor};

/// Rows that lie no more bytes apart than this are read together.
const GAP: u64 = 4096;

pub(super) struct Column {
    pub(super) rows: Spill,
    row_bytes: usize,
    /// The shape of one sample's values.
    shape: Shape,
    pub(super) offsets: Vec<i64>,
    /// The offsets that each read serves, ascending, each with its index in `offsets`.
    reads: Vec<Vec<(i64, usize)>>,
}

impl Column {
    pub(super) fn new(output: &Output, offsets: Option<Vec<i64>>) -> Result<Self> {
        let mut shape = Shape::from_iter(offsets.as_ref().map(Vec::len));
        match output.shape {
            plan::Shape::Matrix if output.dims.is_empty() => shape.push(output.names.len()),
            _ => shape.extend_from_slice(&output.dims),
        }
        let row_bytes = (output.row_len()).saturating_mul(output.names.len() * output.cast.size);
        let offsets = offsets.unwrap_or_else(|| vec![0]);
        let mut sorted = Vec::from_iter(offsets.iter().copied().zip(0..));
        sorted.sort_unstable();
        let most = 1 + GAP / row_bytes.max(1) as u64;
        let reads = sorted.chunk_by(|a, b| a.0.abs_diff(b.0) <= most);
        Ok(Self {
            rows: Spill::new()?,
            row_bytes,
            shape,
            offsets,
            reads: reads.map(<[_]>::to_vec).collect(),
        })
    }

    fn fill(&self, samples: &[Anchor], out: &mut [u8]) -> Result<()> {
        let (size, mut read) = (self.row_bytes, Vec::new());
        let windows = out.chunks_mut((self.offsets.len() * size).max(1));
        for (sample, window) in samples.iter().zip(windows) {
            for offsets in &self.reads {
                let [first, last] = [0, offsets.len() - 1].map(|end| sample.row_at(offsets[end].0));
                read.resize((last + 1 - first) * size, 0);
                self.rows.read(first as u64 * size as u64, &mut read)?;
                for &(offset, slot) in offsets {
                    let row = &read[(sample.row_at(offset) - first) * size..][..size];
                    window[slot * size..][..size].copy_from_slice(row);
                }
            }
        }
        Ok(())
    }
}

/// A sample's own row, and the rows of its episode.
pub(super) struct Anchor {
    pub(super) row: usize,
    pub(super) episode: Range<usize>,
}

impl Anchor {
    /// The episode's row that is nearest to the one at `offset`.
    fn row_at(&self, offset: i64) -> usize {
        let row = (self.row as i64).saturating_add(offset);
        row.clamp(self.episode.start as i64, self.episode.end as i64 - 1) as usize
    }

    fn is_pad(&self, offset: i64) -> bool {
        self.row_at(offset) as i64 - self.row as i64 != offset
    }
}

/// Makes the tensors of a sample or of a batch, one selection after another.
pub struct Gathering<'a> {
    /// Those that are left.
    pub(super) columns: &'a [Column],
    pub(super) samples: &'a [Anchor],
    pub(super) is_batch: bool,
    pub(super) buffers: &'a Buffers,
}

impl Gathering<'_> {
    fn shape_of(&self, sample: &[usize]) -> Shape {
        let batch = self.is_batch.then_some(self.samples.len());
        batch.into_iter().chain(sample.iter().copied()).collect()
    }

    /// The mask of the next selection.
    pub(super) fn mask(&self) -> Result<Tensor<u8>> {
        let offsets = &self.columns[0].offsets;
        let mut mask = self.buffers.tensor(&self.shape_of(&[offsets.len()]))?;
        for (sample, flags) in self.samples.iter().zip(mask.chunks_mut(offsets.len())) {
            (flags.iter_mut().zip(offsets))
                .for_each(|(flag, &offset)| *flag = u8::from(sample.is_pad(offset)));
        }
        Ok(mask)
    }

    /// The values of the next selection, after which it moves on.
    pub(super) fn values<T: Element>(&mut self) -> Result<Tensor<T>> {
        let column = &self.columns[0];
        let mut values = self.buffers.tensor::<T>(&self.shape_of(&column.shape))?;
        column.fill(self.samples, bytemuck::cast_slice_mut(&mut values))?;
        self.columns = &self.columns[1..];
        Ok(values)
    }
}
