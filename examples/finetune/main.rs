//! The input of a fine-tuning run: chats in packed rows, each of them once an epoch.
//!
//! ```text
//! torchrun --no-python --nproc-per-node 4 finetune --data chats.jsonl --tokenizer SmolLM2-135M-Instruct --length 2048 --global-batch 32 --epochs 3
//! ```

mod bytes;
mod chats;
#[path = "../common/mod.rs"]
mod common;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use feedrail::prelude::*;
use feedrail::{PackedBatch, PackedDataset, TooLong};
use serde_json::json;

use chats::Chats;
use common::{Log, Result, about};

/// Packs chats with the loss on the assistant's turns, for the rank in the environment.
#[derive(clap::Parser)]
struct Flags {
    /// JSON Lines of {"messages": [{"role": ..., "content": ...}]}. With a tokenizer, also
    /// ShareGPT's and Alpaca's layouts, and prompts with completions
    #[arg(long, value_name = "FILE")]
    data: PathBuf,

    /// Tokens in a row
    #[arg(long, value_name = "N", default_value = "2048")]
    length: usize,

    /// Rows in a step, over all ranks
    #[arg(long, value_name = "N", default_value = "32")]
    global_batch: std::num::NonZeroUsize,

    /// Passes over the chats
    #[arg(long, value_name = "N", default_value = "1")]
    epochs: u64,

    /// A model's folder or hf://OWNER/NAME, whose chat template is used. With a lone tokenizer.json,
    /// a turn is its role, a colon, its text and an end token. Without it, each byte is a token
    #[arg(long, value_name = "MODEL")]
    tokenizer: Option<PathBuf>,

    /// A Jinja chat template, in place of the model's
    #[cfg(feature = "tokenize")]
    #[arg(
        long,
        value_name = "FILE",
        requires = "tokenizer",
        conflicts_with = "eos"
    )]
    template: Option<PathBuf>,

    /// The date for a template that writes one. Give it for a run that must repeat
    #[cfg(feature = "tokenize")]
    #[arg(long, value_name = "YYYY-MM-DD", default_value = "today")]
    date: String,

    /// The id that ends a turn where there is no template. Without it, the end of text, or 256
    #[arg(long, value_name = "ID")]
    eos: Option<u32>,

    /// What to do with a chat that is longer than a row
    #[arg(long, value_name = "RULE", default_value = "truncate")]
    too_long: Rule,

    /// Append a JSON line for each step, with the numbers of the records in each row
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,

    /// Write a JSON line for each chat before packing, with its record's number, its ids and its mask
    #[arg(long, value_name = "FILE")]
    dump: Option<PathBuf>,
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
    let documents = Arc::new(chats::open(flags)?);
    let lengths = lengths(&documents, flags)?;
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

/// Tokenises each chat for its length, and dumps it if that was asked for.
fn lengths(documents: &Arc<Chats>, flags: &Flags) -> Result<Vec<usize>> {
    let mut dump = match &flags.dump {
        Some(path)
            if path
                .canonicalize()
                .is_ok_and(|path| flags.data.canonicalize().is_ok_and(|data| path == data)) =>
        {
            return Err("--dump would overwrite the data".into());
        }
        Some(path) => Some((
            BufWriter::new(File::create(path).map_err(about(path))?),
            path,
        )),
        None => None,
    };
    let mut lengths = Vec::new();
    for chat in documents.clone().pipeline() {
        let chat = chat?;
        lengths.push(chat.tokens().len());
        if let Some((file, path)) = &mut dump {
            let mask = chat.loss_mask().unwrap_or_default().iter();
            let (record, ids) = (chat.tag(), chat.tokens());
            let mask = Vec::from_iter(mask.map(|&has_loss| u8::from(has_loss)));
            writeln!(
                file,
                r#"{{"record": {record}, "ids": {ids:?}, "mask": {mask:?}}}"#
            )
            .map_err(about(path))?;
        }
    }
    if let Some((mut file, path)) = dump {
        file.flush().map_err(about(path))?;
    }
    Ok(lengths)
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
