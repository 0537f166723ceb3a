//! What a mix does when a source runs out.

use std::collections::BTreeSet;

use feedrail::prelude::*;
use feedrail::{Lane, mix};

use crate::common::resume::{assert_resumes_everywhere, through_json};
use crate::common::*;

#[test]
fn in_lanes_a_source_that_runs_out_starts_again_alone() {
    let build = |repeats: bool| {
        let (small, large) = (InMemory::from_iter(4000..4040), numbers(4000));
        let lanes = feedrail::lanes(4, Rank::default(), |lane: Lane| {
            let share = |all: &InMemory<u64>| {
                let plan = all.clone().lane(lane).shuffle();
                if repeats { plan.repeat() } else { plan }.pipeline()
            };
            feedrail::ok(mix([(share(&small), 1.0), (share(&large), 1.0)]))
        });
        lanes.unwrap()
    };
    let items = take(&mut build(false), 8100);
    assert_eq!(BTreeSet::from_iter(&items).len(), 4040);
    assert_eq!(items, take(&mut build(true), 8100));
}

#[test]
fn a_source_that_ends_for_good_starts_again_too_and_resumes_everywhere() {
    let build = || {
        let lanes = feedrail::lanes(1, Rank::default(), |_| {
            let even = numbers(40).shuffle().pipeline().filter(|n| n % 2 == 0);
            let few = even.take(4).steps_per_epoch(2).boxed_resumable();
            let many = InMemory::from_iter(100..130).pipeline().boxed_resumable();
            let inner = mix([(few, 1.0), (many, 1.0)]).boxed_resumable();
            feedrail::ok(mix([(inner, 1.0)]))
        });
        lanes.unwrap()
    };
    let whole = take(&mut build(), 90);
    let (few, many): (Vec<u64>, Vec<u64>) = whole.iter().partition(|&&n| n < 100);
    assert_eq!(many[..40], [list(100..130), list(100..110)].concat());
    assert_ne!(few[..4], few[4..8]);
    for step in 0..40 {
        let (mut first, mut second) = (build(), build());
        take(&mut first, step);
        second.restore(&through_json(&first.checkpoint())).unwrap();
        assert_eq!(take(&mut second, 50), whole[step as usize..][..50]);
    }
}

#[test]
fn outside_lanes_a_source_that_runs_out_needs_a_rule() {
    let build = |epochs: u64| {
        let large = InMemory::from_iter(20..220).epochs(epochs).pipeline();
        mix([
            ("small", numbers(20).pipeline(), 1.0),
            ("large", large, 1.0),
        ])
    };
    for epochs in [1, u64::MAX] {
        let parts = ["run out", "drain_all", "until_one_ends", "repeat"];
        assert_mentions(&build(epochs).start().unwrap_err(), &parts);
    }
    let mut drained = all(build(1).drain_all());
    drained.sort();
    assert_eq!(drained, list(0..220));
    let first = assert_resumes_everywhere(|| build(1).until_one_ends());
    assert_eq!(first.iter().filter(|&&n| n < 20).count(), 20);
    assert!(first.len() < 50);
}

#[test]
fn no_rule_is_needed_where_nothing_is_left_unread() {
    let source = |epochs| numbers(5).epochs(epochs).pipeline().boxed_resumable();
    assert_eq!(all(mix([(source(1), 1.0), (source(1), 0.0)])), list(0..5));
    let endless = || mix([(source(u64::MAX), 1.0), (source(u64::MAX), 2.0)]).boxed_resumable();
    let mut nested = mix([(endless(), 1.0), (endless(), 1.0)]);
    assert_eq!(take(&mut nested, 99).len(), 99);
}

#[test]
fn sources_without_names_can_change_at_a_restore() {
    let source = |first: u64| {
        InMemory::from_iter(first..first + 99)
            .in_order()
            .repeat()
            .pipeline()
    };
    let mut before = mix([(source(0), 1.0)]);
    take(&mut before, 10);
    let mut after = mix([(source(0), 1.0), (source(100), 1.0)]);
    assert_mentions(
        &after.restore(&before.checkpoint()).unwrap_err(),
        &["allow_mix_change"],
    );
    after
        .restore(&before.checkpoint().allow_mix_change())
        .unwrap();
    let (old, new): (Vec<u64>, Vec<u64>) = take(&mut after, 40).iter().partition(|&&n| n < 100);
    assert_eq!((&old[..15], &new[..15]), (&*list(10..25), &*list(100..115)));
}

#[test]
fn sources_that_share_threads_give_what_they_would_alone() {
    let build = || {
        let source = |n: u64| {
            let items = InMemory::from_iter(10 * n..10 * n + 2).pipeline();
            (items.try_par_map(failing(|n| n == 50)), 1.0)
        };
        mix((0..17).map(source)).drain_all().skip_errors(1)
    };
    let items = assert_resumes_everywhere(build);
    assert_eq!((items.len(), &items), (33, &all(build().without_threads())));
}
