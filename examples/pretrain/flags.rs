use std::num::NonZero;
use std::path::PathBuf;
use std::str::FromStr;

use feedrail::formats::Files;

use crate::common::Weighted;

/// Mixes, shuffles and packs documents, for the rank in the environment.
#[derive(clap::Parser)]
pub struct Flags {
    /// Raw u16 tokens, or JSON Lines or Parquet with a `text` field. With none, some Shakespeare.
    /// A source without a name goes by its place in the list
    #[arg(long, value_name = "[NAME=]PATH:WEIGHT")]
    pub source: Vec<Source>,

    /// Make the weights count tokens, and not documents
    #[arg(long)]
    pub weigh_tokens: bool,

    /// Tokens in a row
    #[arg(long, value_name = "N", default_value_t = 256)]
    pub length: usize,

    /// Rows in a step, over all ranks
    #[arg(long, value_name = "N", default_value_t = 16)]
    pub global_batch: usize,

    /// The world size must divide this, now and after any restore
    #[arg(long, value_name = "N", default_value_t = 8)]
    pub lanes: usize,

    /// Stop when the step counter reaches this
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub steps: u64,

    /// Seeds the shuffles and the mix
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// The id that ends a document. Without it, token files are cut into equal pieces,
    /// and text ends with the tokenizer's <|endoftext|>, or with 256
    #[arg(long, value_name = "ID")]
    pub eos: Option<u32>,

    /// A tokenizer.json for text. Without it, each byte is a token
    #[arg(long, value_name = "FILE")]
    pub tokenizer: Option<PathBuf>,

    /// Keep the last three steps in this folder, and go on from its newest
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,

    /// Steps between saves. The last step is always saved
    #[arg(long, value_name = "N", default_value = "1000")]
    pub save_every: NonZero<u64>,

    /// Go on from the newest step in this folder instead
    #[arg(long, value_name = "DIR")]
    pub restore: Option<PathBuf>,

    /// Accept new weights and sources, appended files, and another length and global batch.
    /// Token files need --eos to be appended to
    #[arg(long)]
    pub allow_changes: bool,

    /// Move a run that began under an earlier release's order to today's
    #[arg(long)]
    pub upgrade_order: bool,

    /// Pass over this many steps first, as after a spike in the loss
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub skip: u64,

    /// Append a JSON line for each step
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,

    /// Also log where each of the step's documents is stored
    #[arg(long, requires = "log")]
    pub log_documents: bool,
}

#[derive(Clone)]
pub struct Source {
    pub name: Option<String>,
    pub files: Weighted,
}

impl FromStr for Source {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let whole: Weighted = text.parse()?;
        // A path may have an `=` of its own, as in `lang=en/part.jsonl`.
        let is_name = |name: &str| !name.contains(['/', ':']) && Files::find(&whole.path).is_err();
        Ok(match text.split_once('=') {
            Some((name, rest)) if is_name(name) => Self {
                name: Some(name.into()),
                files: rest.parse()?,
            },
            _ => Self {
                name: None,
                files: whole,
            },
        })
    }
}
