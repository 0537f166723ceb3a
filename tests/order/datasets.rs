use std::sync::Arc;

use feedrail::prelude::*;
use feedrail::{BoxError, Buffers, ErrorKind};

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

#[test]
fn a_sampler_runs_once_an_epoch_however_many_substitutes_are_drawn() {
    let run = |depth| {
        let calls = Counter::default();
        let count = calls.tap();
        let plan = numbers(100).sampler(move |epoch, _| {
            let first = count(epoch) as usize * 10;
            (first..first + 10).collect()
        });
        let checked = plan.epochs(10).pipeline().try_map(failing(|n| n % 3 == 0));
        let items = all(checked.prefetch(depth).replace_errors(1000));
        assert_eq!(calls.get(), 10);
        let epochs = items.iter().map(|n| n / 10);
        assert!(epochs.eq((0..100).map(|place| place / 10)));
        items
    };
    assert_eq!(run(1), run(200));
}

/// Ten numbers, which can be loaded only as whole batches.
struct HostBatch;

impl Dataset for HostBatch {
    type Item = u64;

    fn len(&self) -> usize {
        10
    }

    fn load(&self, _: usize) -> Result<u64, BoxError> {
        Err("loaded on its own".into())
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> feedrail::Result<Tensor<u64>>
    where
        Self: Sized,
    {
        numbers(10).load_batch(indices, buffers)
    }
}

#[test]
fn wrappers_pass_whole_batches_on() {
    let buffers = Buffers::new();
    let boxed: Box<dyn Dataset<Item = u64>> = Box::new(HostBatch);
    let nested = Arc::new(boxed).subset([7, 8, 9]).unwrap().concat(HostBatch);
    assert_eq!(*nested.load_batch(&[2, 0], &buffers).unwrap(), [9, 7]);
    assert_eq!(*nested.load_batch(&[3, 12], &buffers).unwrap(), [0, 9]);

    let zipped = HostBatch
        .zip(HostBatch.subset((0..10).rev()).unwrap())
        .unwrap();
    let padded = zipped.in_order().shard_padded(Rank::new(1, 2).unwrap());
    let ((left, right), is_pad) = all(padded.batches(3)).pop().unwrap();
    assert_eq!(
        (&*left, &*right, &*is_pad),
        (&[7, 9, 1][..], &[2, 0, 8][..], &[0, 0, 1][..])
    );
}

#[test]
fn a_bad_sample_in_a_part_is_named_by_its_index_in_the_whole() {
    let bad = || feedrail::from_fn(8, |index| failing(|n| n == 5)(index as u64));
    let joined = numbers(4).concat(bad());
    let zipped = numbers(2).zip(bad().subset([4, 5]).unwrap()).unwrap();
    for (error, index) in [
        (error_of(joined.in_order().batches(4)), 9),
        (error_of(zipped.in_order().batches(2)), 1),
    ] {
        assert_eq!(error.place().unwrap().index(), Some(index));
    }
}
