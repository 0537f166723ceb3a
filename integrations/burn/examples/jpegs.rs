//! Times JPEGs into burn's tensors: through feedrail, and through burn's own loader with the `image`
//! crate at its best number of workers.
//!
//! `cargo run --release --example jpegs PHOTOS`, where `PHOTOS` is a folder of `.jpg` files.
//!
//! Both make float tensors on the `flex` backend, in batches of 50, with a random crop of 224 × 224
//! and a flip. burn's loader tries 0, 1, 2, 4 and 8 workers, and the best counts. The figures are
//! the medians of five interleaved rounds.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use burn::data::dataloader::batcher::Batcher;
use burn::data::dataloader::{DataLoader, DataLoaderBuilder};
use burn::data::dataset::{Dataset, DatasetError};
use burn::tensor::{DType, Device, Int, Tensor, TensorData};
use feedrail::vision::{ImageList, Layout, Transform};
use feedrail::{BoxError, Dataset as _, Rng};
use image::imageops::{self, FilterType};
use image::{DynamicImage, RgbImage};

const SIDE: u32 = 224;
const BATCH: usize = 50;
const WORKERS: [usize; 5] = [0, 1, 2, 4, 8];
const ROUNDS: usize = 5;

/// Float pixels of shape `[images, 224, 224, 3]`, and labels.
type Batch = (Tensor<4>, Tensor<1, Int>);
type Loader = Arc<dyn DataLoader<Batch>>;

/// Where a crop comes from.
#[derive(Clone, Copy, Debug)]
enum Crop {
    /// A window of the photo, so that nothing is resized.
    Window,
    /// torchvision's `RandomResizedCrop`, with a bilinear filter.
    Resized,
}

fn main() -> Result<(), BoxError> {
    let folder = std::env::args_os().nth(1).ok_or("name a folder of JPEGs")?;
    let paths = jpegs_in(Path::new(&folder))?;
    println!("# {} photos, in batches of {BATCH}", paths.len());
    for crop in [Crop::Resized, Crop::Window] {
        let mut best = (0.0, 0);
        for workers in WORKERS {
            let rate = rate(burns(&paths, crop, workers), paths.len())?;
            println!("# {crop:?}: burn with {workers} workers gives {rate:.0} images/s");
            best = if rate > best.0 { (rate, workers) } else { best };
        }
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let ours = rate(ours(&paths, crop)?, paths.len())?;
            let burns = rate(burns(&paths, crop, best.1), paths.len())?;
            rounds.push((ours / burns, ours, burns));
        }
        rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (least, most) = (rounds[0].0, rounds[ROUNDS - 1].0);
        let (ratio, ours, burns) = rounds[ROUNDS / 2];
        println!(
            "ratio {crop:?} {ratio:.2} ({least:.2} to {most:.2}): feedrail {ours:.0} images/s, burn {burns:.0} with {} workers",
            best.1
        );
    }
    Ok(())
}

fn jpegs_in(folder: &Path) -> Result<Vec<PathBuf>, BoxError> {
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|end| end == "jpg"));
    paths.sort();
    Ok(paths)
}

/// The images in a second, over the first epoch of a loader that has read nothing ahead.
fn rate(loader: Loader, photos: usize) -> Result<f64, BoxError> {
    let (began, mut seen) = (Instant::now(), 0);
    for batch in loader.iter() {
        let (images, labels) = black_box(batch?);
        assert_eq!(images.dims(), [labels.dims()[0], 224, 224, 3]);
        seen += images.dims()[0];
    }
    assert_eq!(seen, photos);
    Ok(seen as f64 / began.elapsed().as_secs_f64())
}

fn ours(paths: &[PathBuf], crop: Crop) -> Result<Loader, BoxError> {
    let transform = match crop {
        Crop::Window => Transform::padded_random_crop(SIDE as usize, 0),
        Crop::Resized => Transform::random_resized_crop(SIDE as usize),
    };
    let batches = ImageList::new("", paths.iter().cloned().zip(0u32..))?
        .shuffle()
        .pipeline()
        .augment::<u8>(transform.random_horizontal_flip().layout(Layout::Hwc))
        .batch(BATCH)
        .collate();
    Ok(feedrail_burn::data_loader(batches, |(images, labels)| {
        Ok((images.float()?, labels.int()?))
    }))
}

fn burns(paths: &[PathBuf], crop: Crop, workers: usize) -> Loader {
    let (paths, draws) = (paths.to_vec(), AtomicU64::new(0));
    let builder = DataLoaderBuilder::new(Stack).batch_size(BATCH).shuffle(7);
    builder
        .num_workers(workers)
        .build(Photos { paths, crop, draws })
}

struct Photos {
    paths: Vec<PathBuf>,
    crop: Crop,
    draws: AtomicU64,
}

impl Dataset<(RgbImage, i32)> for Photos {
    fn get(&self, index: usize) -> Result<(RgbImage, i32), DatasetError> {
        let mut rng = Rng::new(self.draws.fetch_add(1, Ordering::Relaxed));
        let photo = image::open(&self.paths[index]).map_err(DatasetError::new)?;
        let (width, height) = match self.crop {
            Crop::Window => (SIDE.min(photo.width()), SIDE.min(photo.height())),
            Crop::Resized => random_size(&photo, &mut rng),
        };
        let left = rng.range(0..photo.width() - width + 1);
        let top = rng.range(0..photo.height() - height + 1);
        let mut part = photo.crop_imm(left, top, width, height);
        if (width, height) != (SIDE, SIDE) {
            part = part.resize_exact(SIDE, SIDE, FilterType::Triangle);
        }
        let mut part = part.into_rgb8();
        if rng.f32() < 0.5 {
            imageops::flip_horizontal_in_place(&mut part);
        }
        Ok((part, index as i32))
    }

    fn len(&self) -> usize {
        self.paths.len()
    }
}

/// 8% to all of the photo's area, with sides in a ratio of up to 4 to 3.
fn random_size(photo: &DynamicImage, rng: &mut Rng) -> (u32, u32) {
    let (width, height) = (photo.width(), photo.height());
    let mut tries = (0..10).map(|_| {
        let area = (width * height) as f32 * rng.range(0.08f32..1.0);
        let ratio = (4.0f32 / 3.0).powf(rng.range(-1.0..1.0));
        ((area * ratio).sqrt() as u32, (area / ratio).sqrt() as u32)
    });
    let fitting =
        tries.find(|size| (1..=width).contains(&size.0) && (1..=height).contains(&size.1));
    fitting.unwrap_or((width.min(height), width.min(height)))
}

/// Makes one tensor of bytes, and casts it on the device, as the other side does.
struct Stack;

impl Batcher<(RgbImage, i32), Batch> for Stack {
    fn batch(&self, samples: Vec<(RgbImage, i32)>, device: &Device) -> Batch {
        let (len, side) = (samples.len(), SIDE as usize);
        let (images, labels): (Vec<_>, Vec<_>) = samples
            .into_iter()
            .map(|(image, label)| (image.into_raw(), label))
            .unzip();
        let images = TensorData::new(images.concat(), [len, side, side, 3]);
        (
            Tensor::<4, Int>::from_data(images, (device, DType::U8)).float(),
            Tensor::from_data(TensorData::new(labels, [len]), device),
        )
    }
}
