//! A pipeline as burn's `DataLoader`.

use std::sync::Arc;

use burn::data::dataloader::DataLoader;
use burn::tensor::Device;
use feedrail::prelude::{Dataset, InMemory, Pipeline, Resume, Stage, Tensor};
use feedrail_burn::data_loader;

type Loader = Arc<dyn DataLoader<Vec<i32>>>;

fn numbers(epochs: u64) -> Pipeline<impl Resume<Item = Tensor<i32>>> {
    let plan = InMemory::from_iter(0..10).shuffle().epochs(epochs);
    plan.pipeline().batch(4).collate().prefetch(2)
}

fn loader(pipeline: Pipeline<impl Stage<Item = Tensor<i32>>>) -> Loader {
    data_loader(pipeline, |ids| {
        Ok(ids.int::<1>()?.into_data().iter().collect())
    })
}

fn epoch(loader: &Loader) -> Vec<Vec<i32>> {
    loader.iter().collect::<Result<_, _>>().unwrap()
}

/// The nine batches of three epochs.
fn expected() -> Vec<Vec<i32>> {
    let batches = numbers(3).map(Tensor::into_vec);
    batches.into_iter().collect::<Result<_, _>>().unwrap()
}

fn only_error(mut batches: impl Iterator<Item = Result<Vec<i32>, impl ToString>>) -> String {
    let error = batches.next().unwrap().unwrap_err().to_string();
    assert!(batches.next().is_none());
    error
}

#[test]
fn each_iterator_is_the_next_epoch_however_many_the_pipeline_has() {
    for epochs in [1, 2, 9] {
        let loader = loader(numbers(epochs)).to_device(&Device::flex());
        assert_eq!([(); 3].map(|()| epoch(&loader)).concat(), expected());
        assert_eq!(loader.num_items(), 3);
    }
}

#[test]
fn an_epoch_that_was_left_early_does_not_shift_the_next() {
    for taken in 0..=3 {
        let loader = loader(numbers(3));
        let mut first = loader.iter();
        assert_eq!(first.by_ref().take(taken).count(), taken);
        assert_eq!(first.progress().is_completed(), taken == 3);
        assert_eq!(epoch(&loader), expected()[3..6]);
        assert!(only_error(first).contains("a newer iterator"));
    }
}

#[test]
fn a_restored_pipeline_goes_on_in_mid_epoch() {
    let (mut saved, mut restored) = (numbers(3), numbers(3));
    assert_eq!(saved.blocking().take(4).count(), 4);
    restored.restore(&saved.checkpoint()).unwrap();
    let loader = loader(restored);
    assert_eq!(epoch(&loader), expected()[4..6]);
    assert_eq!(epoch(&loader), expected()[6..]);
}

#[test]
fn an_epoch_of_unknown_length_is_complete_at_its_last_batch() {
    let loader = loader(numbers(2).filter(|_| true));
    for expected in expected().chunks(3) {
        let mut batches = loader.iter();
        for (index, batch) in expected.iter().enumerate() {
            assert_eq!(batches.next().unwrap().unwrap(), *batch);
            assert_eq!(batches.progress().is_completed(), index == 2);
        }
        assert!(batches.next().is_none());
    }
}

#[test]
fn a_slice_and_a_failure_are_errors() {
    let part = loader(numbers(1)).slice(0, 1).to_device(&Device::flex());
    assert!(only_error(part.iter()).contains("`LoaderBuilder`"));

    let failing = numbers(1).try_map(|_| Err::<Tensor<i32>, _>("broken"));
    assert!(only_error(loader(failing).iter()).contains("broken"));
}
