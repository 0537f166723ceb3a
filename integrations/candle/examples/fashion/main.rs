//! Trains a candle model on Fashion-MNIST, and resumes in mid-epoch. See the README.

#[path = "../common/mod.rs"]
mod common;
mod data;
mod model;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use feedrail::prelude::*;
use feedrail_candle::Candle;

use common::{Result, saved};
use model::Model;

/// Trains a small network on Fashion-MNIST, with candle.
#[derive(Parser)]
struct Flags {
    /// The folder of the four `*-ubyte.gz` files
    #[arg(
        long,
        value_name = "DIR",
        default_value = "/usr/share/datasets/fashion-mnist"
    )]
    data: PathBuf,

    /// Passes over the training data
    #[arg(long, value_name = "N", default_value_t = 4)]
    epochs: u64,

    /// Where to save the model and the data position; restored if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,

    /// Save and exit after this many steps of this run
    #[arg(long, value_name = "STEPS")]
    stop_after: Option<u64>,
}

/// The steps between checkpoints.
const MINI_EPOCH: u64 = 500;

fn main() -> ExitCode {
    let outcome = train(&Flags::parse()).inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn train(flags: &Flags) -> Result {
    let device = common::device()?;
    let candle = Candle::new(&device)?;
    let mut batches = Loader::new(data::open(&flags.data, "train")?)
        .batch_size(64)
        .epochs(flags.epochs)
        .device(candle.device())
        .pipeline()
        .map_tensors(candle.clone());

    let mut model = Model::new(&device)?;
    if let Some(path) = &flags.checkpoint
        && let Some(position) = saved::load(path, &model.weights)?
    {
        batches.restore(&position)?;
    }

    let control = batches.controller();
    let last_step = control
        .step()
        .saturating_add(flags.stop_after.unwrap_or(u64::MAX));
    while !control.status().is_over() {
        control.limit(MINI_EPOCH.min(last_step - control.step()));
        control.resume();
        let mut sink = DeviceSink::new(candle.device(), |(images, labels)| {
            model.learn(&images, &labels, control.epoch())
        });
        // It returns once the device has finished every step, so the model and the position agree.
        let status = sink.blocking_run(&mut batches)?;
        if let Some(path) = &flags.checkpoint {
            saved::save(path, &model.weights, &batches.checkpoint())?;
        }
        if status == Status::LimitReached && control.step() == last_step {
            println!("stopped at step {last_step}, in epoch {}", control.epoch());
            return Ok(());
        }
    }

    println!("{}", batches.stats());
    println!("accuracy {:.3}", evaluate(flags, &model, candle)?);
    Ok(())
}

fn evaluate(flags: &Flags, model: &Model, candle: Candle) -> Result<f64> {
    let samples = data::open(&flags.data, "t10k")?;
    let (total, mut right) = (samples.len(), 0);
    let loader = Loader::new(samples).batch_size(1000).shuffle(false);
    for batch in loader.pipeline().map_tensors(candle) {
        let (images, labels) = batch?;
        right += model.count_right(&images, &labels)?;
    }
    Ok(f64::from(right) / total as f64)
}
