//! `Features`, what a transform has made of one clip.

use crate::error::{Error, ErrorKind, Result};
use crate::sequence::PaddedRows;
use crate::tensor::{Buffers, Collate, Row, Tensor};

/// The waveform or the frames of one clip, from [`featurize`](crate::Pipeline::featurize).
///
/// They collate to a pair: the padded values, and how many samples or frames each clip has
/// without its padding.
#[derive(Debug)]
pub struct Features {
    pub(super) values: Values,
    pub(super) rows: usize,
}

#[derive(Debug)]
pub(super) enum Values {
    /// They are in their batch's memory already.
    InBatch(Row<f32>),
    Apart(PaddedRows<f32>),
}

impl Features {
    fn in_batch(&self) -> Option<&Row<f32>> {
        match &self.values {
            Values::InBatch(row) => Some(row),
            Values::Apart(_) => None,
        }
    }

    fn apart(&self) -> Option<&PaddedRows<f32>> {
        match &self.values {
            Values::InBatch(_) => None,
            Values::Apart(rows) => Some(rows),
        }
    }
}

impl Collate for Features {
    type Batch = (Tensor<f32>, Tensor<i64>);

    fn collate<'a>(
        clips: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let lengths = Vec::from_iter(clips.clone().map(|clip| clip.rows as i64));
        if let Some(rows) = Option::<Vec<_>>::from_iter(clips.clone().map(Self::in_batch)) {
            let values = Row::collate(rows.into_iter(), buffers)?;
            Ok((values, i64::collate(lengths.iter(), buffers)?))
        } else if let Some(rows) = Option::<Vec<_>>::from_iter(clips.map(Self::apart)) {
            PaddedRows::collate(rows.into_iter(), buffers)
        } else {
            let cause = "some clips of the batch have a fixed length, and others not";
            Err(Error::new(ErrorKind::BadBatch, cause))
        }
    }
}
