//! `mix` and `steps_per_epoch`.

use feedrail::prelude::*;
use feedrail::{ResumablePipeline, mix};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

fn endless(value: u64) -> ResumablePipeline<u64> {
    InMemory::new(vec![value; 7])
        .in_order()
        .repeat()
        .pipeline()
        .boxed_resumable()
}

#[test]
fn each_share_is_within_one_percent_of_its_weight() {
    let weights = [0.6, 0.25, 0.1, 0.05];
    let open = |seed| {
        mix((0..).map(endless).zip(weights))
            .seed(seed)
            .take(100_000)
    };
    let mut mixed = open(1);
    let items = drain(&mut mixed);
    for (source, weight) in weights.into_iter().enumerate() {
        let count = items.iter().filter(|&&item| item == source as u64).count() as u64;
        assert_eq!(mixed.mixed()[source], count);
        assert!(
            (count as f64 / (1e5 * weight) - 1.0).abs() < 0.01,
            "{source}: {count}"
        );
    }
    assert_ne!(take(&mut open(2), 50), items[..50]);
}

#[test]
fn a_mix_of_any_kinds_resumes_everywhere_and_ends_as_asked() {
    let open = || {
        let bad = numbers(6)
            .shuffle()
            .epochs(2)
            .pipeline()
            .try_par_map(failing(|n| n == 3))
            .skip_errors(9);
        let source = Counting(9).pipeline().map(|n| n + 10).shuffle(4);
        mix([
            (bad.boxed_resumable(), 1.0),
            (source.boxed_resumable(), 2.0),
        ])
    };
    let (first, mut drained) = (
        assert_resumes_everywhere(|| open().until_one_ends()),
        assert_resumes_everywhere(|| open().drain_all()),
    );
    assert!(drained.starts_with(&first) && first.len() < 19);
    drained.sort();
    assert_eq!(
        drained,
        [vec![0, 0, 1, 1, 2, 2, 4, 4, 5, 5], list(10..19)].concat()
    );

    let mut again = open().until_one_ends();
    again.reset(1).unwrap();
    assert_ne!(all(again), first);
}

#[test]
fn equal_sources_draw_different_numbers() {
    let source = || {
        (
            numbers(50)
                .pipeline()
                .with_rng()
                .map(|(_, mut rng)| rng.next_u64()),
            1.0,
        )
    };
    let draws: std::collections::HashSet<u64> = all(mix([source(), source()]).drain_all())
        .into_iter()
        .collect();
    assert_eq!(draws.len(), 100);
}

#[test]
fn a_pause_and_a_limit_reach_every_branch() {
    let reads = Counter::default();
    let source = || (numbers(999).pipeline().map(reads.tap()).prefetch(500), 1.0);
    let mut mixed = mix([source(), source()]).drain_all();
    let control = mixed.controller();
    control.limit(3);
    assert_eq!(drain(&mut mixed).len(), 3);
    control.blocking_quiet();
    assert!(reads.get() <= 6, "{}", reads.get());
}

#[test]
fn mistakes_are_named() {
    for weight in [-1.0, f64::NAN, f64::INFINITY] {
        assert_mentions(
            &error_of(mix([(endless(0), 1.0), (endless(1), weight)])),
            &["weight of source #1"],
        );
    }
    assert_mentions(
        &error_of(mix(Vec::<(ResumablePipeline<u64>, f64)>::new())),
        &["number of sources"],
    );
    assert_mentions(&error_of(mix([(endless(0).seed(3), 1.0)])), &["seed"]);
    let empty = numbers(0).in_order().repeat().pipeline().boxed_resumable();
    assert_mentions(
        &error_of(mix([(endless(0), 1.0), (empty, 1.0)])),
        &["source #1", "gave no item"],
    );
    let sharded = numbers(9)
        .in_order()
        .shard(Rank::new(0, 2).unwrap())
        .pipeline()
        .boxed_resumable();
    assert_mentions(
        &error_of(mix([(endless(0), 1.0), (sharded, 1.0)])),
        &["alike"],
    );
    let saved = mix([(endless(0), 1.0), (endless(1), 1.0)]).checkpoint();
    assert_mentions(
        &mix([(endless(0), 1.0), (endless(1), 2.0)])
            .restore(&saved)
            .unwrap_err(),
        &[r##""#1":1.0"##, r##""#1":2.0"##, "allow_mix_change"],
    );
}

#[test]
fn steps_per_epoch_only_inserts_boundaries() {
    fn lens<S: Stage>(mut pipeline: Pipeline<S>) -> Vec<usize> {
        std::iter::from_fn(|| {
            (!pipeline.status().is_over()).then(|| pipeline.epoch().blocking().count())
        })
        .collect()
    }
    let plan = || numbers(5).shuffle().epochs(2).pipeline();
    for (steps, expected) in [(4, &[4, 4, 2][..]), (5, &[5, 5]), (99, &[10])] {
        assert_eq!(lens(plan().steps_per_epoch(steps)), expected);
        assert_eq!(
            assert_resumes_everywhere(|| plan().steps_per_epoch(steps)),
            all(plan())
        );
        assert_eq!(
            assert_resumes_everywhere(|| plan().filter(|_| true).steps_per_epoch(steps)),
            all(plan())
        );
    }
    let endless = || {
        numbers(5)
            .shuffle()
            .repeat()
            .pipeline()
            .steps_per_epoch(3)
            .epochs(3)
    };
    assert_eq!(assert_resumes_everywhere(endless), all(plan())[..9]);
    assert_eq!(
        (endless().remaining(), lens(endless())),
        (Some(9), vec![3; 3])
    );
}
