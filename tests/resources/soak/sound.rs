//! Clips, in batches of so many seconds.

use feedrail::audio::{Clip, Transform};
use feedrail::prelude::*;
use feedrail::{BatchedDataset, ResumablePipeline, Rng};

use super::digest_of_floats;
use crate::common::*;

fn noise(n: u64) -> (Clip, u64) {
    let mut rng = Rng::new(n);
    let samples = (0..300 + n % 7 * 50).map(|_| rng.f32() - 0.5);
    (Clip::from_samples(samples.collect(), 8000).unwrap(), n)
}

fn summarise(((values, _), _): ((Tensor<f32>, Tensor<i64>), Tensor<u64>)) -> u64 {
    digest_of_floats(&values)
}

/// Here `featurize` takes whole batches.
pub fn streamed() -> ResumablePipeline<u64> {
    (numbers(100).map(noise).shuffle().repeat().pipeline())
        .batch_by_seconds(0.15)
        .group_size(8)
        .featurize(
            Transform::log_mel(8000, 8)
                .gain(-6.0..=6.0)
                .time_masks(1, 0.5),
        )
        .collate()
        .map(summarise)
        .boxed_resumable()
}

/// Here it takes single clips, whose crops it writes straight into their batch.
pub fn planned() -> ResumablePipeline<u64> {
    let batches = BatchedDataset::by_seconds(numbers(100).map(noise), 0.15).unwrap();
    (batches.shuffle().repeat().pipeline())
        .flat_map(|clips| clips)
        .featurize(
            Transform::waveform(8000)
                .speed([0.9, 1.0])
                .random_crop(0.01),
        )
        .batch(2)
        .collate()
        .map(summarise)
        .boxed_resumable()
}
