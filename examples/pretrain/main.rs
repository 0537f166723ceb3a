//! The input of a language model's pretraining: mixed, shuffled, packed, and shared among ranks.
//!
//! ```text
//! torchrun --no-python --nproc-per-node 4 pretrain --steps 50 --save step-50
//! mpirun -n 2 pretrain --steps 100 --restore step-50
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
    let mut batches = recipe::open(&flags, rank)?;
    let control = batches.controller();
    control.limit(flags.steps.saturating_sub(control.step()));
    batches.start()?;
    let stopper = control.clone();
    // Ranks that do not talk may stop at different steps. `examples/mpi` agrees on one.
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
    }
    if let Some(folder) = &flags.save {
        batches
            .checkpoint()
            .save(folder.join(format!("rank-{}.ckpt", rank.index())))?;
    }
    common::say(format!(
        "{rank}: step {}, documents from each source {:?}",
        control.step(),
        batches.mixed()
    ))
}
