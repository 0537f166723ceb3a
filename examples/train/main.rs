//! Trains a small network in mini-epochs, and resumes bit for bit.
//!
//! ```text
//! cargo run --release --example train -- --checkpoint run.json
//! ```

#[path = "../common/mod.rs"]
mod common;
mod digits;
mod flags;
mod mnist;
mod model;
mod saved;

use std::process::ExitCode;
use std::sync::Arc;

use feedrail::Timeline;
use feedrail::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use common::{Log, Result, say};
use digits::Digit;
use flags::Flags;
use model::Model;

type Data = Box<dyn Dataset<Item = Digit>>;

/// Images, labels, and rows in the file.
type Batch = (DeviceTensor<f32>, DeviceTensor<u8>, DeviceTensor<usize>);

#[tokio::main]
async fn main() -> ExitCode {
    common::report(train(common::flags()).await)
}

async fn train(flags: Flags) -> Result {
    let interrupted = common::interrupted()?;
    let (training, held_out) = load(&flags)?;
    let pixels = training.load(0)?.0.len();
    let device = Device::host();
    let samples = training
        .shuffle()
        .epochs(flags.epochs)
        .pipeline()
        .seed(flags.seed)
        .with_rng()
        .par_map(|((image, label, row), mut rng)| (digits::augment(&image, &mut rng), label, row))
        .named("augment");
    let samples = match flags.workers {
        Some(workers) => samples.workers(workers),
        None => samples,
    };
    let mut batches = samples
        .batch(flags.batch)
        .collate()
        .prefetch(4)
        .to_device(&device);

    let mut model = Model::new(pixels, flags.seed);
    if let Some(path) = &flags.checkpoint
        && let Some((position, trained)) = saved::load(path, pixels)?
    {
        batches.restore(&position).map_err(common::about(path))?;
        model = trained;
    }

    let control = batches.controller();
    let timeline = flags
        .trace
        .as_ref()
        .map(|path| control.record_timeline(path))
        .transpose()?;
    batches.start()?;
    tokio::spawn({
        let control = control.clone();
        async move {
            interrupted.await;
            control.stop();
        }
    });

    let mut log = Log::open(flags.log.as_deref())?;
    let bar = progress_bar(control.step(), batches.remaining())?;
    let last_step = control
        .step()
        .saturating_add(flags.stop_after.unwrap_or(u64::MAX));
    let last_words = loop {
        let to_validation = flags.mini_epoch.get() - control.step() % flags.mini_epoch;
        control.limit(to_validation.min(last_step - control.step()));
        control.resume();
        let mut sink = DeviceSink::new(&device, |(images, labels, rows): Batch| -> Result {
            let (images, labels, rows) =
                (images.into_host()?, labels.into_host()?, rows.into_host()?);
            let (step, epoch) = (control.step(), control.epoch());
            let (loss, gradient) = model.gradient(&images, &labels);
            model.descend(&gradient, labels.len(), epoch);
            log.append(&json!({ "step": step, "epoch": epoch, "samples": *rows, "loss": loss }))?;
            bar.inc(1);
            Ok(())
        });
        let status = sink.run(&mut batches).await?;

        // Saving comes first: after a signal, there may be little time left.
        if let Some(path) = &flags.checkpoint {
            saved::save(path, batches.checkpoint(), &model)?;
        }
        let step = control.step();
        if status != Status::Finished && (status == Status::Stopped || step == last_step) {
            break format!("stopped at step {step}");
        }

        control.quiet().await;
        let accuracy = validate(&model, held_out.clone()).await?;
        if status == Status::Finished {
            break format!("accuracy {accuracy:.3}");
        }
        let epoch = control.epoch();
        bar.suspend(|| {
            say(format!(
                "step {step}, epoch {epoch}: held-out {accuracy:.3}"
            ))
        })?;
    };

    bar.finish_and_clear();
    if flags.stats {
        eprintln!("{}", batches.stats());
    }
    say(last_words)?;
    Ok(timeline.map_or(Ok(()), Timeline::finish)?)
}

/// The training data, and the held-out data.
fn load(flags: &Flags) -> Result<(Data, Arc<Data>)> {
    if let Some(folder) = &flags.data {
        let (training, held_out) = (mnist::load(folder, "train")?, mnist::load(folder, "t10k")?);
        return Ok((Box::new(training), Arc::new(Box::new(held_out))));
    }
    let (training, held_out) = digits::load()?.split(0.8, 0)?;
    Ok((Box::new(training), Arc::new(Box::new(held_out))))
}

async fn validate(model: &Model, held_out: impl Dataset<Item = Digit>) -> Result<f64> {
    let (total, mut right) = (held_out.len(), 0);
    let mut batches = held_out.in_order().batches(256);
    while let Some((images, labels, _)) = batches.try_next().await? {
        let answers = images.rows().zip(labels.iter());
        right += answers
            .filter(|&(image, &label)| model.predict(image) == label)
            .count();
    }
    Ok(right as f64 / total as f64)
}

fn progress_bar(done: u64, left: Option<u64>) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} step {pos}/{len}, {eta} left")?;
    Ok(ProgressBar::new(done + left.unwrap_or(0))
        .with_style(style)
        .with_position(done))
}
