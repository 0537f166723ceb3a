//! Times this loader beside burn's own, each at its best number of workers, and compares their orders.
//!
//! `cargo run --release --example race [FOLDER]`
//!
//! Each drains Fashion-MNIST in batches of 128, with 0, 1, 2, 4 and 8 workers. Both run the same
//! batcher, which is most of the time: `perf` finds under 2% in feedrail's code.

mod fashion;

use std::collections::HashSet;
use std::hint::black_box;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::{DataLoader, DataLoaderBuilder};
use burn::data::dataset::{DatasetError, InMemDataset};
use burn::tensor::{Device, Tensor};
use feedrail_burn::LoaderBuilder;

use fashion::{Batch, Sample, Stack};

const WORKERS: [usize; 5] = [0, 1, 2, 4, 8];
const ROUNDS: usize = 9;

type Loader = Arc<dyn DataLoader<Batch>>;
type Data = Arc<InMemDataset<Sample>>;

/// A costlier batcher, in the style of burn's book: a tensor for each sample.
struct OneByOne;

impl Batcher<Sample, Batch> for OneByOne {
    fn batch(&self, samples: Vec<Sample>, device: &Device) -> Batch {
        let rows = samples
            .into_iter()
            .map(|sample| Stack.batch(vec![sample], device));
        let (images, labels) = rows
            .map(|row| ((row.images - 0.29) / 0.35, row.labels))
            .unzip();
        Batch {
            images: Tensor::cat(images, 0),
            labels: Tensor::cat(labels, 0),
        }
    }
}

fn main() -> Result<(), feedrail::BoxError> {
    let folder = std::env::args_os().nth(1).unwrap_or(fashion::FOLDER.into());
    let data = Arc::new(fashion::read(&PathBuf::from(folder), "train")?);
    race("stack", loaders(|| Stack, &data))?;
    race("one-by-one", loaders(|| OneByOne, &data))?;
    for (name, loaders) in ["feedrail", "burn"]
        .into_iter()
        .zip(loaders(|| Stack, &data))
    {
        let orders: HashSet<_> = loaders.iter().map(labels).collect::<Result<_, _>>()?;
        println!("orders {name} {} at {WORKERS:?} workers", orders.len());
    }
    Ok(())
}

/// Ours and burn's, at each number of workers.
fn loaders<B: Batcher<Sample, Batch> + 'static>(
    batcher: fn() -> B,
    data: &Data,
) -> [[Loader; 5]; 2] {
    let ours = || LoaderBuilder::new(batcher()).batch_size(128).shuffle(7);
    let burns = || DataLoaderBuilder::new(batcher()).batch_size(128).shuffle(7);
    [
        WORKERS.map(|workers| ours().num_workers(workers).build(data.clone())),
        WORKERS.map(|workers| burns().num_workers(workers).build(data.clone())),
    ]
}

fn race(case: &str, sides: [[Loader; 5]; 2]) -> Result<(), DatasetError> {
    let mut best = Vec::new();
    for (name, loaders) in ["feedrail", "burn"].into_iter().zip(sides) {
        let mut rates = Vec::new();
        for (workers, loader) in WORKERS.into_iter().zip(loaders) {
            rates.push((rate(&loader)?.max(rate(&loader)?), workers, loader));
        }
        rates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (rate, workers, loader) = rates.swap_remove(0);
        println!("# {case}: {name} is best with {workers} workers, at {rate:.0} samples/s");
        best.push(loader);
    }
    let round = |_| Ok(rate(&best[0])? / rate(&best[1])?);
    let mut ratios: Vec<f64> = (0..ROUNDS)
        .map(round)
        .collect::<Result<_, DatasetError>>()?;
    ratios.sort_by(f64::total_cmp);
    println!("ratio {case} {:.2}", ratios[ROUNDS / 2]);
    Ok(())
}

/// The samples in a second, over three epochs of a fresh copy, which has read nothing ahead.
fn rate(loader: &Loader) -> Result<f64, DatasetError> {
    let loader = loader.to_device(&Device::default());
    let began = Instant::now();
    for batch in (0..3).flat_map(|_| loader.iter()) {
        black_box(batch?.images);
    }
    Ok(3.0 * loader.num_items() as f64 / began.elapsed().as_secs_f64())
}

fn labels(loader: &Loader) -> Result<Vec<i32>, DatasetError> {
    let mut labels = Vec::new();
    for batch in loader.iter() {
        labels.extend(batch?.labels.into_data().iter::<i32>());
    }
    Ok(labels)
}
