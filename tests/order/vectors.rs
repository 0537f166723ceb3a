//! Released checkpoints depend on these numbers. They must never change.

use feedrail::Rng;
use feedrail::prelude::*;

use crate::common::*;

/// The reference outputs of Vigna's SplitMix64 for this seed.
#[test]
fn the_generator_is_splitmix64() {
    let mut rng = Rng::new(1_234_567);
    let drawn = [(); 3].map(|()| rng.next_u64());
    assert_eq!(
        drawn,
        [
            6457827717110365317,
            3203168211198807973,
            9817491932198370423
        ]
    );
}

#[test]
fn ranges_floats_and_shuffles() {
    let mut rng = Rng::new(7);
    let mut cards = [0, 1, 2, 3, 4, 5, 6, 7];
    rng.shuffle(&mut cards);
    let integers = (
        rng.range(0..1000u32),
        rng.range(-5..=5i8),
        rng.range(0..=u64::MAX),
    );
    let floats = (
        rng.f32(),
        rng.f64(),
        rng.range(-2.0..2.0f32),
        rng.chance(0.5),
    );
    let normal = (rng.normal() * 1e9).round();
    assert_eq!(
        format!("{cards:?} {integers:?} {floats:?} {normal}"),
        "[7, 4, 6, 1, 2, 5, 0, 3] (328, -4, 7621113624420504425) \
         (0.10355991, 0.9598740765730915, 1.6720781, false) -1906340697"
    );
}

#[test]
fn plans_splits_and_item_keys() {
    let plan = all(numbers(8).shuffle().epochs(2).pipeline().seed(1));
    let large = feedrail::from_fn(1_000_000_000, feedrail::ok)
        .shuffle()
        .pipeline();
    let split = all(numbers(10).split(0.3, 5).unwrap().0.pipeline());
    let keys = numbers(2)
        .pipeline()
        .with_rng()
        .map(|(_, mut rng)| rng.next_u64());
    let replaced = numbers(9)
        .pipeline()
        .try_map(failing(|n| n < 3))
        .replace_errors(9)
        .take(3);
    let drawn = format!(
        "{plan:?} {:?} {split:?} {:?} {:?}",
        all(large.take(2)),
        all(keys),
        all(replaced)
    );
    assert_eq!(
        drawn,
        "[1, 0, 4, 3, 5, 7, 6, 2, 2, 0, 7, 6, 3, 1, 5, 4] [502436228, 236950469] [2, 0, 7] \
         [1078998862422409508, 3657451980696833277] [5, 4, 4]"
    );
}
