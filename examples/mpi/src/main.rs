//! Trains the digits model on several ranks. See `README.md`.

#[path = "../../common/mod.rs"]
mod common;
#[path = "../../train/digits.rs"]
mod digits;
#[path = "../../train/model.rs"]
mod model;
#[path = "../../train/saved.rs"]
mod saved;

use std::path::PathBuf;
use std::process::ExitCode;

use feedrail::prelude::*;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use serde_json::json;

use common::{Log, Result, say};
use model::Model;

const GLOBAL_BATCH: usize = 32;

/// Trains a small network on several ranks.
#[derive(clap::Parser)]
struct Flags {
    /// Passes over the training data
    #[arg(long, value_name = "N", default_value_t = 40)]
    epochs: u64,

    /// Where rank 0 saves; restored if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,

    /// The last rank asks all to stop after this many steps of this run
    #[arg(long, value_name = "STEPS")]
    stop_after: Option<u64>,

    /// Rank 0 appends a JSON line for each step, with the samples of all ranks
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

fn main() -> ExitCode {
    let flags = common::flags();
    // feedrail's threads never call MPI.
    let Some((universe, _)) = mpi::initialize_with_threading(mpi::Threading::Funneled) else {
        return common::report(Err("MPI did not start".into()));
    };
    let result = train(&flags, &universe.world());
    if result.is_err() {
        // The other ranks may be waiting in an all-reduce.
        common::report(result);
        universe.world().abort(1);
    }
    ExitCode::SUCCESS
}

fn train(flags: &Flags, world: &SimpleCommunicator) -> Result {
    let signals = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let interrupted = signals.spawn(signals.block_on(async { common::interrupted() })?);
    let rank = Rank::from_env()?;
    if rank.world_size() != world.size() as usize || !GLOBAL_BATCH.is_multiple_of(rank.world_size())
    {
        return Err(format!("{rank}: the ranks must be MPI's, and divide {GLOBAL_BATCH}").into());
    }

    let (training, held_out) = digits::load()?.split(0.8, 0)?;
    let pixels = training.load(0)?.0.len();
    let mut batches = training
        .shuffle()
        .shard(rank)
        .epochs(flags.epochs)
        .pipeline()
        .with_rng()
        .map(|((image, label, row), mut rng)| (digits::augment(&image, &mut rng), label, row))
        .batch(GLOBAL_BATCH / rank.world_size())
        // The ranks' gradients are averaged, so each must be from as many samples.
        .drop_last()
        .collate()
        .prefetch(4);
    let mut model = Model::new(pixels, 0);
    if let Some(path) = &flags.checkpoint
        && let Some((position, trained)) = saved::load(path, pixels)?
    {
        batches.restore(&position)?;
        model = trained;
    }

    let (control, is_first) = (batches.controller(), rank.index() == 0);
    let mut log = Log::open(flags.log.as_deref().filter(|_| is_first))?;
    let is_last = rank.index() + 1 == rank.world_size();
    let last_step = flags
        .stop_after
        .filter(|_| is_last)
        .map(|steps| control.step() + steps);
    while let Some((images, labels, rows)) = batches.blocking_next().transpose()? {
        // The wish to stop travels with the gradient, so all ranks learn of it at the same step.
        let wants_to_stop =
            interrupted.is_finished() || last_step.is_some_and(|last| control.step() >= last);
        let (_, mut ours) = model.gradient(&images, &labels);
        ours.push(wants_to_stop.into());
        let mut total = vec![0.0; ours.len()];
        world.all_reduce_into(&ours, &mut total, SystemOperation::sum());
        if total.pop() > Some(0.0) {
            control.stop();
        }
        total
            .iter_mut()
            .for_each(|slope| *slope /= rank.world_size() as f32);
        model.descend(&total, GLOBAL_BATCH, control.epoch());

        if flags.log.is_some() {
            let mut samples = [0usize; GLOBAL_BATCH];
            world.all_gather_into(&*rows, &mut samples[..]);
            samples.sort();
            log.append(&json!({ "step": control.step(), "samples": samples }))?;
        }
    }
    if !is_first {
        return Ok(());
    }
    // A sharded plan's checkpoint is the same on every rank.
    if let Some(path) = &flags.checkpoint {
        saved::save(path, batches.checkpoint(), &model)?;
    }
    if control.status() == Status::Stopped {
        return say(format!("stopped at step {}", control.step()));
    }
    let total = held_out.len();
    let marks = held_out
        .pipeline()
        .map(move |(image, label, _)| usize::from(model.predict(&image) == label));
    let right: usize = marks.into_iter().sum::<feedrail::Result<_>>()?;
    say(format!("accuracy {:.3}", right as f64 / total as f64))
}
