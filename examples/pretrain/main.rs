//! The input of a language model's pretraining: mixed, shuffled, packed, and shared among ranks.
//!
//! ```text
//! torchrun --no-python --nproc-per-node 4 pretrain --steps 50 --save run
//! mpirun -n 2 pretrain --steps 100 --save run
//! ```
//!
//! `README.md` in this folder shows how to change the recipe at a restore.

#[path = "../common/mod.rs"]
mod common;
mod corpus;
mod earlier;
mod encoder;
mod flags;
mod recipe;

use std::process::ExitCode;

use feedrail::CheckpointFolder;
use feedrail::prelude::*;
use serde_json::json;

use common::{Log, Result};
use flags::Flags;

#[tokio::main]
async fn main() -> ExitCode {
    common::report(pretrain(common::flags()).await)
}

async fn pretrain(flags: Flags) -> Result {
    let (rank, interrupted) = (Rank::from_env()?, common::interrupted()?);
    let mut folder = (flags.save.as_ref()).map(|path| CheckpointFolder::new(path, rank).keep(3));
    let saved = saved_position(&flags, rank, folder.as_mut())?;
    let mut batches = recipe::open(&flags, rank, saved)?;
    let control = batches.controller();
    control.limit(flags.steps.saturating_sub(control.step()));
    batches.start()?;
    let stopper = control.clone();
    // Ranks that do not talk may stop at different steps, and then go on from the last that all
    // have saved. `examples/mpi` agrees on one.
    tokio::spawn(async move {
        interrupted.await;
        stopper.stop();
    });
    let mut log = Log::open(flags.log.as_deref())?;
    batches.skip_steps(flags.skip).await?;
    while let Some((batch, places)) = batches.try_next().await? {
        if flags.log.is_some() {
            let rows = Vec::from_iter(batch.tokens.rows());
            let mut line = json!({ "step": control.step(), "rows": rows });
            if flags.log_documents {
                line["documents"] = places.iter().map(ToString::to_string).collect();
            }
            log.append(&line)?;
        }
        if let Some(folder) = &mut folder
            && control.step() % flags.save_every == 0
        {
            // A trainer would give its share of the model as the bytes.
            folder.save(&batches.checkpoint(), &[])?;
        }
    }
    if let Some(folder) = &mut folder {
        folder.save(&batches.checkpoint(), &[])?;
    }
    common::say(format!(
        "{rank}: step {}, documents from each source {:?}",
        control.step(),
        batches.mixed()
    ))
}

/// The position to go on from: that in `--restore`, or else that in the folder of `--save`.
fn saved_position(
    flags: &Flags,
    rank: Rank,
    folder: Option<&mut CheckpointFolder>,
) -> Result<Option<Checkpoint>> {
    let saved = match (&flags.restore, folder) {
        (_, Some(folder)) if flags.restore.is_none() || flags.restore == flags.save => {
            folder.resume()?
        }
        (Some(other), folder) => {
            let saved = CheckpointFolder::new(other, rank).newest()?;
            folder.map(CheckpointFolder::start_afresh).transpose()?;
            saved
        }
        (None, _) => None,
    };
    match (saved, &flags.restore) {
        (None, Some(path)) => earlier::loose_checkpoints(path).map(Some),
        (saved, _) => Ok(saved.map(|saved| saved.checkpoint())),
    }
}
