//! A restore that reads other items again than the saved run did must not go on in silence.

use feedrail::ErrorKind;
use feedrail::prelude::*;

use crate::common::*;

/// Sample 3 fails in the flaky run, and loads in the other.
fn samples(is_flaky: bool) -> Pipeline<impl Resume<Item = u64>> {
    numbers(1000)
        .pipeline()
        .try_map(failing(move |n| is_flaky && n == 3))
}

/// Saves after `steps`, and restores where the sample does the opposite, in both directions.
#[track_caller]
fn assert_noticed<S: Resume>(steps: u64, build: impl Fn(bool) -> Pipeline<S>) {
    for was_flaky in [true, false] {
        let mut first = build(was_flaky);
        take(&mut first, steps);
        let saved = serde_json::to_string(&first.checkpoint()).unwrap();
        let saved: Checkpoint = serde_json::from_str(&saved).unwrap();
        let restored = |is_flaky, saved: &Checkpoint| {
            let mut second = build(is_flaky);
            second.restore(saved).unwrap();
            second.blocking_next().unwrap().map(drop)
        };
        restored(was_flaky, &saved).unwrap();
        let error = restored(!was_flaky, &saved).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Checkpoint);
        assert_mentions(&error, &["allow_sample_change"]);
        restored(!was_flaky, &saved.allow_sample_change()).unwrap();
    }
}

#[test]
fn a_sample_that_fails_in_only_one_run_is_noticed_by_each_stage_that_replays() {
    let documents = |is_flaky| samples(is_flaky).skip_errors(9).map(|n| vec![n as u32; 3]);
    assert_noticed(50, |is_flaky| samples(is_flaky).skip_errors(9).shuffle(100));
    assert_noticed(50, |is_flaky| samples(is_flaky).shuffle(100).skip_errors(9));
    assert_noticed(1, |is_flaky| {
        samples(is_flaky).skip_errors(9).batch(2).shuffle(2)
    });
    assert_noticed(10, |is_flaky| {
        samples(is_flaky).skip_errors(9).flat_map(|n| [n; 3])
    });
    assert_noticed(1, |is_flaky| documents(is_flaky).pack(16, 0));
    assert_noticed(2, |is_flaky| documents(is_flaky).pack_whole(16, 0));
    assert_noticed(2, |is_flaky| {
        documents(is_flaky).batch_by_tokens(16, Vec::len)
    });
    assert_noticed(4, |is_flaky| {
        let lane = |_| feedrail::ok(samples(is_flaky).skip_errors(9).shuffle(100));
        feedrail::lanes(2, Rank::default(), lane)
            .unwrap()
            .allow_overlap()
    });
}

#[test]
fn a_sample_before_the_group_does_not_matter() {
    let build = |is_flaky| samples(is_flaky).skip_errors(9).shuffle(100);
    let (mut first, mut second) = (build(true), build(false));
    take(&mut first, 150);
    second.restore(&first.checkpoint()).unwrap();
    assert_eq!(all(second), all(first));
}

#[test]
fn merged_checkpoints_keep_each_ranks_check() {
    let build = |index, is_flaky: bool| {
        let lane = |lane: feedrail::Lane| {
            feedrail::ok(samples(is_flaky && lane.index() == 1).skip_errors(9))
        };
        feedrail::lanes(2, Rank::new(index, 2).unwrap(), lane)
            .unwrap()
            .allow_overlap()
            .shuffle(10)
    };
    let mut ranks = [0, 1].map(|index| build(index, true));
    ranks.iter_mut().for_each(|rank| drop(take(rank, 5)));
    let saved = Checkpoint::merge(ranks.iter().map(Pipeline::checkpoint)).unwrap();
    for (index, is_flaky, goes_on) in [
        (0, true, true),
        (1, true, true),
        (0, false, true),
        (1, false, false),
    ] {
        let mut rank = build(index, is_flaky);
        rank.restore(&saved).unwrap();
        assert_eq!(rank.blocking_next().unwrap().is_ok(), goes_on);
    }
}
