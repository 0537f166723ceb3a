//! The input of a fine-tuning run: chats in packed rows, each of them once an epoch.
//!
//! ```text
//! torchrun --no-python --nproc-per-node 4 finetune --data chats.jsonl --length 2048 --global-batch 32 --epochs 3
//! ```

mod chat;
#[path = "../common/mod.rs"]
mod common;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use feedrail::formats::JsonLines;
use feedrail::prelude::*;
use feedrail::{Document, PackedBatch, PackedDataset, TooLong};
use serde_json::json;

use chat::{Chat, Template};
use common::{Log, Result};

/// Packs chats with the loss on the assistant's turns, for the rank in the environment.
#[derive(clap::Parser)]
struct Flags {
    /// JSON Lines of {"messages": [{"role": ..., "content": ...}]}
    #[arg(long, value_name = "FILE")]
    data: PathBuf,

    /// Tokens in a row
    #[arg(long, value_name = "N")]
    length: usize,

    /// Rows in a step, over all ranks
    #[arg(long, value_name = "N")]
    global_batch: std::num::NonZeroUsize,

    /// Passes over the chats
    #[arg(long, value_name = "N")]
    epochs: u64,

    /// A tokenizer.json. Without it, each byte is a token
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<PathBuf>,

    /// The id that ends a turn. Without it, the tokenizer's end of text, or 256
    #[arg(long, value_name = "ID")]
    eos: Option<u32>,

    /// What to do with a chat that is longer than a row
    #[arg(long, value_name = "RULE", default_value = "truncate")]
    too_long: Rule,

    /// Append a JSON line for each step, with the numbers of the records in each row
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Rule {
    Split,
    Truncate,
    Drop,
}

fn main() -> ExitCode {
    common::report(finetune(&common::flags()))
}

fn finetune(flags: &Flags) -> Result {
    let rank = Rank::from_env()?;
    let local_batch = common::local_batch(flags.global_batch.get(), rank)?;
    let documents = Arc::new(documents(flags)?);
    let lengths = documents.clone().pipeline().map(|chat| chat.tokens().len());
    let lengths: Vec<usize> = lengths.into_iter().collect::<feedrail::Result<_>>()?;
    let (chats, (rule, fate)) = (lengths.len(), flags.too_long.meaning());
    let rows = PackedDataset::new(documents, lengths, flags.length, 0)?
        .global_batch(flags.global_batch.get())
        .when_too_long(rule);
    if rows.is_empty() {
        let data = flags.data.display();
        return Err(format!("{data}: of {chats} chats, none is left to train on").into());
    }
    common::say(format!(
        "{chats} chats, of which {} are {fate}; {} steps an epoch, with {:.2}% padding",
        rows.too_long(),
        rows.steps_per_epoch(),
        100.0 * rows.padding()
    ))?;

    let plan = rows.shuffle().epochs(flags.epochs).shard(rank);
    let batches = plan.pipeline().batch(local_batch).collate().prefetch(2);
    let (control, mut learnt) = (batches.controller(), 0);
    let mut log = Log::open(flags.log.as_deref())?;
    for batch in batches {
        let batch = batch?;
        learnt += batch.loss_mask.iter().filter(|&&mask| mask > 0.0).count();
        log.append(&json!({ "step": control.step(), "records": records(&batch) }))?;
    }
    if learnt == 0 {
        eprintln!("warning: {rank} had no token of an assistant to learn; is --length too short?");
    }
    let steps = control.step();
    common::say(format!("{rank}: step {steps}, {learnt} tokens with a loss"))
}

/// Each chat, tagged with its record's number. It is read and tokenised when its row is.
fn documents(flags: &Flags) -> Result<impl Dataset<Item = Document<u32>> + use<>> {
    let template = match &flags.tokenizer {
        Some(path) => Template::open(path, flags.eos)?,
        None => Template::of_bytes(flags.eos),
    };
    let chats = JsonLines::<Chat>::open(&flags.data)?.indexed()?;
    Ok(feedrail::from_fn(chats.len(), move |number| -> Result<_> {
        let document = template.render(&chats.load(number)?);
        let document = document.map_err(common::about(&chats.path(number).unwrap_or_default()))?;
        Ok(document.with_tag(number as i64))
    }))
}

/// The tags of each row's chats.
fn records(batch: &PackedBatch<Tensor<u32>>) -> Vec<Vec<i64>> {
    let shape = batch.tokens.shape();
    let mut rows = vec![Vec::new(); shape[0]];
    for (&start, &tag) in batch.cumulative_lengths.iter().zip(batch.tags.iter()) {
        rows[start as usize / shape[1]].extend((tag >= 0).then_some(tag));
    }
    rows
}

impl Rule {
    fn meaning(self) -> (TooLong, &'static str) {
        match self {
            Self::Split => (TooLong::Split, "split"),
            Self::Truncate => (TooLong::Truncate, "truncated"),
            Self::Drop => (TooLong::Drop, "dropped"),
        }
    }
}
