//! Scatters each batch, takes a gradient on every device, and sums them on the first.
//!
//! By default four host devices stand for four GPUs.

mod common;
#[path = "common/kernels.rs"]
mod kernels;
#[path = "common/linear.rs"]
mod linear;

use std::process::ExitCode;

use feedrail::Rng;
use feedrail::prelude::*;

use common::Result;
use linear::{Floats, Linear};

const FEATURES: usize = 16;

/// Compares a data-parallel gradient with that of one device.
#[derive(clap::Parser)]
struct Flags {
    /// host or cuda:N, with commas
    #[arg(long, value_delimiter = ',', default_value = "host,host,host,host")]
    device: Vec<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    common::report(compare(common::flags()).await)
}

async fn compare(flags: Flags) -> Result {
    let devices = common::devices(&flags.device)?;
    let (shared, alone) = (gradients(&devices).await?, gradients(&devices[..1]).await?);
    for (step, (shared, alone)) in shared.iter().zip(&alone).enumerate() {
        // Floats that are summed in another order differ in their last bits.
        let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-4 * b.abs().max(1.0);
        if !shared.iter().zip(alone.iter()).all(is_close) {
            return Err(format!("step {step}: {shared:?} is not {alone:?}").into());
        }
    }
    common::say(format!(
        "matched {} steps on {} devices",
        shared.len(),
        devices.len()
    ))
}

/// The gradient of each batch. The last has three rows, which leaves a fourth device idle.
async fn gradients(devices: &[Device]) -> Result<Vec<Tensor<f32>>> {
    let mut rng = Rng::new(7);
    let mut draw = || std::array::from_fn::<f32, FEATURES, _>(|_| rng.range(-1.0..1.0));
    let weights = feedrail::broadcast(Tensor::from(draw().to_vec()), devices)?;
    let samples = InMemory::from_iter((0..203).map(|_| (draw(), draw()[0])));
    let mut batches = samples.in_order().batches(10).scatter(devices);

    let replicas = devices.iter().map(Linear::on).collect::<Result<Vec<_>>>()?;
    let gradient = |index: usize, (x, y): (Floats, Floats)| -> Result<Floats> {
        let mut out = devices[index].zeros(&[FEATURES])?;
        replicas[index].gradient(&x, &y, &weights[index], &mut out)?;
        Ok(out)
    };
    let mut sums = Vec::new();
    let mut sink = DeviceSink::new(devices, |parts: Vec<(Floats, Floats)>| -> Result {
        let each = (0..).zip(parts).map(|(index, part)| gradient(index, part));
        let add = |sum: &mut Floats, part: &Floats| replicas[0].add(sum, 1.0, part);
        sums.push(
            devices[0]
                .reduce(each.collect::<Result<_>>()?, add)?
                .readback()?,
        );
        Ok(())
    });
    sink.run(&mut batches).await?;
    Ok(futures::future::try_join_all(sums).await?)
}
