//! Reads the same files in each way that finds records differently.

use std::fmt::Debug;

use feedrail::formats::{Format, Shards};
use feedrail::prelude::*;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

/// The records, which must be the same in a stream, in a shuffle and in the shares of ranks.
pub fn in_any_order<F>(reader: Shards<F>) -> Vec<F::Item>
where
    F: Format<Item: Clone + Debug + PartialEq> + Clone,
{
    let records = assert_resumes_everywhere(|| reader.clone().pipeline());
    let sorted = |records: &[F::Item]| {
        let mut shown = Vec::from_iter(records.iter().map(|record| format!("{record:?}")));
        shown.sort();
        shown
    };
    let share = |rank| {
        let share = reader
            .clone()
            .shard_exactly_once(Rank::new(rank, 2).unwrap());
        all(share.block_bytes(9).pipeline())
    };
    for found in [
        all(reader.clone().shuffle().pipeline()),
        all(reader.clone().shuffle().shard(Rank::default()).pipeline()),
        (0..2).flat_map(share).collect(),
    ] {
        assert_eq!(sorted(&found), sorted(&records));
    }
    records
}

/// The same, and by their indices too.
pub fn every_way<F>(reader: Shards<F>) -> Vec<F::Item>
where
    F: Format<Item: Clone + Debug + PartialEq> + Clone,
{
    let records = in_any_order(reader.clone());
    assert_eq!(all(reader.indexed().unwrap().pipeline()), records);
    records
}
