//! Raw texts and chats to packed rows: read, tokenise, pack and collate.

use std::path::Path;
use std::time::Instant;

use feedrail::formats::JsonLines;
use feedrail::{Chat, Tokenizer, TooLong};

use crate::common::{Result, Weighted};
use crate::measure;

#[derive(serde::Deserialize)]
struct Record {
    text: String,
}

pub fn run(began: Instant, sources: &[Weighted], tokenizer: &Path, batches: u64) -> Result {
    let mut tokenizer = Tokenizer::open(tokenizer)?;
    if let Some(end) = tokenizer.eos_id() {
        tokenizer = tokenizer.end_with(end);
    }
    let open = |source: &Weighted| {
        let records = JsonLines::<Record>::open(&source.path)?;
        Ok((records.shuffle().repeat().pipeline(), source.weight))
    };
    let sources: Vec<_> = sources.iter().map(open).collect::<Result<_>>()?;
    let texts = feedrail::mix(sources).map(|record| record.text);
    let rows = texts.tokenize(&tokenizer).pack(2048, 0);
    let sizes = rows.batch(16).collate().map(|batch| batch.tokens.len());
    measure(began, sizes, batches)
}

pub fn chats(began: Instant, data: &Path, model: &Path, batches: u64) -> Result {
    let chats = JsonLines::<Chat>::open(data)?.shuffle().repeat().pipeline();
    let rows = chats.tokenize(&Tokenizer::open(model)?).pack_whole(2048, 0);
    let steps = rows.when_too_long(TooLong::Truncate).batch(16).collate();
    let sizes = steps.map(|step| step.tags.iter().filter(|&&tag| tag >= 0).count());
    measure(began, sizes, batches)
}
