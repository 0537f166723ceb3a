//! `take` as a budget of steps, which a restore may change.

use feedrail::prelude::*;
use feedrail::{ErrorKind, ResumablePipeline};

use crate::common::resume::through_json;
use crate::common::*;

type Steps = ResumablePipeline<Vec<u64>>;

/// An item or an epoch's end, and then the epoch, the steps that are left and the checkpoint.
type Seen = (Option<Vec<u64>>, u64, Option<u64>, Checkpoint);

/// All that a trainer sees, up to the end.
fn rest(run: &mut Steps) -> Vec<Seen> {
    let mut seen = Vec::new();
    while !run.status().is_over() {
        let item = run.epoch().blocking_next().map(Result::unwrap);
        let epoch = run.controller().epoch();
        seen.push((item, epoch, run.remaining(), run.checkpoint()));
    }
    assert_eq!(run.status(), Status::Finished);
    seen
}

/// Every checkpoint of a run with a small budget must go on as the run with a large one does.
#[track_caller]
fn assert_can_be_raised(build: &dyn Fn(u64) -> Steps) {
    let unbroken = rest(&mut build(11));
    for budget in [0, 1, 3, 4, 6, 10] {
        let mut short = build(budget);
        let first = (None, 0, None, short.checkpoint());
        let seen = [vec![first], rest(&mut short)].concat();
        for (at, (.., checkpoint)) in seen.iter().enumerate() {
            let mut raised = build(11);
            raised.restore(&through_json(checkpoint)).unwrap();
            let left = raised.remaining();
            assert!(left.is_none_or(|left| checkpoint.step() + left == steps_of(&unbroken)));
            // The end of the small budget is no event of the long run, unless its data ends there.
            let has_ended = at + 1 == seen.len() && seen[1..] != unbroken[..];
            let is_over =
                raised.remaining() == Some(0) && checkpoint.epoch() == last_epoch(&unbroken);
            let after = rest(&mut raised);
            if is_over {
                assert!(matches!(after[..], [(None, ..)]), "{budget} at {at}");
            } else {
                let from = at - usize::from(has_ended);
                assert_eq!(after, unbroken[from..], "{budget} at {at}");
            }
        }
    }
}

fn steps_of(seen: &[Seen]) -> u64 {
    seen.last().unwrap().3.step()
}

fn last_epoch(seen: &[Seen]) -> u64 {
    seen.last().unwrap().1
}

/// Three steps an epoch, of which the last is short if `len` is 10.
fn batches(len: u64, epochs: u64) -> Steps {
    let samples = numbers(len).shuffle().epochs(epochs).pipeline().with_rng();
    let samples = samples.par_map(|(n, mut rng)| n * 100 + rng.range(0..100));
    samples.batch(4).boxed_resumable()
}

fn in_lanes(rank: Rank, steps: u64) -> Steps {
    let lanes = feedrail::lanes(4, rank, |lane| {
        let share = numbers(20).lane(lane).shuffle().pipeline();
        feedrail::ok(share.filter(|n| n % 3 > 0))
    });
    let batches = lanes.unwrap().batch(4 / rank.world_size());
    batches.take(steps).prefetch(2).boxed_resumable()
}

fn sharded(rank: Rank, steps: u64) -> Steps {
    let share = numbers(24).shuffle().repeat().shard(rank).pipeline();
    let batches = share.batch(8 / rank.world_size()).boxed_resumable();
    batches.take(steps).boxed_resumable()
}

#[test]
fn a_raised_budget_goes_on_as_an_unbroken_run() {
    for (len, epochs) in [(10, 9), (12, 9), (12, 2)] {
        assert_can_be_raised(&|steps| batches(len, epochs).take(steps).boxed_resumable());
    }
    assert_can_be_raised(&|steps| in_lanes(Rank::new(1, 2).unwrap(), steps));
    assert_can_be_raised(&|steps| {
        let epochs = batches(10, 9).steps_per_epoch(2).boxed_resumable();
        epochs.take(steps).boxed_resumable()
    });
}

#[test]
fn stages_that_work_item_by_item_may_follow() {
    let after: [fn(Steps) -> Steps; 5] = [
        |run| {
            let on_device = run.collate().prefetch(3).to_device(&Device::host());
            (on_device.map(|batch| batch.into_host().unwrap().into_vec())).boxed_resumable()
        },
        |run| {
            let drawn = run.with_rng().with_index();
            let drawn = drawn.map(|((batch, mut rng), at)| vec![batch[0], rng.range(0..999), at]);
            drawn.boxed_resumable()
        },
        |run| run.filter(|batch| batch[0] % 3 > 0).boxed_resumable(),
        |run| run.flat_map(|all| [all.clone(), all]).boxed_resumable(),
        |run| {
            let add = |sum: &mut u64, batch: Vec<u64>| {
                *sum += batch[0];
                vec![*sum]
            };
            let sums = run.map_with_state(0, add);
            let changes =
                |last: &mut u64, sum: &Vec<u64>| std::mem::replace(last, sum[0]) != sum[0];
            sums.filter_with_state(0, changes).boxed_resumable()
        },
    ];
    for after in after {
        assert_can_be_raised(&|steps| after(batches(10, 9).take(steps).boxed_resumable()));
    }
}

#[test]
fn it_is_raised_together_with_the_world_size() {
    for build in [in_lanes, sharded] {
        let job =
            |ranks, steps| (0..ranks).map(move |at| build(Rank::new(at, ranks).unwrap(), steps));
        let ended = job(2, 6).map(|mut rank| {
            assert_eq!(drain(&mut rank).len(), 6);
            rank.checkpoint()
        });
        let saved = Checkpoint::merge(ended).unwrap();
        for (mut raised, mut unbroken) in job(4, 10).zip(job(4, 10)) {
            raised.restore(&saved).unwrap();
            take(&mut unbroken, 6);
            assert_eq!(raised.remaining(), Some(4));
            assert_eq!(rest(&mut raised), rest(&mut unbroken));
        }
    }
}

#[test]
fn it_may_be_lowered_to_what_was_taken() {
    let build = |steps| batches(10, 9).take(steps).boxed_resumable();
    let mut long = build(20);
    take(&mut long, 4);
    for steps in [4, 7] {
        let (mut lowered, mut unbroken) = (build(steps), build(steps));
        lowered.restore(&long.checkpoint()).unwrap();
        take(&mut unbroken, 4);
        assert_eq!(rest(&mut lowered), rest(&mut unbroken));
    }
    let error = build(3).restore(&long.checkpoint()).unwrap_err();
    assert_mentions(&error, &["was 20 and is now 3", "taken 4"]);

    let doubled = |steps| build(steps).flat_map(|all| [all.clone(), all]);
    let mut long = doubled(20);
    take(&mut long, 7);
    assert!(doubled(3).restore(&long.checkpoint()).is_err());
    let mut lowered = doubled(4);
    lowered.restore(&long.checkpoint()).unwrap();
    assert_eq!(all(lowered), take(&mut long, 1));
}

#[test]
fn a_change_that_would_alter_the_order_is_refused() {
    fn taken(count: u64) -> Steps {
        batches(10, 1).take(count).boxed_resumable()
    }
    type Build = fn(u64) -> Steps;
    let cases: [(_, Build); 7] = [
        ("`batch`", |n| {
            taken(n)
                .batch(2)
                .map(|pair| pair.concat())
                .boxed_resumable()
        }),
        ("`shuffle`", |n| taken(n).shuffle(4).boxed_resumable()),
        ("`pack`", |n| {
            let ids = taken(n).map(|batch| vec![batch[0] as u32; 3]);
            ids.pack(4, 0).map(|_| Vec::new()).boxed_resumable()
        }),
        ("`steps_per_epoch`", |n| {
            taken(n).steps_per_epoch(4).boxed_resumable()
        }),
        ("`mix`", |n| {
            let mixed = feedrail::mix([(taken(1), 1.0), (taken(n), 1.0)]);
            mixed.drain_all().boxed_resumable()
        }),
        ("`lanes`", |n| {
            let lanes = feedrail::lanes(1, Rank::default(), |_| feedrail::ok(taken(n)));
            lanes.unwrap().boxed_resumable()
        }),
        ("take", |n| taken(n).take(9).boxed_resumable()),
    ];
    for (stage, build) in cases {
        let (mut short, mut long) = (build(2), build(3));
        take(&mut short, 1);
        let before = long.checkpoint();
        let error = long.restore(&short.checkpoint()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Checkpoint);
        assert_mentions(&error, &["the count was 2 and is now 3", stage]);
        assert_eq!(long.checkpoint(), before);
    }
    let error = taken(3).seed(1).restore(&taken(2).checkpoint());
    assert_mentions(&error.unwrap_err(), &["seed was 0"]);
}

#[test]
fn it_gives_a_length_to_endless_data_whose_epochs_have_none() {
    let odd = |plan: feedrail::Plan<_>| plan.pipeline().filter(|n| n % 2 == 1).batch(2);
    let endless = || odd(numbers(9).shuffle().repeat()).boxed_resumable();
    let mut run = endless().take(7).par_map(|batch| batch).prefetch(2);
    for left in (0..=7).rev() {
        assert_eq!(run.remaining(), Some(left));
        assert_eq!(run.blocking_next().is_some(), left > 0);
    }
    assert_eq!(endless().take(3).take(7).remaining(), Some(3));
    assert_eq!(endless().take(3).batch(2).take(7).remaining(), None);
    assert_eq!(odd(numbers(9).epochs(2)).take(7).remaining(), None);
}

#[test]
fn a_stored_run_that_had_ended_goes_on() {
    let build = |steps| {
        numbers(12)
            .shuffle()
            .epochs(9)
            .pipeline()
            .batch(4)
            .take(steps)
    };
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let path = root.join("tests/resume/fixtures/version-1-ended-take.json");
    let mut raised = build(8);
    raised.restore(&Checkpoint::load(path).unwrap()).unwrap();
    assert_eq!(
        (raised.controller().epoch(), raised.remaining()),
        (1, Some(2))
    );
    assert_eq!(all(raised), all(build(8))[6..]);
}
