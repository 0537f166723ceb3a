//! Trains a linear model by replaying a CUDA graph, and again by launching each kernel. The two must
//! end with the same weights.

mod common;
#[path = "common/kernels.rs"]
mod kernels;
#[path = "common/linear.rs"]
mod linear;

use std::process::ExitCode;
use std::time::Instant;

use feedrail::prelude::*;
use feedrail::{GraphStep, Rng};

use common::Result;
use linear::{Floats, Linear};

const FEATURES: usize = 8;
const BATCH: usize = 16;

/// Compares training by graph replay with training by plain launches.
#[derive(clap::Parser)]
struct Flags {
    /// host, cuda:N or auto
    #[arg(long, default_value = "auto")]
    device: String,

    /// Steps to take each way
    #[arg(long, value_name = "N", default_value_t = 200)]
    steps: u64,

    /// Updates in each step, of two kernels each
    #[arg(long, value_name = "N", default_value_t = 4)]
    updates: usize,
}

/// All that a step writes. It is allocated before the first step.
struct Model {
    linear: Linear,
    weights: Floats,
    gradient: Floats,
    updates: usize,
}

impl Model {
    fn step(&mut self, (x, y): &(Floats, Floats)) -> Result {
        for _ in 0..self.updates {
            (self.linear).gradient(x, y, &self.weights, &mut self.gradient)?;
            (self.linear).add(&mut self.weights, -0.001, &self.gradient)?;
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    common::report(compare(common::flags()))
}

fn compare(flags: Flags) -> Result {
    let device: Device = flags.device.parse()?;
    let new_model = || -> Result<Model> {
        Ok(Model {
            linear: Linear::on(&device)?,
            weights: device.zeros(&[FEATURES])?,
            gradient: device.zeros(&[FEATURES])?,
            updates: flags.updates,
        })
    };
    let mut rng = Rng::new(7);
    let samples = InMemory::from_iter((0..10_000).map(|_| {
        let x: [f32; FEATURES] = std::array::from_fn(|_| rng.range(-1.0..1.0));
        (x, x.iter().sum::<f32>() + rng.range(-0.1..0.1))
    }));
    let batches = || {
        let batches = samples.clone().shuffle().repeat().batches(BATCH);
        let batches = batches.drop_last().to_device(&device);
        batches.controller().limit(flags.steps);
        batches
    };

    let (mut step, began) = (GraphStep::new(new_model()?, Model::step), Instant::now());
    DeviceSink::new(&device, |batch| step.run(batch))
        .blocking_run(&mut batches().fixed_buffers())?;
    let replayed = began.elapsed();

    let (mut model, began) = (new_model()?, Instant::now());
    DeviceSink::new(&device, |batch| model.step(&batch)).blocking_run(&mut batches())?;
    let launched = began.elapsed();

    let [ours, plain] =
        [step.state(), &model].map(|model| model.weights.readback()?.blocking_wait());
    let (ours, plain) = (ours?, plain?);
    if ours != plain {
        return Err(format!("the graph gave {:?}, and not {:?}", &*ours, &*plain).into());
    }
    common::say(format!(
        "{replayed:.1?} by replay, {launched:.1?} by launches"
    ))?;
    common::say(format!(
        "matched after {} steps: {:.2?}",
        flags.steps, &*ours
    ))
}
