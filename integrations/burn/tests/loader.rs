use std::collections::HashSet;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use burn::data::dataloader::DataLoader;
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::split::split_dataloader;
use burn::data::dataset::InMemDataset;
use burn::tensor::Device;
use feedrail_burn::LoaderBuilder;

type Batch = (Vec<u32>, ThreadId);
type Loader = Arc<dyn DataLoader<Batch>>;

struct Keep;

impl Batcher<u32, Batch> for Keep {
    fn batch(&self, items: Vec<u32>, _: &Device) -> Batch {
        assert!(!items.contains(&666), "a bad number");
        (0..items[0] % 7).for_each(|_| thread::yield_now());
        (items, thread::current().id())
    }
}

fn builder(workers: usize) -> LoaderBuilder<u32, Batch> {
    LoaderBuilder::new(Keep).batch_size(8).num_workers(workers)
}

fn numbers(len: u32) -> InMemDataset<u32> {
    InMemDataset::new((0..len).collect())
}

fn epoch(loader: &Loader) -> Vec<Vec<u32>> {
    loader.iter().map(|batch| batch.unwrap().0).collect()
}

fn epochs(loader: &Loader) -> [Vec<Vec<u32>>; 3] {
    [(); 3].map(|()| epoch(loader))
}

#[test]
fn the_batches_are_the_same_at_any_number_of_workers() {
    let expected = epochs(&builder(0).shuffle(7).build(numbers(46)));
    for workers in [1, 3, 8] {
        assert_eq!(
            epochs(&builder(workers).shuffle(7).build(numbers(46))),
            expected
        );
    }
    assert_ne!(expected[0], expected[1]);
    assert_ne!(
        epoch(&builder(0).shuffle(8).build(numbers(46))),
        expected[0]
    );
    for batches in expected {
        assert_eq!(
            Vec::from_iter(batches.iter().map(Vec::len)),
            [8, 8, 8, 8, 8, 6]
        );
        let mut samples = batches.concat();
        samples.sort_unstable();
        assert_eq!(samples, Vec::from_iter(0..46));
    }
}

#[test]
fn an_epoch_is_the_same_however_it_is_reached() {
    let shuffled = || builder(2).shuffle(7);
    let expected = epochs(&shuffled().build(numbers(46)));
    assert_eq!(
        epoch(&shuffled().skip_epochs(2).build(numbers(46))),
        expected[2]
    );

    let loader = shuffled().build(numbers(46));
    assert_eq!(loader.iter().take(2).count(), 2);
    assert_eq!(epoch(&loader.to_device(&Device::default())), expected[1]);
    assert_eq!(epoch(&loader), expected[1]);

    let loader = shuffled().build(numbers(46));
    assert_eq!(loader.iter().zip(loader.iter()).count(), 6);
    assert_eq!(epoch(&loader), expected[2]);
}

#[test]
fn the_batcher_keeps_its_threads_through_whole_and_broken_epochs() {
    let loader = builder(3).build(numbers(200));
    let batches = (0..50).flat_map(|epoch| loader.iter().take(10 + epoch % 2 * 99));
    let threads: HashSet<_> = batches.map(|batch| batch.unwrap().1).collect();
    assert!(threads.len() <= 3 && !threads.contains(&thread::current().id()));

    let inline = builder(0).build(numbers(1));
    assert_eq!(
        inline.iter().next().unwrap().unwrap().1,
        thread::current().id()
    );
}

#[test]
fn progress_counts_samples_and_slices_share_them() {
    let loader = builder(2).build(numbers(20));
    let (mut batches, mut seen) = (loader.iter(), Vec::new());
    while batches.next().is_some() {
        seen.push(batches.progress().items_processed);
    }
    assert_eq!(
        (seen, batches.progress().items_total),
        (vec![8, 16, 20], 20)
    );

    let parts = split_dataloader(loader.clone(), &[Device::default(), Device::default()]);
    let parts = Vec::from_iter(parts.iter().map(|part| epoch(part).concat()));
    assert_eq!(parts, [Vec::from_iter(0..10), Vec::from_iter(10..20)]);
    assert!(epoch(&loader.slice(5, 5)).is_empty());
}

#[test]
fn a_failure_is_an_error_and_not_the_end_of_the_epoch() {
    for workers in [0, 2] {
        let loader = builder(workers).build(numbers(1000));
        let mut batches = Vec::from_iter(loader.iter());
        let error = batches.pop().unwrap().unwrap_err().to_string();
        assert!(
            error.contains("a bad number") && error.contains("664"),
            "{error}"
        );
        assert!(batches.len() == 83 && batches.iter().all(Result::is_ok));
    }
    let loader = builder(2).batch_size(0).build(numbers(9));
    let error = loader.iter().next().unwrap().unwrap_err().to_string();
    assert!(error.contains("batch size"), "{error}");
}
