//! The stages that gather items, and the data sets that plan batches.

use feedrail::prelude::*;
use feedrail::{BatchedDataset, BoxError, Combinator, Held, ResumablePipeline};

use super::digest;
use crate::common::*;

/// Gives a digest of every three items, and of how many it has given.
struct Triples;

impl Combinator<u64> for Triples {
    type Out = u64;
    type State = u64;

    fn on_item(&self, held: &mut Held<u64, u64>, given: &mut u64) -> Result<(), BoxError> {
        match held.len() {
            3 => self.on_epoch_end(held, given),
            _ => Ok(()),
        }
    }

    fn on_epoch_end(&self, held: &mut Held<u64, u64>, given: &mut u64) -> Result<(), BoxError> {
        let items = held.take(..);
        held.give(digest(items) ^ *given);
        *given += 1;
        Ok(())
    }
}

pub fn neighbours() -> ResumablePipeline<u64> {
    (numbers(500).in_order().repeat().pipeline())
        .group_by(|n| n / 3)
        .map(|group| group[0])
        .windows(4)
        .stride(2)
        .within(|n| n / 50)
        .map(digest)
        .through(Triples)
        .boxed_resumable()
}

pub fn batches() -> ResumablePipeline<u64> {
    (numbers(500).shuffle().repeat().pipeline())
        .try_par_map(failing(|n| n % 11 == 0))
        .keep_errors()
        .map(|result| result.unwrap_or_else(|error| error.place().unwrap().index().unwrap()))
        .batch_by_key(3, |n| n.isqrt() / 4)
        .max_wait(20)
        .try_par_map_each(|n, rng| feedrail::ok(jitter(n) + rng.range(0..100u64)))
        .map(digest)
        .pack_by(20, |n| 1 + *n as usize % 9)
        .group_size(16)
        .map(digest)
        .boxed_resumable()
}

pub fn planned() -> ResumablePipeline<u64> {
    let costs = || (0..200).map(|n| 1 + n % 9);
    let plans = [
        BatchedDataset::packed(numbers(200), costs(), 20),
        BatchedDataset::by_tokens(numbers(200), costs(), 20),
        BatchedDataset::by_key(numbers(200), costs(), 4),
    ];
    let batches = plans.map(|plan| plan.unwrap().global_batch(2).shuffle().repeat().pipeline());
    feedrail::interleave(batches).map(digest).boxed_resumable()
}
