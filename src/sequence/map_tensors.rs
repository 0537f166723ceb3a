//! Turning the tensors of packed and jagged batches into a framework's own.

use super::jagged::Jagged;
use super::packed_batch::PackedBatch;
use crate::device::{Framework, MapTensors};
use crate::error::Result;

impl<F: Framework, Values, Offsets> MapTensors<F> for Jagged<Values, Offsets>
where
    Values: MapTensors<F>,
    Offsets: MapTensors<F>,
{
    type Output = Jagged<Values::Output, Offsets::Output>;

    fn map_tensors(self, framework: &F) -> Result<Self::Output> {
        Ok(Jagged {
            values: self.values.map_tensors(framework)?,
            offsets: self.offsets.map_tensors(framework)?,
        })
    }
}

impl<F: Framework, Ids, I64, I32, F32> MapTensors<F> for PackedBatch<Ids, I64, I32, F32>
where
    Ids: MapTensors<F>,
    I64: MapTensors<F>,
    I32: MapTensors<F>,
    F32: MapTensors<F>,
{
    type Output = PackedBatch<Ids::Output, I64::Output, I32::Output, F32::Output>;

    fn map_tensors(self, framework: &F) -> Result<Self::Output> {
        let values = self.values.into_iter();
        Ok(PackedBatch {
            tokens: self.tokens.map_tensors(framework)?,
            labels: self.labels.map_tensors(framework)?,
            loss_mask: self.loss_mask.map_tensors(framework)?,
            positions: self.positions.map_tensors(framework)?,
            lengths: self.lengths.map_tensors(framework)?,
            values: values
                .map(|values| values.map_tensors(framework))
                .collect::<Result<_>>()?,
            cumulative_lengths: self.cumulative_lengths.map_tensors(framework)?,
            max_length: self.max_length,
            tags: self.tags.map_tensors(framework)?,
        })
    }
}
