//! `PackedDataset`: every document once an epoch, in a known number of equal steps.

use feedrail::prelude::*;
use feedrail::{Document, PackedDataset, Rng, TooLong};

use crate::common::*;
use crate::{global_steps, ranks};

fn packed(
    lengths: &[usize],
    len: usize,
) -> PackedDataset<impl Dataset<Item = Document<u32>> + use<>> {
    let tagged = |(len, tag)| Document::new(vec![1u32; len]).with_tag(tag);
    let documents = InMemory::from_iter(lengths.iter().copied().zip(0..)).map(tagged);
    PackedDataset::new(documents, lengths.to_vec(), len, 0).unwrap()
}

#[test]
fn every_world_size_sees_each_document_once_an_epoch() {
    let mut rng = Rng::new(1);
    for count in [1, 5, 333] {
        let lengths = Vec::from_iter((0..count).map(|_| rng.range(1..90)));
        let rows = packed(&lengths, 64).when_too_long(TooLong::Truncate);
        let rows = rows.global_batch(8);
        let steps = |rank: Rank| {
            let plan = rows.clone().shuffle().epochs(2).shard(rank);
            let tags = plan.pipeline().map(|row| row.tags().to_vec());
            let steps = tags.batch(8 / rank.world_size());
            assert_eq!(steps.remaining(), Some(2 * rows.steps_per_epoch()));
            all(steps)
        };
        let alone = steps(Rank::default());
        for world_size in [2, 8] {
            assert_eq!(global_steps(ranks(world_size).map(steps).collect()), alone);
        }
        for epoch in alone.chunks(rows.steps_per_epoch() as usize) {
            let mut tags = epoch.concat().concat();
            tags.sort();
            assert_eq!(tags, Vec::from_iter(0..count));
        }
        let too_long = lengths.iter().filter(|&&len| len > 64).count();
        assert_eq!(rows.too_long(), too_long as u64);
    }
}

#[test]
fn without_a_global_batch_eight_ranks_still_get_every_document() {
    let mut rng = Rng::new(0);
    let lengths = Vec::from_iter((0..1000).map(|_| rng.range(1..64)));
    let rows = packed(&lengths, 256);
    assert_ne!(rows.len() % (8 * 4), 0);
    let steps = |rank: Rank| {
        let share = rows.clone().shuffle().shard(rank).pipeline();
        all(share.map(|row| row.tags().to_vec()).batch(4))
    };
    let by_rank = Vec::from_iter(ranks(8).map(steps));
    assert!(by_rank.iter().all(|steps| steps.len() == by_rank[0].len()));
    let mut tags = by_rank.concat().concat().concat();
    tags.sort();
    assert_eq!(tags, Vec::from_iter(0..1000));
}

#[test]
fn padding_stays_under_two_per_cent() {
    type Length = fn(&mut Rng) -> usize;
    let long_tailed: Length = |rng| (4.0 + (0..4).map(|_| rng.f64()).sum::<f64>()).exp() as usize;
    let kinds: [(&str, Length); 4] = [
        ("short", |rng| rng.range(5..200)),
        ("any", |rng| rng.range(1..1024)),
        ("a third of a row", |rng| rng.range(280..400)),
        ("long-tailed", long_tailed),
    ];
    for (name, length) in kinds {
        let mut rng = Rng::new(0);
        let lengths = Vec::from_iter((0..20_000).map(|_| length(&mut rng)));
        let rows = packed(&lengths, 1024).global_batch(16);
        let used = lengths.iter().sum::<usize>() as f64;
        let padding = 1.0 - used / (1024 * rows.len()) as f64;
        assert!((rows.padding() - padding).abs() < 1e-9);
        assert!(padding < 0.02, "{name}: {padding}");
    }
}

/// The search for sums alone leaves 7.7%, as it spends the short documents on the longest.
#[test]
fn the_longest_documents_share_rows_where_that_saves_some() {
    let mut rng = Rng::new(0);
    let lengths = Vec::from_iter((0..3000).map(|_| rng.range(219..498)));
    let rows = packed(&lengths, 1024);
    assert!(rows.padding() < 0.03);
    // Checkpoints count rows, so another plan needs another version in the identity.
    let last = rows.load(rows.len() - 1).unwrap();
    assert_eq!(
        (rows.len(), last.tags()),
        (1068, &[940, 2986, 303, 1637][..])
    );
}

#[test]
fn a_wrong_length_names_its_document() {
    let documents = || InMemory::new(vec![vec![1u32; 3], vec![2; 4]]);
    let refusal = PackedDataset::new(documents(), [3], 8, 0).unwrap_err();
    assert_mentions(&refusal, &["2 documents have 1 lengths"]);
    let rows = PackedDataset::new(documents(), [3, 5], 8, 0).unwrap();
    let error = error_of(rows.pipeline());
    assert_mentions(&error, &["document 1", "4 tokens", "given as 5"]);
}

#[test]
fn a_checkpoint_of_other_lengths_is_refused() {
    let saved = packed(&[3, 4, 5], 8).pipeline().checkpoint();
    let refusal = packed(&[3, 5, 4], 8).pipeline().restore(&saved);
    assert_mentions(&refusal.unwrap_err(), &["lengths"]);
}
