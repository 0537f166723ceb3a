//! Trains a small language model from raw text, and changes its mix at a restore. See the README.

#[path = "../common/mod.rs"]
mod common;
mod model;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use feedrail::prelude::*;
use feedrail::{PackedBatch, Tokenizer};
use feedrail_candle::Candle;

use common::{Result, saved};
use model::Model;

/// Trains a small language model on a play and on sums, with candle.
#[derive(Parser)]
struct Flags {
    /// The share of the tokens that are sums. The rest are the play's
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    sums: f64,

    /// Stop when the step counter reaches this
    #[arg(long, value_name = "N", default_value_t = 300)]
    steps: u64,

    /// Where to save the model and the data position; restored if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,

    /// Accept a checkpoint that was saved with another share of sums
    #[arg(long)]
    allow_changes: bool,
}

const ROW_LEN: usize = 64;
/// The steps between reports and checkpoints.
const MINI_EPOCH: u64 = 50;

fn main() -> ExitCode {
    let outcome = train(&Flags::parse()).inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn batches(
    tokenizer: &Tokenizer,
    share_of_sums: f64,
) -> Pipeline<impl Resume<Item = PackedBatch<Tensor<u32>>> + use<>> {
    let speeches = include_str!("../../../../examples/pretrain/coriolanus.txt").split("\n\n");
    let sums = (0..100).map(|n| format!("{} + {} = {}", n / 10, n % 10, n / 10 + n % 10));
    let documents =
        |texts: InMemory<String>| texts.shuffle().repeat().pipeline().tokenize(tokenizer);
    let play = documents(speeches.map(String::from).collect());
    let sources = [
        ("play", play, 1.0 - share_of_sums),
        ("sums", documents(sums.collect()), share_of_sums),
    ];
    let mixed = feedrail::mix(sources).weigh_by(Vec::len);
    mixed.pack(ROW_LEN, 0).batch(16).collate()
}

fn train(flags: &Flags) -> Result {
    let device = common::device()?;
    let candle = Candle::new(&device)?;
    let tokenizer = Tokenizer::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tokenizer.json"))?;
    let end = tokenizer
        .id("<|endoftext|>")
        .ok_or("there is no end token")?;
    let mut model = Model::new(tokenizer.vocabulary_size() as usize, ROW_LEN, &device)?;
    let mut batches = batches(&tokenizer.end_with(end), flags.sums)
        .to_device(candle.device())
        .prefetch(2)
        .map_tensors(candle.clone());
    if let Some(path) = &flags.checkpoint
        && let Some(mut position) = saved::load(path, &model.weights)?
    {
        if flags.allow_changes {
            position = position.allow_mix_change();
        }
        batches.restore(&position)?;
    }

    let control = batches.controller();
    while control.step() < flags.steps {
        control.limit(MINI_EPOCH.min(flags.steps - control.step()));
        control.resume();
        let mut losses = Vec::new();
        let learn = |batch: PackedBatch<_, _, _, _>| -> Result {
            losses.push(model.learn(&batch.tokens, &batch.positions, &batch.loss_mask)?);
            Ok(())
        };
        DeviceSink::new(candle.device(), learn).blocking_run(&mut batches)?;
        if let Some(path) = &flags.checkpoint {
            saved::save(path, &model.weights, &batches.checkpoint())?;
        }
        let loss = candle_core::Tensor::stack(&losses, 0)?.mean_all()?;
        let (step, loss, mixed) = (control.step(), loss.to_scalar::<f32>()?, batches.mixed());
        println!(
            "step {step} loss {loss:.3} speeches {} sums {}",
            mixed[0], mixed[1]
        );
    }
    Ok(())
}
