//! Raw text to packed rows: read, mix, tokenise, pack and collate.

use std::path::Path;
use std::time::Instant;

use feedrail::Tokenizer;
use feedrail::formats::JsonLines;

use crate::common::{Result, Weighted};
use crate::measure;

#[derive(serde::Deserialize)]
struct Record {
    text: String,
}

pub fn run(began: Instant, sources: &[Weighted], tokenizer: &Path, batches: u64) -> Result {
    let mut tokenizer = Tokenizer::open(tokenizer)?;
    if let Some(end) = tokenizer.id("<|endoftext|>") {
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
