//! `collate_deferred`, which leaves the labels and positions of packed rows to `to_device`.

use super::packed::Packed;
use super::packed_batch::{PackedBatch, collate_values};
use super::segments::Segments;
use crate::device::{DeviceTensor, Transfer, Upload};
use crate::error::Result;
use crate::kernels::targets::Targets;
use crate::pipeline::Pipeline;
use crate::protocol::Stage;
use crate::stages::Collated;
use crate::tensor::{Buffers, Collate, Element, Tensor};

/// # After a `batch` of packed rows
impl<S: Stage<Item = Vec<Packed<T>>>, T: Element + Into<i64>> Pipeline<S> {
    /// Like [`collate`](Self::collate), but [`to_device`](Self::to_device) or `scatter` must follow,
    /// and derives the `labels`, the `loss_mask` and the `positions` on the device.
    ///
    /// That saves 20 bytes of upload for each token. The [`PackedBatch`] is the same to the bit, and
    /// so are the checkpoints.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let documents = InMemory::new(vec![vec![1u16, 2, 3], vec![4, 5, 6]]);
    /// let mut train = documents.pipeline().pack(4, 0).batch(2).collate_deferred()
    ///     .to_device(&Device::auto()?);
    /// let batch = train.blocking_next().unwrap()?;
    /// assert_eq!(*batch.positions.readback()?.blocking_wait()?, [0, 1, 2, 0, 0, 1, 0, 0]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn collate_deferred(self) -> Pipeline<Collated<S, DeferredRows<T>>> {
        self.then(|stage| Collated::with(stage, |rows, pool| DeferredRows::collate(rows, pool)))
    }
}

/// A batch from [`collate_deferred`](Pipeline::collate_deferred). `to_device` makes a
/// [`PackedBatch`] of it.
#[derive(Debug)]
pub struct DeferredRows<T: Element> {
    tokens: Tensor<T>,
    /// How many tokens of each row come before its padding.
    filled: Tensor<u32>,
    /// Whether each token's document wants a loss on it, if any does not.
    wanted: Option<Tensor<u8>>,
    values: Vec<Tensor<f32>>,
    segments: Segments,
}

impl<T: Element> DeferredRows<T> {
    fn collate(rows: &[Packed<T>], buffers: &Buffers) -> Result<Self> {
        let tokens: Tensor<T> = Collate::collate(rows.iter().map(|row| &row.tokens), buffers)?;
        let segments = Segments::collate(rows.iter(), buffers)?;
        let filled = Vec::from_iter(rows.iter().map(|row| row.filled() as u32));
        let mut wanted = None;
        if rows.iter().any(|row| row.loss_mask().contains(&false)) {
            let all = wanted.insert(buffers.tensor(tokens.shape())?);
            for (flags, row) in all.chunks_exact_mut(tokens.shape()[1]).zip(rows) {
                let (stated, rest) = flags.split_at_mut(row.loss_mask().len());
                stated.copy_from_slice(bytemuck::cast_slice(row.loss_mask()));
                rest.fill(1);
            }
        }
        Ok(Self {
            values: collate_values(rows.iter(), tokens.shape(), buffers)?,
            filled: Collate::collate(filled.iter(), buffers)?,
            tokens,
            wanted,
            segments,
        })
    }
}

impl<T: Element> Transfer for DeferredRows<T> {
    type OnDevice = PackedBatch<DeviceTensor<T>, DeviceTensor<i64>>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        let values = self.values.iter_mut().map(|values| values.transfer(to));
        let values = values.collect::<Result<_>>()?;
        let (tokens, filled) = (self.tokens.transfer(to)?, self.filled.transfer(to)?);
        let wanted = self.wanted.as_mut().map(|wanted| wanted.transfer(to));
        let (wanted, segments) = (wanted.transpose()?, self.segments.transfer(to)?);
        let (launcher, shape) = (to.launcher(), tokens.shape());
        let (labels, (loss_mask, positions)) = launcher.make_and(shape, |labels| {
            launcher.make_and(shape, |loss_mask| {
                launcher.make(shape, |positions| {
                    launcher.run(Targets {
                        tokens: launcher.input(&tokens)?,
                        cumulative_lengths: launcher.input(&segments.cumulative_lengths)?,
                        filled: launcher.input(&filled)?,
                        wanted: launcher.optional(wanted.as_ref())?,
                        labels,
                        loss_mask,
                        positions,
                        segments: segments.tags.len(),
                        max_length: segments.max_length,
                        row_len: shape[1],
                        kind: T::KIND,
                    })
                })
            })
        })?;
        let derived = (labels, loss_mask, positions);
        Ok(PackedBatch::of(tokens, derived, values, segments))
    }
}
