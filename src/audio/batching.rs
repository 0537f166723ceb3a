//! Batches that hold so many seconds of sound.

use super::clip::Clip;
use crate::dataset::{self, Dataset};
use crate::error::{Error, Result};
use crate::exec::cores;
use crate::pipeline::{Combined, Pipeline};
use crate::protocol::Stage;
use crate::sequence::{BatchedDataset, ByCost};

const WRONG_BUDGET: &str = "a batch must hold from 0.001 to a million seconds";

fn milliseconds(seconds: f64) -> usize {
    (seconds * 1e3).ceil() as usize
}

fn budget(seconds: f64) -> Result<usize> {
    let is_valid = (0.001..=1e6).contains(&seconds);
    is_valid
        .then(|| milliseconds(seconds))
        .ok_or_else(|| Error::config(WRONG_BUDGET))
}

/// # With the `audio` feature
impl<D: Dataset<Item = (Clip, L)>, L> BatchedDataset<D> {
    /// Plans batches of clips of similar lengths, each with so many `seconds` at most, padding included.
    ///
    /// It is [`by_tokens`](Self::by_tokens) by each clip's length, for which it reads every header now, on
    /// all cores. A clip whose header is bad gets a batch of its own, so it takes no other with it. So does
    /// one that is longer than `seconds`. If you have the lengths in a list, give them to `by_tokens`, which reads nothing.
    ///
    /// ```
    /// use feedrail::BatchedDataset;
    /// use feedrail::audio::{Clip, Transform};
    /// use feedrail::prelude::*;
    ///
    /// let clip = |n: usize| (Clip::from_samples(vec![0.0; 800 * n], 8_000).unwrap(), format!("clip {n}"));
    /// let batches = BatchedDataset::by_seconds(InMemory::from_iter((1..=40).map(clip)), 8.0)?.global_batch(2);
    /// let share = batches.shuffle().shard(Rank::new(1, 2)?).pipeline();
    /// for batch in share.featurize(Transform::waveform(8_000)).collate() {
    ///     let ((samples, lengths), texts) = batch?;
    ///     assert!(samples.len() <= 8 * 8_000 && lengths.len() == texts.len());
    /// }
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `seconds` is not a positive number, or a file cannot be read.
    pub fn by_seconds(clips: D, seconds: f64) -> Result<Self> {
        let (budget, mut costs) = (budget(seconds)?, vec![0; clips.len()]);
        let measure = |(part, costs): (usize, &mut [usize])| {
            for (index, cost) in (part..).zip(costs) {
                *cost = match crate::error::retrying(|| dataset::load(&clips, index)) {
                    Ok((clip, _)) => milliseconds(clip.seconds()),
                    Err(error) if error.is_skippable() => budget,
                    Err(error) => return Err(error),
                };
            }
            Ok(())
        };
        // The threads mostly wait for the disk.
        let share = clips.len().div_ceil(4 * cores()).max(1);
        std::thread::scope(|scope| {
            let parts = (0..).step_by(share).zip(costs.chunks_mut(share));
            let threads = Vec::from_iter(parts.map(|part| scope.spawn(|| measure(part))));
            let mut results = threads.into_iter().map(|thread| thread.join());
            results.try_for_each(|result| result.map_err(Error::from_panic)?)
        })?;
        Self::by_tokens(clips, costs, budget)
    }
}

/// # With the `audio` feature
impl<S: Stage<Item = (Clip, L)>, L: Send + 'static> Pipeline<S> {
    /// Makes batches of clips of similar lengths, each with so many `seconds` at most, padding included.
    ///
    /// It is [`batch_by_tokens`](Self::batch_by_tokens) by each clip's length, and holds as many clips as
    /// that does, undecoded. For exact epochs on several ranks, use [`BatchedDataset::by_seconds`].
    pub fn batch_by_seconds(self, seconds: f64) -> Combined<S, ByCost<S::Item>> {
        self.checked(budget(seconds).map(drop))
            .batch_by_tokens(budget(seconds).unwrap_or(1), |(clip, _)| {
                milliseconds(clip.seconds())
            })
    }
}
