//! The weights of a mix: their shares, their ramps, and their mistakes.

use feedrail::prelude::*;
use feedrail::{Rng, mix};

use crate::common::*;
use crate::{global_steps, ranks};

/// Endless items, each with its source's name and a size of up to `most`.
fn source(name: &'static str, most: usize) -> Pipeline<impl Resume<Item = (&'static str, usize)>> {
    let item = move |(_, mut rng): (u64, Rng)| (name, rng.range(1..=most));
    numbers(50)
        .shuffle()
        .repeat()
        .pipeline()
        .with_rng()
        .map(item)
}

fn share_of(name: &str, items: &[(&str, usize)]) -> f64 {
    let sizes = items.iter().filter(|item| item.0 == name);
    let total: usize = items.iter().map(|item| item.1).sum();
    sizes.map(|item| item.1).sum::<usize>() as f64 / total as f64
}

#[test]
fn weights_count_tokens_however_unequal_the_documents() {
    let sources = [("book", 50_000, 0.2), ("chat", 50, 0.3), ("web", 900, 0.5)];
    let mixed = mix(sources.map(|(name, most, weight)| (name, source(name, most), weight)));
    let items = take(&mut mixed.weigh_by(|item| item.1), 200_000);
    for (name, _, weight) in sources {
        let share = share_of(name, &items);
        assert!((share - weight).abs() < 0.005, "{name}: {share}");
    }
}

#[test]
fn items_stay_within_a_few_of_their_share_and_a_zero_gives_none() {
    let sources = [("a", 7.0), ("b", 3.0), ("c", 0.0)];
    let mut mixed = mix(sources.map(|(name, weight)| (name, source(name, 1), weight)));
    for tens in 1..=500 {
        take(&mut mixed, 10);
        let counts = mixed.mixed();
        assert!(
            counts[0].abs_diff(7 * tens) <= 3 && counts[2] == 0,
            "{counts:?}"
        );
    }
}

#[test]
fn a_ramp_counts_the_whole_job_on_any_world_size() {
    let steps = |rank: Rank| {
        let lanes = feedrail::lanes(4, rank, |_| {
            let sources = [("a", source("a", 1), 1.0), ("b", source("b", 1), 0.0)];
            let mixed = mix(sources).ramp("a", 2000..6000, 0.0);
            feedrail::ok(mixed.ramp("b", 2000..6000, 1.0))
        });
        take(
            &mut lanes.unwrap().allow_overlap().batch(4 / rank.world_size()),
            2000,
        )
    };
    let alone = steps(Rank::default());
    assert_eq!(global_steps(ranks(4).map(steps).collect()), alone);
    let items = alone.concat();
    let shares = items.chunks(2000).map(|part| share_of("b", part));
    for (share, expected) in shares.zip([0.0, 0.25, 0.75, 1.0]) {
        assert!((share - expected).abs() < 0.01, "{share} for {expected}");
    }
}

#[test]
fn each_mistake_is_named() {
    let mixed = |sources: [(&'static str, f64); 2]| {
        mix(sources.map(|(name, weight)| (name, source(name, 1), weight)))
    };
    let good = || mixed([("a", 1.0), ("b", 0.0)]);
    for (pipeline, part) in [
        (mixed([("a", 1.0), ("a", 1.0)]), "two sources are named a"),
        (mixed([("a", 1.0), ("", 1.0)]), "needs a name"),
        (mixed([("a", 1.0), ("b", -1.0)]), "source b"),
        (mixed([("a", 1.0), ("b", f64::NAN)]), "source b"),
        (mixed([("a", 0.0), ("b", 0.0)]), "above zero"),
        (good().ramp("c", 0..1, 1.0), "no source \"c\""),
        (good().ramp("a", 5..9, 2.0).ramp("a", 8..20, 1.0), "8..20"),
        (good().ramp("a", 5..9, 0.0), "above zero at 9"),
    ] {
        assert_mentions(&error_of(pipeline), &[part]);
    }
}
