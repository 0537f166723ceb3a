//! Runs whose checkpoints name an earlier rule of `shard`, `repeat_samples` or `lane`.

use feedrail::ResumablePipeline;
use feedrail::prelude::*;

use crate::common::resume::through_json;
use crate::common::*;
use crate::released::saved;

type Batches = ResumablePipeline<Vec<u64>>;

fn share(rank: Rank) -> Batches {
    let samples = numbers(50).shuffle().epochs(3).shard(rank).pipeline();
    samples.batch(6 / rank.world_size()).boxed_resumable()
}

pub fn copies() -> Batches {
    let plan = numbers(50).shuffle().repeat_samples(3).epochs(3);
    plan.pipeline().batch(6).boxed_resumable()
}

/// Lanes of a shuffled data set beside lanes of one in order. Neither length divides among them.
pub fn uneven_lanes() -> Batches {
    let lanes = feedrail::lanes(4, Rank::default(), |lane| {
        let shuffled = numbers(10).lane(lane).shuffle().pipeline();
        let in_order = InMemory::from_iter(100..107).lane(lane).pipeline();
        feedrail::ok(feedrail::chain([
            shuffled.boxed_resumable(),
            in_order.boxed_resumable(),
        ]))
    });
    lanes.unwrap().batch(4).boxed_resumable()
}

fn restored(mut pipeline: Batches, checkpoint: &Checkpoint) -> Batches {
    pipeline.restore(checkpoint).unwrap();
    pipeline
}

#[test]
fn a_run_that_dropped_goes_on_so_on_any_ranks_and_is_warned() {
    let kept = all(restored(share(Rank::default()), &saved("shard")));
    assert_eq!(kept.concat().len(), 6 + 2 * 48);
    assert!(warned(&["`shard`", "global batch of 6", "upgrade_order"]));
    let plan = numbers(50).shuffle().epochs(3).shard(Rank::default());
    let asked = plan.pipeline().batch(6).drop_last().boxed_resumable();
    assert_eq!(all(restored(asked, &saved("shard"))), kept);

    let adjacent = all(restored(copies(), &saved("adjacent-copies")));
    assert!(adjacent.iter().all(|batch| batch[0] == batch[1]));
    assert!(warned(&["`repeat_samples`", "upgrade_order"]));
}

#[test]
fn an_upgrade_takes_effect_at_the_next_epoch_and_is_remembered() {
    let second = || share(Rank::new(1, 3).unwrap());
    for (name, build, steps_left) in [
        ("shard", second as fn() -> Batches, 1),
        ("adjacent-copies", copies, 2),
    ] {
        let earlier = take(&mut restored(build(), &saved(name)), steps_left);
        let today = all(build());
        let expected = [&earlier, &today[9..]].concat();
        let mut upgraded = restored(build(), &saved(name).upgrade_order());
        for (step, batch) in expected.iter().enumerate() {
            let again = restored(build(), &through_json(&upgraded.checkpoint()));
            assert_eq!(again.remaining(), Some((expected.len() - step) as u64));
            assert_eq!(all(again), expected[step..], "{name}");
            assert_eq!(take(&mut upgraded, 1)[0], *batch);
        }
        upgraded.reset(0).unwrap();
        assert_eq!(all(upgraded), today);
    }
}

#[test]
fn fixed_lanes_stay_so_until_they_are_upgraded() {
    let is_fixed = |step: &Vec<u64>| step.iter().zip(0..).all(|(n, lane)| n % 4 == lane);
    let kept = take(&mut restored(uneven_lanes(), &saved("fixed-lanes")), 60);
    assert!(kept.iter().all(is_fixed));
    assert!(warned(&["`Dataset::lane`", "upgrade_order"]));

    let upgraded = || restored(uneven_lanes(), &saved("fixed-lanes").upgrade_order());
    let (whole, mut stepping) = (take(&mut upgraded(), 60), upgraded());
    assert_eq!(whole[0], kept[0]);
    assert!(whole.iter().filter(|step| is_fixed(step)).count() < 15);
    for step in 0..30 {
        let mut again = restored(uneven_lanes(), &through_json(&stepping.checkpoint()));
        assert_eq!(take(&mut again, 30), whole[step..][..30], "step {step}");
        take(&mut stepping, 1);
    }
}
