//! Builds the pipeline that the flags describe, and restores it.

use feedrail::prelude::*;
use feedrail::{PackedBatch, Place, ResumablePipeline};

use crate::common::{self, Result};
use crate::corpus::Corpus;
use crate::earlier::Earlier;
use crate::encoder::Encoder;
use crate::flags::Flags;

/// Each step's rows, and where their documents are stored.
pub type Batches = ResumablePipeline<(PackedBatch<Tensor<u32>>, Vec<Place>)>;

pub fn open(flags: &Flags, rank: Rank, saved: Option<Checkpoint>) -> Result<Batches> {
    let Some(mut checkpoint) = saved else {
        return build(flags, rank, Earlier::default());
    };
    let earlier = Earlier::of(&checkpoint, flags.source.is_empty())?;
    let mut batches = build(flags, rank, earlier)?;
    if flags.allow_changes {
        checkpoint = checkpoint.allow_mix_change().allow_appended_files();
        checkpoint = checkpoint.allow_row_length_change().allow_batch_change();
    }
    if flags.upgrade_order {
        checkpoint = checkpoint.upgrade_order();
    }
    let restored = batches.restore(&checkpoint);
    restored.map_err(|refusal| explain(refusal.to_string(), flags))?;
    Ok(batches)
}

fn build(flags: &Flags, rank: Rank, earlier: Earlier) -> Result<Batches> {
    let local_batch = common::local_batch(flags.global_batch, rank)?;
    let encoder = Encoder::new(flags, earlier)?;
    let mut sources = Vec::new();
    for (number, source) in flags.source.iter().enumerate() {
        let name = source.name.clone().unwrap_or(format!("{number:03}"));
        let corpus = Corpus::open(&source.files.path, flags, earlier)?;
        sources.push((name, corpus, source.files.weight));
    }
    if sources.is_empty() {
        sources.push(("play".to_owned(), Corpus::built_in(), 1.0));
    }

    let rows = feedrail::lanes(flags.lanes, rank, |lane| {
        let mut documents = feedrail::mix(sources.iter().map(|(name, corpus, weight)| {
            (name, corpus.documents(lane, &encoder, earlier), *weight)
        }));
        if flags.weigh_tokens {
            documents = documents.weigh_by(Vec::len);
        }
        feedrail::ok(documents.pack(flags.length, 0))
    })?;
    let rows = rows.seed(flags.seed).version(&encoder.version());
    let batches = rows.batch(local_batch).collate().with_places();
    Ok(batches.prefetch(2).boxed_resumable())
}

/// Adds to a refusal what it means for the flags.
fn explain(mut refusal: String, flags: &Flags) -> String {
    if refusal.contains("accepts that") && !flags.allow_changes {
        refusal += "\nhint: --allow-changes accepts a new recipe";
    }
    if refusal.contains("windows of") {
        refusal += "\nhint: without --eos, token files cannot be appended to";
    }
    refusal
}
