//! Lanes, and merging their checkpoints.

use feedrail::prelude::*;
use feedrail::{Packed, ResumablePipeline, lanes, mix, ok};

use crate::common::effort::rounds;
use crate::common::resume::{assert_resumes_everywhere, through_json};
use crate::common::*;
use crate::{global_steps, ranks};

/// Mixing, a filter, a bad sample, a shuffle buffer and packing, in eight lanes.
fn job(rank: Rank) -> ResumablePipeline<Vec<Packed<u64>>> {
    let rows = lanes(8, rank, |lane| {
        let source = |first: u64, len| InMemory::from_iter(first..first + len).lane(lane).shuffle();
        let sources = [
            (source(0, 100).repeat().pipeline(), 2.0),
            (source(1000, 333).epochs(1).pipeline(), 1.0),
        ];
        let kept = mix(sources)
            .filter(|n| n % 7 > 0)
            .try_par_map(failing(|n| n == 1002))
            .skip_errors(99);
        let documents = kept
            .shuffle(9)
            .with_rng()
            .map(|(n, mut rng)| vec![n; rng.range(0..30)]);
        ok(match lane.index() % 2 {
            0 => documents.pack(16, 0).boxed_resumable(),
            _ => documents.pack_whole(16, 0).group_size(5).boxed_resumable(),
        })
    });
    // 24 rows a step, so that each step gives the lanes unequal shares of 16.
    rows.unwrap()
        .seed(3)
        .batch(24 / rank.world_size())
        .prefetch(2)
        .steps_per_epoch(30)
        .epochs(3)
        .boxed_resumable()
}

fn checkpoints(world_size: usize, step: u64) -> Vec<Checkpoint> {
    let run = |mut rank| {
        take(&mut rank, step);
        through_json(&rank.checkpoint())
    };
    ranks(world_size).map(job).map(run).collect()
}

#[test]
fn four_ranks_restore_on_two_eight_and_one() {
    let unbroken = global_steps(ranks(4).map(job).map(all).collect());
    assert_eq!(unbroken.len(), 90);
    let merged = through_json(&Checkpoint::merge(checkpoints(4, 50).into_iter().rev()).unwrap());
    for world_size in [2, 8, 1] {
        let rest = ranks(world_size)
            .map(job)
            .map(|mut rank| rank.restore(&merged).map(|()| all(rank)).unwrap());
        assert!(
            global_steps(rest.collect()) == unbroken[50..],
            "{world_size}"
        );
    }
}

#[test]
fn a_rank_resumes_everywhere() {
    assert_eq!(
        assert_resumes_everywhere(|| job(Rank::new(1, 4).unwrap()).take(40)).len(),
        40
    );
}

#[test]
fn a_step_may_end_partway_through_a_round_of_the_lanes() {
    let open = |rank: Rank| {
        let samples = lanes(12, rank, |lane| {
            ok(numbers(50).lane(lane).shuffle().pipeline())
        })
        .unwrap();
        samples.batch(4 / rank.world_size()).take(40)
    };
    let unbroken = all(open(Rank::default()));
    for step in 0..5 {
        let saved = ranks(2)
            .map(open)
            .map(|mut rank| (take(&mut rank, step), rank.checkpoint()).1);
        let merged = Checkpoint::merge(saved).unwrap();
        let rest = ranks(4)
            .map(open)
            .map(|mut rank| rank.restore(&merged).map(|()| all(rank)).unwrap());
        assert_eq!(global_steps(rest.collect()), unbroken[step as usize..]);
    }
}

#[test]
fn an_exhausted_lane_starts_its_own_next_pass() {
    let open = |len, most| {
        lanes(2, Rank::default(), move |lane| {
            ok(numbers(len).lane(lane).pipeline().take(most))
        })
        .unwrap()
    };
    assert_eq!(take(&mut open(3, 4), 8), [0, 1, 2, 0, 1, 2, 0, 1]);
    assert_eq!(
        assert_resumes_everywhere(|| open(9, 2).take(8)),
        [0, 1, 2, 3, 1, 0, 3, 2]
    );
    assert_mentions(&error_of(open(1, 9)), &["lane 1", "fewer lanes"]);
}

#[test]
fn lanes_that_wait_are_woken_and_errors_name_their_lane() {
    let open = || {
        lanes(4, Rank::default(), |_| {
            ok(Counting(3).pipeline().try_map(failing(|n| n == 101)))
        })
        .unwrap()
    };
    let (items, error) = until_error(&mut open());
    assert_eq!(items, [[0; 4], [1; 4], [2; 4], [100; 4]].concat());
    assert_mentions(&error, &["lane 0", "101 is bad"]);
}

#[test]
fn what_cannot_be_merged_or_restored_is_named() {
    let (saved, later) = (checkpoints(4, 2), checkpoints(4, 3));
    let merge = |parts: &[&Checkpoint]| {
        Checkpoint::merge(parts.iter().map(|&part| part.clone())).unwrap_err()
    };
    assert_mentions(
        &merge(&[&saved[0], &saved[1], &saved[3]]),
        &["lane 2 of 8 is missing"],
    );
    assert_mentions(
        &merge(&[&saved[0], &saved[1], &saved[1]]),
        &["lane 1 is in two"],
    );
    assert_mentions(
        &merge(&[&saved[0], &later[1]]),
        &["different steps, 2 and 3"],
    );
    assert_mentions(
        &merge(&[&saved[0], &numbers(1).pipeline().checkpoint()]),
        &["different pipelines"],
    );
    assert_mentions(&merge(&[]), &["no checkpoint"]);
    for rank in [Rank::new(1, 4), Rank::new(0, 8), Rank::new(0, 1)] {
        assert_mentions(
            &job(rank.unwrap()).restore(&saved[0]).unwrap_err(),
            &["Checkpoint::merge"],
        );
    }

    let plain = |count, rank, odd_len| {
        lanes(count, rank, |lane| {
            ok(numbers(if lane.index() == 1 { odd_len } else { 5 }).pipeline())
        })
    };
    assert_mentions(
        &plain(8, Rank::new(0, 3).unwrap(), 5).unwrap_err(),
        &["8 lanes", "3 ranks"],
    );
    assert_mentions(&plain(0, Rank::default(), 5).unwrap_err(), &["0 lanes"]);
    let saved = plain(2, Rank::default(), 5).unwrap().checkpoint();
    assert_mentions(
        &plain(2, Rank::default(), 6)
            .unwrap()
            .restore(&saved)
            .unwrap_err(),
        &["lane 1 have changed"],
    );
    assert_mentions(
        &error_of(
            plain(2, Rank::new(0, 2).unwrap(), 5)
                .unwrap()
                .filter(|_| true),
        ),
        &["unequal steps"],
    );
}

#[test]
fn a_rank_builds_and_reads_only_its_own_lanes_at_any_world_size() {
    for rank in ranks(1024) {
        let mut built = Vec::new();
        let opened = lanes(1024, rank, |lane| {
            built.push(lane.index());
            ok(feedrail::from_fn(1 << 40, ok).lane(lane).pipeline())
        });
        assert_eq!(
            take(&mut opened.unwrap(), 2),
            [rank.index(), rank.index() + 1024]
        );
        assert!(built.len() <= 2);
    }
}

#[test]
fn a_restore_reads_no_more_at_a_late_step_than_at_an_early_one() {
    let loads = Counter::default();
    let open = || {
        let lane = |lane| {
            ok(numbers(999)
                .lane(lane)
                .shuffle()
                .pipeline()
                .map(loads.tap())
                .shuffle(50))
        };
        lanes(4, Rank::default(), lane).unwrap()
    };
    let mut first = open();
    take(&mut first, 100_000);
    let saved = first.checkpoint();
    first.blocking_close();
    let (mut second, before) = (open(), loads.get());
    second.restore(&saved).unwrap();
    take(&mut second, 4);
    second.blocking_close();
    assert!(loads.get() - before < 2000);
}

#[test]
fn pauses_limits_and_restores_never_change_what_lanes_give() {
    let expected = all(job(Rank::default()));
    for seed in 0..rounds(30) {
        let (mut rng, mut seen) = (feedrail::Rng::new(seed), Vec::new());
        let mut pipeline = job(Rank::default());
        let control = pipeline.controller();
        while !control.status().is_over() {
            match rng.range(0..8) {
                0 => {
                    control.pause();
                    control.blocking_quiet();
                    control.resume();
                }
                1 => control.limit(rng.range(0..4)),
                2 => control.resume(),
                3 => pipeline
                    .restore(&through_json(&pipeline.checkpoint()))
                    .unwrap(),
                4 => std::thread::scope(|threads| {
                    threads.spawn(|| {
                        control.pause();
                        control.resume();
                    });
                    seen.extend(take(&mut pipeline, 1));
                }),
                _ => seen.extend(take(&mut pipeline, 2)),
            }
        }
        assert!(seen == expected, "seed {seed}");
        pipeline.blocking_close();
    }
}
