//! Batches by a key, the work on their samples, errors as items, and the rule for long documents.

use feedrail::prelude::*;
use feedrail::{BatchedDataset, Document, Packed, TooLong};

use super::{assert_continues, assert_continues_after, document, saved};
use crate::common::*;

#[test]
fn batches_by_a_key() {
    let shuffled = || numbers(90).shuffle().epochs(3).pipeline();
    // The rare keys wait until they are given short, so the position has items that are held.
    let batches = shuffled().batch_by_key(3, |n| n.isqrt() / 2).max_wait(12);
    assert_continues("batch-by-key", batches);

    let keys = (0..90u64).map(u64::isqrt);
    let planned = BatchedDataset::by_key(numbers(90), keys, 4).unwrap();
    let share = planned.global_batch(4).shuffle().epochs(3);
    let share = share.shard(Rank::new(1, 2).unwrap());
    assert_continues("batched-by-key", share.pipeline());
}

#[test]
fn each_sample_of_a_batch_keeps_its_draws() {
    let batches = numbers(50).shuffle().epochs(3).pipeline().batch(3);
    let drawn = batches.try_par_map_each(|n, rng| feedrail::ok((n, rng.range(0..1000))));
    assert_continues("map-each", drawn);
}

#[test]
fn errors_that_are_kept() {
    let samples = numbers(20).shuffle().epochs(3).pipeline();
    let results = samples.try_map(failing(|n| n % 3 == 0)).keep_errors();
    let indices = results.map(|result| result.map_err(|error| error.place().unwrap().index()));
    assert_continues("kept-errors", indices.shuffle(4));
}

#[test]
fn a_rule_for_long_documents_that_is_chosen_at_a_restore() {
    let rows = || {
        let documents = numbers(60).shuffle().repeat().pipeline();
        let documents = documents.map(|n| Document::new(document(n)));
        documents.pack_whole(5, 0).group_size(18)
    };
    let tokens = |row: Packed<u32>| row.tokens().to_vec();
    assert_continues("rule-not-chosen", rows().map(tokens));
    // This is saved in the group that was packed with no rule.
    let mut chosen = rows().when_too_long(TooLong::Truncate).map(tokens);
    chosen.restore(&saved("rule-not-chosen")).unwrap();
    assert_continues_after(1, "rule-chosen-later", chosen);
}
