//! Shuffles samples as well as their format allows, and keeps one rank's share.

use feedrail::BoxPipeline;
use feedrail::formats::{Files, Format, Shards};
use feedrail::prelude::*;

/// Local files up to this size are read through once, to be shuffled as a whole.
const SMALL_BYTES: u64 = 2 << 30;
/// The most that is kept in memory of files that cannot be indexed.
const LOADED_BYTES: usize = 256 << 20;
/// How many records of any other files are shuffled together.
const BUFFER: usize = 4096;

#[derive(Clone, Copy)]
pub struct Order {
    pub seed: Option<u64>,
    pub rank: Option<Rank>,
}

impl Order {
    pub fn of_dataset<D: Dataset>(self, dataset: D) -> BoxPipeline<D::Item> {
        let mut plan = match self.seed {
            Some(_) => dataset.shuffle(),
            None => dataset.in_order(),
        };
        if let Some(rank) = self.rank {
            plan = plan.shard_exactly_once(rank);
        }
        plan.pipeline().seed(self.seed.unwrap_or(0)).boxed()
    }

    pub fn of_stream<F: Format<Item: Clone + Sync> + Clone>(
        self,
        mut shards: Shards<F>,
        files: &Files,
    ) -> BoxPipeline<F::Item> {
        let sizes = files.paths().map(|path| Some(path.metadata().ok()?.len()));
        if self.seed.is_some()
            && sizes
                .sum::<Option<u64>>()
                .is_some_and(|sum| sum <= SMALL_BYTES)
        {
            // If both fail because a file is damaged, the stream reports that in its place.
            if let Ok(indexed) = shards.clone().indexed() {
                return self.of_dataset(indexed);
            }
            if let Ok(loaded) = shards.clone().loaded(LOADED_BYTES) {
                return self.of_dataset(loaded);
            }
        }
        if let Some(rank) = self.rank {
            shards = shards.shard_exactly_once(rank);
        }
        match self.seed {
            Some(seed) => shards
                .blocks()
                .shuffle()
                .pipeline()
                .shuffle(BUFFER)
                .seed(seed)
                .boxed(),
            None => shards.pipeline().boxed(),
        }
    }
}
