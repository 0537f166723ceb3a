//! What must carry over from one pass of a lane or a mix to the next, and to other ranks.

use feedrail::ErrorKind;
use feedrail::prelude::*;

use crate::common::*;

fn in_lane<S: Resume>(build: impl Fn() -> Pipeline<S>) -> Pipeline<impl Resume<Item = S::Item>> {
    feedrail::lanes(1, Rank::default(), |_| feedrail::ok(build())).unwrap()
}

fn skipping(max: u64) -> Pipeline<impl Resume<Item = u64>> {
    numbers(5)
        .pipeline()
        .try_map(failing(|n| n == 1))
        .skip_errors(max)
}

#[test]
fn bad_samples_are_counted_over_all_passes() {
    let (items, error) = until_error(&mut in_lane(|| skipping(3).take(2)));
    assert_eq!(
        (items, error.kind()),
        (vec![0, 2, 0, 2, 0, 2, 0], ErrorKind::TooManyErrors)
    );

    let mixed = |max| in_lane(move || feedrail::mix([(skipping(max), 1.0)]));
    assert_eq!(until_error(&mut mixed(3)).0.len(), 13);
    let mut first = mixed(99);
    take(&mut first, 10);
    let mut second = mixed(99);
    second.restore(&first.checkpoint()).unwrap();
    take(&mut second, 10);
    assert_eq!((second.bad_samples(), second.mixed()), (5, vec![20]));

    let mut cut = in_lane(|| feedrail::mix([(skipping(99), 1.0)]).take(2));
    take(&mut cut, 10);
    assert_eq!((cut.bad_samples(), cut.mixed()), (5, vec![10]));
}

#[test]
fn an_end_that_is_found_late_is_no_empty_pass() {
    let build = || {
        in_lane(|| {
            let even = numbers(40).shuffle().pipeline().filter(|n| n % 2 == 0);
            even.take(4).steps_per_epoch(2)
        })
    };
    let whole = take(&mut build(), 24);
    assert_eq!(whole.len(), 24);
    for step in 0..16 {
        let (mut first, mut second) = (build(), build());
        take(&mut first, step);
        second.restore(&first.checkpoint()).unwrap();
        assert_eq!(
            take(&mut second, 8),
            whole[step as usize..][..8],
            "step {step}"
        );
    }
    let empty = in_lane(|| {
        numbers(9)
            .pipeline()
            .filter(|_| false)
            .take(4)
            .steps_per_epoch(2)
    });
    assert_mentions(&error_of(empty), &["gave no item"]);
}

#[test]
fn any_world_size_that_divides_the_lanes_goes_on_at_any_step() {
    let job = |world_size: usize| {
        let open = |index| {
            let rank = Rank::new(index, world_size).unwrap();
            let lanes = feedrail::lanes(12, rank, |lane| {
                feedrail::ok(numbers(1200).lane(lane).pipeline())
            });
            lanes.unwrap().batch(1)
        };
        Vec::from_iter((0..world_size).map(open))
    };
    for (sizes, steps) in [[4, 12, 3], [1, 6, 4], [3, 2, 12]]
        .into_iter()
        .flat_map(|sizes| (1..6).map(move |steps| (sizes, steps)))
    {
        let (mut saved, mut place) = (None::<Checkpoint>, 0);
        for world_size in sizes {
            let mut ranks = job(world_size);
            if let Some(saved) = saved.map(Checkpoint::allow_batch_change) {
                ranks
                    .iter_mut()
                    .for_each(|rank| rank.restore(&saved).unwrap());
            }
            for _ in 0..steps {
                let mut step = Vec::from_iter(ranks.iter_mut().map(|rank| take(rank, 1)[0][0]));
                step.sort_unstable();
                assert_eq!(step, list(place..place + world_size as u64), "{sizes:?}");
                place += world_size as u64;
            }
            saved = Some(Checkpoint::merge(ranks.iter().map(Pipeline::checkpoint)).unwrap());
        }
    }
}

#[test]
fn a_controller_from_before_a_mix_or_lanes_steers_the_whole() {
    let mut early = Vec::new();
    let lanes = feedrail::lanes(2, Rank::new(1, 2).unwrap(), |_| {
        let source = numbers(10).in_order().repeat().pipeline();
        early.push(source.controller());
        source.controller().limit(3);
        feedrail::ok(feedrail::mix([(source, 1.0)]))
    });
    let mut lanes = lanes.unwrap().allow_overlap().prefetch(2);
    assert_eq!(drain(&mut lanes), [0, 1, 2]);
    early[0].blocking_quiet();
    assert_eq!(
        (early[0].status(), early[1].step()),
        (Status::LimitReached, 3)
    );
    early[1].resume();
    assert_eq!(drain(&mut lanes), [3, 4, 5]);
    early[0].stop();
    assert_eq!(lanes.status(), Status::Stopped);
}

#[test]
fn sizes_that_no_machine_could_hold_are_refused() {
    const HUGE: usize = 1_000_000_000_000;
    let documents = || InMemory::new(vec![vec![1u32]]).pipeline();
    assert_mentions(
        &error_of(documents().pack(HUGE, 0)),
        &["268435456 tokens at most"],
    );
    assert_mentions(
        &error_of(documents().pack_whole(HUGE, 0)),
        &["268435456 tokens at most"],
    );
    let lanes = feedrail::lanes(HUGE, Rank::default(), |_| feedrail::ok(documents()));
    assert_mentions(&lanes.unwrap_err(), &["too many"]);
}
