//! The input of a language model's pretraining: mixed, shuffled, packed, and shared among ranks.
//!
//! ```text
//! torchrun --no-python --nproc-per-node 4 pretrain --steps 50 --save step-50
//! mpirun -n 2 pretrain --steps 100 --restore step-50
//! ```

#[path = "../../common/mod.rs"]
mod common;
mod corpus;
mod flags;

use std::process::ExitCode;
use std::sync::Arc;

use feedrail::formats::Files;
use feedrail::prelude::*;
use serde_json::json;

use common::{Log, Result};
use corpus::{Corpus, Encoder};
use flags::Flags;

#[tokio::main]
async fn main() -> ExitCode {
    common::report(pretrain(common::flags()).await)
}

async fn pretrain(flags: Flags) -> Result {
    let (rank, interrupted) = (Rank::from_env()?, common::interrupted()?);
    if !flags.global_batch.is_multiple_of(rank.world_size()) {
        return Err(format!(
            "{} ranks cannot share a global batch of {}",
            rank.world_size(),
            flags.global_batch
        )
        .into());
    }
    let encoder = Arc::new(Encoder::new(&flags)?);
    let sources = flags
        .source
        .iter()
        .map(|source| Ok((Corpus::open(&source.path, &flags)?, source.weight)));
    let mut sources: Vec<(Corpus, f64)> = sources.collect::<Result<_>>()?;
    if sources.is_empty() {
        sources.push((Corpus::built_in(), 1.0));
    }

    let build = |in_blocks: bool| {
        let rows = feedrail::lanes(flags.lanes, rank, |lane| {
            let documents = sources
                .iter()
                .map(|(corpus, weight)| (corpus.documents(lane, in_blocks, &encoder), *weight));
            feedrail::ok(feedrail::mix(documents).pack(flags.length, 0))
        })?;
        let batches = rows
            .seed(flags.seed)
            .version(&encoder.version())
            .batch(flags.global_batch / rank.world_size())
            .collate();
        feedrail::ok(batches.prefetch(2))
    };
    let mut batches = build(
        sources
            .iter()
            .all(|(corpus, _)| corpus.suits_blocks(flags.lanes)),
    )?;
    if let Some(folder) = &flags.restore {
        let saved = Files::from_paths([folder])?;
        let saved = saved
            .paths()
            .filter(|path| path.extension().is_some_and(|end| end == "ckpt"));
        let saved: Vec<Checkpoint> = saved
            .map(Checkpoint::load)
            .collect::<feedrail::Result<_>>()?;
        let saved = Checkpoint::merge(saved).map_err(common::about(folder))?;
        if let Err(refusal) = batches.restore(&saved) {
            // A run that was begun with whole files dealt to its lanes must go on that way.
            batches = build(false)?;
            batches.restore(&saved).map_err(|_| refusal)?;
        }
    }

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
    while let Some(batch) = batches.try_next().await? {
        if flags.log.is_some() {
            log.append(
                &json!({ "step": control.step(), "rows": Vec::from_iter(batch.tokens.rows()) }),
            )?;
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
