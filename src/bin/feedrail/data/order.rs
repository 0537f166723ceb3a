//! Shuffles records, and keeps one rank's share.

use feedrail::formats::{Format, Shards};
use feedrail::prelude::*;

/// By default it is every record, in the files' order, whatever job the command is started in.
#[derive(Clone, Copy, Default)]
pub struct Order {
    pub seed: Option<u64>,
    pub rank: Option<Rank>,
}

impl Order {
    pub fn of_dataset<D: Dataset>(self, dataset: D) -> Pipeline<impl Resume<Item = D::Item>> {
        let plan = match self.seed {
            Some(_) => dataset.shuffle(),
            None => dataset.in_order(),
        };
        let share = plan.shard_exactly_once(self.rank.unwrap_or_default());
        share.pipeline().seed(self.seed.unwrap_or(0))
    }

    pub fn of_stream<F: Format>(
        self,
        mut shards: Shards<F>,
    ) -> Pipeline<impl Resume<Item = F::Item>> {
        if self.seed.is_some() {
            shards = shards.shuffle();
        }
        // A share is read in blocks, whose lines have no numbers.
        if self.seed.is_some() || self.rank.is_some() {
            shards = shards.shard_exactly_once(self.rank.unwrap_or_default());
        }
        shards.pipeline().seed(self.seed.unwrap_or(0))
    }
}
