//! Learns spoken digits from log-mel frames.

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code, reason = "this example saves no model")]
#[path = "../train/model.rs"]
mod model;
mod voices;

use std::path::PathBuf;
use std::process::ExitCode;

use feedrail::audio::{AudioFolder, Transform};
use feedrail::prelude::*;

use common::{Result, say};
use model::Model;

const BINS: usize = 24;
/// The model sees so many frames, spread evenly over a clip.
const FRAMES: usize = 16;

/// Trains on four fifths of the clips, and prints its accuracy on the rest.
#[derive(clap::Parser)]
struct Flags {
    /// A folder with a subfolder of clips for each of up to ten words. Without it, `espeak-ng` speaks
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,

    #[arg(long, value_name = "N", default_value_t = 12)]
    epochs: u64,
}

fn main() -> ExitCode {
    common::report(run(common::flags()))
}

fn run(flags: Flags) -> Result {
    let spoken = tempfile::tempdir()?;
    if flags.data.is_none() {
        voices::record(spoken.path(), 40)?;
    }
    let clips = AudioFolder::open(flags.data.as_deref().unwrap_or(spoken.path()))?;
    if clips.classes().len() > 10 {
        return Err(format!(
            "the model knows ten words, and not {}",
            clips.classes().len()
        )
        .into());
    }
    let (train, test) = clips
        .map(|(clip, label)| (clip, label as u8))
        .split(0.8, 0)?;
    let plain = Transform::kaldi(8_000, BINS);
    let augmented = plain.clone().speed([0.9, 1.0, 1.1]).gain(-6.0..=6.0);
    let augmented = augmented.frequency_masks(1, 3).time_masks(1, 0.1);

    let mut model = Model::new(FRAMES * BINS, 0);
    let samples = train
        .shuffle()
        .epochs(flags.epochs)
        .pipeline()
        .featurize(augmented);
    for (step, batch) in samples.batch(16).collate().into_iter().enumerate() {
        let ((frames, lengths), labels) = batch?;
        let (loss, gradient) = model.gradient(&inputs(&frames, &lengths), &labels);
        model.descend(&gradient, labels.len(), 0);
        if step % 40 == 0 {
            say(format_args!("step {step}: loss {loss:.3}"))?;
        }
    }

    let (mut right, count) = (0, test.len());
    for batch in test.pipeline().featurize(plain).batch(64).collate() {
        let ((frames, lengths), labels) = batch?;
        let inputs = inputs(&frames, &lengths);
        let guesses = inputs.chunks(FRAMES * BINS).map(|clip| model.predict(clip));
        right += guesses
            .zip(&*labels)
            .filter(|(guess, label)| guess == *label)
            .count();
    }
    say(format_args!("accuracy {:.3}", right as f64 / count as f64))
}

/// Stretches each clip of a padded batch to one length, and takes its loudness off.
fn inputs(frames: &Tensor<f32>, lengths: &[i64]) -> Vec<f32> {
    let mut inputs = Vec::new();
    for (clip, &len) in frames.rows().zip(lengths) {
        let loudest = clip.iter().copied().fold(f32::MIN, f32::max);
        for frame in (0..FRAMES).map(|at| at * len as usize / FRAMES) {
            let bins = &clip[frame * BINS..][..BINS];
            inputs.extend(
                bins.iter()
                    .map(|value| ((value - loudest) / 6.0 + 1.0).max(-1.0)),
            );
        }
    }
    inputs
}
