//! Feeds augmented photos to a GPU whose step takes a fixed time, and measures how long it idles.
//!
//! `benches/peers/onto_gpu.py` does the same with torch's `DataLoader`.

mod common;
#[path = "common/kernels.rs"]
mod kernels;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use feedrail::prelude::*;
use feedrail::vision::{BatchMix, Erasing, ImageFolder, Interpolation, Step, Transform};
use feedrail::{BoxPipeline, Element};
use serde_json::json;

use common::Result;
use kernels::Kernels;

const BATCH: usize = 64;

/// Feeds random resized crops to a GPU as u8, in batches of 64, and prints its idle share.
#[derive(clap::Parser)]
struct Flags {
    /// A folder of photos
    folder: PathBuf,

    /// The GPU to use
    #[arg(long, default_value = "cuda:0")]
    device: String,

    /// Run the full recipe to f32 in place of that, and normalise, erase and mix there
    #[arg(long, value_name = "WHERE")]
    finish: Option<Finish>,

    /// How long the GPU works on each batch. Each value, with commas, gets a run and a line
    #[arg(long, value_name = "MS", value_delimiter = ',', default_value = "10")]
    step_ms: Vec<u16>,

    /// Batches to take before measuring, while the queues fill and memory is pinned
    #[arg(long, value_name = "N", default_value_t = 32)]
    warm_up: u16,

    /// Batches to measure
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
    batches: u16,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Finish {
    Host,
    Device,
}

fn main() -> ExitCode {
    common::report(run(common::flags()))
}

fn run(flags: Flags) -> Result {
    let device: Device = flags.device.parse()?;
    let crop = Transform::random_resized_crop(224).random_horizontal_flip();
    let recipe = (crop.clone().interpolation(Interpolation::Bicubic))
        .step(Step::rand_augment(2, 9).interpolation(Interpolation::Bilinear))
        .normalize_for_imagenet()
        .random_erasing(Erasing::new(0.25));
    for &step_ms in &flags.step_ms {
        let photos = ImageFolder::unlabelled(&flags.folder)?.shuffle().repeat();
        // One long epoch, so that every batch is full however few the photos are.
        let photos = photos.pipeline().steps_per_epoch(u64::MAX);
        let mix = BatchMix::new(1000).mixup(0.8).cutmix(1.0);
        let figures = match flags.finish {
            None => {
                let batches = photos.augment::<u8>(crop.clone()).batch(BATCH).collate();
                measure(batches.to_device(&device).boxed(), &device, step_ms, &flags)
            }
            Some(Finish::Host) => {
                let batches = photos.augment::<f32>(recipe.clone()).batch(BATCH).collate();
                let batches = batches.mix_batch(mix).to_device(&device);
                measure(batches.boxed(), &device, step_ms, &flags)
            }
            Some(Finish::Device) => {
                let batches = photos.augment_deferred::<f32>(recipe.clone()).batch(BATCH);
                let batches = batches.collate().to_device(&device).mix_batch(mix);
                measure(batches.boxed(), &device, step_ms, &flags)
            }
        };
        common::say(figures?)?;
    }
    Ok(())
}

fn measure<T: Element, L: Element>(
    mut batches: BoxPipeline<(DeviceTensor<T>, DeviceTensor<L>)>,
    device: &Device,
    step_ms: u16,
    flags: &Flags,
) -> Result<serde_json::Value> {
    let (kernels, stream) = (Kernels::load(device)?, device.cuda_stream()?);
    // The measurement begins at the end of a step, so one more is taken.
    let first = usize::from(flags.warm_up);
    let steps = first + 1 + usize::from(flags.batches);
    batches.controller().limit(steps as u64);

    let (mut stamps, mut row) = (device.zeros::<u64>(&[steps, 2])?, 0);
    let step = |(images, labels): (DeviceTensor<T>, DeviceTensor<L>)| {
        images.cuda(stream)?;
        labels.cuda(stream)?;
        row += 1;
        kernels.spin(&mut stamps, row - 1, Duration::from_millis(step_ms.into()))
    };
    DeviceSink::new(device, step).blocking_run(&mut batches)?;

    // Each row holds the start and the end of a step, in nanoseconds of the GPU's clock.
    let stamps = stamps.readback()?.blocking_wait()?;
    let busy: u64 = stamps
        .rows()
        .skip(first + 1)
        .map(|row| row[1] - row[0])
        .sum();
    let elapsed = (stamps[2 * steps - 1] - stamps[2 * first + 1]) as f64;
    Ok(json!({
        "step_ms": step_ms,
        "per_second": (1e9 * f64::from(flags.batches) * BATCH as f64 / elapsed).round(),
        "idle_percent": (1e4 * (1.0 - busy as f64 / elapsed)).round() / 100.0,
    }))
}
