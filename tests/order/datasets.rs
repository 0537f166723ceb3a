use std::sync::Arc;

use feedrail::prelude::*;
use feedrail::{Buffers, ErrorKind};

use crate::common::*;

#[test]
fn a_split_is_disjoint_complete_and_fixed_for_all_epochs_and_seeds() {
    let (train, test) = numbers(101).split(0.8, 4).unwrap();
    assert_eq!((train.len(), test.len()), (81, 20));
    let mut expected = all(train.clone().pipeline());
    assert_eq!(train.parent_index(5), Some(expected[5] as usize));
    expected.sort_unstable();
    assert_ne!(expected, list(0..81));
    for mut epoch in all(train
        .clone()
        .shuffle()
        .epochs(3)
        .pipeline()
        .seed(9)
        .batch(81))
    {
        epoch.sort_unstable();
        assert_eq!(epoch, expected);
    }
    let mut both = all(train.concat(test).pipeline());
    both.sort_unstable();
    assert_eq!(both, list(0..101));
}

#[test]
fn subsets_and_concatenations_nest() {
    let tens: Box<dyn Dataset<Item = u64>> = Box::new(InMemory::new(vec![10, 20]));
    let nested = Arc::new(numbers(3))
        .concat(tens)
        .subset([4, 0, 4, 2, 3])
        .unwrap();
    let nested = nested.subset(1..5).unwrap();
    assert_eq!(all(nested.clone().pipeline()), [0, 20, 2, 10]);
    assert_eq!(
        *nested.load_batch(&[3, 1], &Buffers::new()).unwrap(),
        [10, 20]
    );
}

#[test]
fn indices_out_of_bounds_are_errors() {
    assert_mentions(
        &numbers(3).subset([1, 3]).unwrap_err(),
        &["index 3", "3 samples"],
    );
    assert_mentions(&numbers(3).load(3).unwrap_err(), &["index 3"]);
    assert_mentions(
        &numbers(3).load_batch(&[4], &Buffers::new()).unwrap_err(),
        &["index 4"],
    );
    let sampled = numbers(3)
        .sampler(|_, _| vec![0, 7])
        .pipeline()
        .skip_errors(9);
    assert_mentions(&error_of(sampled), &["index 7"]);
    for fraction in [-0.1, 1.1, f64::NAN] {
        assert_eq!(
            numbers(3).split(fraction, 0).unwrap_err().kind(),
            ErrorKind::Config
        );
    }
}

#[test]
fn a_samplers_generator_follows_the_seed_and_the_epoch() {
    let run = |seed| {
        let plan = numbers(1000).sampler(|_, rng| (0..4).map(|_| rng.range(0..1000)).collect());
        all(plan.epochs(2).pipeline().seed(seed).batch(4))
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1)[0], run(1)[1]);
    assert_ne!(run(1), run(2));
}
