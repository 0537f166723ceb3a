//! Shuffles samples, and keeps one rank's share.

use feedrail::BoxPipeline;
use feedrail::formats::{Format, Shards};
use feedrail::prelude::*;

#[derive(Clone, Copy)]
pub struct Order {
    pub seed: Option<u64>,
    /// Whose share to print. With none, it prints everything, whatever job it is started in.
    pub rank: Option<Rank>,
}

impl Order {
    pub fn of_dataset<D: Dataset>(self, dataset: D) -> BoxPipeline<D::Item> {
        let plan = match self.seed {
            Some(_) => dataset.shuffle(),
            None => dataset.in_order(),
        };
        let share = plan.shard_exactly_once(self.rank.unwrap_or_default());
        share.pipeline().seed(self.seed.unwrap_or(0)).boxed()
    }

    pub fn of_stream<F: Format>(self, shards: Shards<F>) -> BoxPipeline<F::Item> {
        let shards = match self.seed {
            Some(_) => shards.shuffle(),
            None => shards,
        };
        let share = shards.shard_exactly_once(self.rank.unwrap_or_default());
        share.pipeline().seed(self.seed.unwrap_or(0)).boxed()
    }
}
