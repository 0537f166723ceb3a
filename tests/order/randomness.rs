use std::collections::{HashMap, HashSet};

use feedrail::Rng;
use feedrail::prelude::*;

use crate::common::*;

#[test]
fn each_sample_draws_its_own_numbers_at_any_worker_count() {
    let draws = |workers| {
        let samples = numbers(1000).shuffle().epochs(2).pipeline().with_rng();
        all(samples
            .par_map(|(_, mut rng)| jitter(rng.next_u64()))
            .workers(workers))
    };
    let alone = draws(1);
    assert_eq!(alone.iter().collect::<HashSet<_>>().len(), 2000);
    assert_eq!((draws(4), draws(16)), (alone.clone(), alone));
}

#[test]
fn two_random_stages_and_two_children_draw_apart() {
    let twice = numbers(100)
        .pipeline()
        .flat_map(|_| [(), ()])
        .with_rng()
        .with_rng();
    let draws = all(twice.flat_map(|(((), mut a), mut b)| [a.next_u64(), b.next_u64()]));
    assert_eq!(draws.iter().collect::<HashSet<_>>().len(), 400);
}

#[test]
fn epochs_and_neighbouring_seeds_never_share_a_shuffle() {
    let run = |seed| {
        all(numbers(50)
            .shuffle()
            .epochs(3)
            .pipeline()
            .seed(seed)
            .batch(50))
    };
    assert_eq!((0..3).flat_map(run).collect::<HashSet<_>>().len(), 9);
    assert_eq!(run(1), run(1));
    assert_eq!(
        run(0),
        all(numbers(50).shuffle().epochs(3).pipeline().batch(50)),
        "the default is 0"
    );
}

#[test]
fn a_shuffle_is_a_permutation_around_every_power_of_two() {
    for len in (0..=16).flat_map(|k| [(1 << k) - 1, 1 << k, (1 << k) + 1]) {
        let mut order = all(numbers(len).shuffle().pipeline().seed(len));
        order.sort_unstable();
        assert!(order == list(0..len), "length {len}");
    }
}

/// Fails if Pearson's statistic is five standard deviations above its mean.
#[track_caller]
fn assert_uniform<T: Eq + std::hash::Hash>(outcomes: Vec<T>, cells: usize) {
    let expected = outcomes.len() as f64 / cells as f64;
    let mut counts = HashMap::new();
    for outcome in outcomes {
        *counts.entry(outcome).or_insert(0.0) += 1.0;
    }
    assert_eq!(counts.len(), cells);
    let statistic: f64 = counts
        .values()
        .map(|count| (count - expected).powi(2) / expected)
        .sum();
    let freedom = (cells - 1) as f64;
    assert!(
        statistic < freedom + 5.0 * (2.0 * freedom).sqrt(),
        "{statistic} over {cells} cells"
    );
}

#[test]
fn small_shuffles_are_uniform() {
    for (len, orders) in [(2, 2), (3, 6), (4, 24), (5, 120)] {
        assert_uniform(
            all(numbers(len).shuffle().epochs(6000).pipeline().batch(5)),
            orders,
        );
        assert_uniform(
            all(numbers(len).epochs(6000).pipeline().shuffle(5).batch(5)),
            orders,
        );
    }
}

#[test]
fn neighbours_in_a_larger_shuffle_are_independent() {
    for len in [256, 1000] {
        let order = all(numbers(len).shuffle().epochs(200).pipeline());
        let gaps = order.chunks(2).map(|pair| (pair[0] + len - pair[1]) % len);
        assert_uniform(gaps.collect(), len as usize - 1);
    }
}

#[test]
fn ranges_cover_their_ends_and_no_more() {
    let mut rng = Rng::new(0);
    assert_uniform(
        (0..9999).map(|_| rng.range(i8::MIN..=i8::MAX)).collect(),
        256,
    );
    assert_uniform((0..9999).map(|_| rng.range(-3..4i64)).collect(), 7);
    let tiny = 1.0f32..1.0f32.next_up();
    assert!((0..99).all(|_| rng.range(tiny.clone()) == 1.0));

    let draws: Vec<f64> = (0..40_000).map(|_| rng.normal()).collect();
    let mean_of = |power| draws.iter().map(|x| x.powi(power)).sum::<f64>() / 40_000.0;
    assert!(mean_of(1).abs() < 0.03 && (mean_of(2) - 1.0).abs() < 0.03);
}
