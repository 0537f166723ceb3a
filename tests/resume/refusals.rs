//! Checkpoints from another pipeline.

use std::collections::HashMap;

use feedrail::prelude::*;
use feedrail::{ErrorKind, Rng, SourceStream};
use futures::{StreamExt, stream};

use crate::common::*;

fn saved() -> Checkpoint {
    let mut pipeline = numbers(20).shuffle().pipeline().batch(4);
    take(&mut pipeline, 2);
    pipeline.checkpoint()
}

#[track_caller]
fn assert_refused<S: Resume>(mut pipeline: Pipeline<S>, checkpoint: &Checkpoint, parts: &[&str]) {
    let before = pipeline.checkpoint();
    let error = pipeline.restore(checkpoint).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
    assert_mentions(&error, parts);
    assert_eq!(pipeline.checkpoint(), before);
}

#[test]
fn each_difference_is_named() {
    let (saved, same) = (saved(), || numbers(20).shuffle().pipeline());
    assert_refused(
        same().seed(1).batch(4),
        &saved,
        &["seed was 0 and is now 1"],
    );
    assert_refused(
        same().batch(5),
        &saved,
        &["batch was 4 and is now 5", "allow_batch_change"],
    );
    assert_refused(same().batch(4).drop_last(), &saved, &["drop_last"]);
    assert_refused(
        same().batch(4).version("v2"),
        &saved,
        &["version was not set and is now v2"],
    );
    assert_refused(same().with_rng().batch(4), &saved, &["stages", "with_rng"]);
    assert_refused(same().filter(|_| true).batch(4), &saved, &["filter"]);
    assert_refused(
        numbers(20).pipeline().batch(4),
        &saved,
        &["shuffled", "sequential"],
    );
    assert_refused(
        numbers(21).shuffle().batches(4).seed(9),
        &saved,
        &["length was 20", "seed"],
    );
}

#[test]
fn other_data_of_the_same_length_is_refused() {
    let half = |seed| numbers(20).split(0.5, seed).unwrap();
    let saved = half(1).0.pipeline().checkpoint();
    assert_refused(half(1).1.pipeline(), &saved, &["identity"]);
    assert_refused(half(2).0.pipeline(), &saved, &["identity"]);
    let listed = |indices: [usize; 2]| numbers(9).subset(indices).unwrap().pipeline();
    assert_refused(listed([2, 1]), &listed([1, 2]).checkpoint(), &["identity"]);
}

#[test]
fn a_changed_batch_size_can_be_allowed() {
    let order = all(numbers(20).shuffle().pipeline());
    let mut resized = numbers(20).shuffle().pipeline().batch(5);
    resized.restore(&saved().allow_batch_change()).unwrap();
    assert_eq!(all(resized), order[8..].chunks(5).collect::<Vec<_>>());

    let reshuffled = |size| numbers(20).pipeline().batch(size).shuffle(3);
    let saved = reshuffled(4).checkpoint().allow_batch_change();
    assert_refused(reshuffled(5), &saved, &["counts its place in batches"]);
}

#[test]
fn data_that_shrank_under_a_replay_is_an_error() {
    let build = |len: u64| numbers(2).pipeline().flat_map(move |_| 0..len).shuffle(1);
    let mut long = build(5);
    take(&mut long, 4);
    let mut short = build(2);
    short.restore(&long.checkpoint()).unwrap();
    assert_mentions(&error_of(short), &["flat_map", "shorter"]);
}

#[test]
fn a_cursor_that_json_cannot_hold_fails_the_save() {
    struct Odd;

    impl Source for Odd {
        type Item = ();
        type Cursor = HashMap<(u8, u8), u8>;

        fn open(&self, _: u64, _: Rng, _: Option<Self::Cursor>) -> SourceStream<Self> {
            stream::iter([Ok(((), HashMap::from([((1, 2), 3)])))]).boxed()
        }
    }

    let mut pipeline = Odd.pipeline();
    take(&mut pipeline, 1);
    let folder = tempfile::tempdir().unwrap();
    let error = pipeline
        .checkpoint()
        .save(folder.path().join("run"))
        .unwrap_err();
    assert_mentions(&error, &["cursor", "key must be a string"]);
}

#[test]
fn the_tag_of_each_source_of_a_mix_counts() {
    let mixed =
        |tags: [&str; 2]| feedrail::mix(tags.map(|tag| (numbers(9).pipeline().version(tag), 1.0)));
    let saved = mixed(["v2", ""]).checkpoint();
    let error = mixed(["", "v2"]).restore(&saved).unwrap_err();
    assert_mentions(
        &error,
        &["the version of input 0 was v2 and is now not set"],
    );
}

#[cfg(feature = "formats")]
#[test]
fn the_options_and_the_share_of_shards_count() {
    let path = crate::files::fixture("data/table.csv");
    let table = || feedrail::formats::Csv::<(u32, String)>::open(&path).unwrap();
    let error = table()
        .delimiter(b';')
        .pipeline()
        .restore(&table().pipeline().checkpoint());
    assert_mentions(
        &error.unwrap_err(),
        &["the delimiter was not set and is now byte 59"],
    );

    let lanes = |is_shared: bool| {
        let build = |lane| {
            feedrail::ok(
                if is_shared {
                    table().lane(lane)
                } else {
                    table()
                }
                .pipeline(),
            )
        };
        feedrail::lanes(2, Rank::default(), build).unwrap()
    };
    let error = lanes(true).restore(&lanes(false).checkpoint()).unwrap_err();
    assert_mentions(&error, &["the lane was not set and is now 0"]);
}
