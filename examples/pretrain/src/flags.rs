use std::path::PathBuf;
use std::str::FromStr;

/// Mixes, shuffles and packs documents, for the rank in the environment.
#[derive(clap::Parser)]
pub struct Flags {
    /// Raw u16 tokens, or JSON Lines with a `text` field. With none, some Shakespeare
    #[arg(long, value_name = "PATH:WEIGHT")]
    pub source: Vec<Weighted>,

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

    /// The id that ends a document. Without it, token files are cut into pieces of a
    /// row's length, and text ends with the tokenizer's <|endoftext|>, or with 256
    #[arg(long, value_name = "ID")]
    pub eos: Option<u32>,

    /// A tokenizer.json for text. Without it, each byte is a token
    #[arg(long, value_name = "FILE")]
    pub tokenizer: Option<PathBuf>,

    /// Write this rank's checkpoint into this folder. Use a new one for another world size
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,

    /// Merge all the checkpoints in this folder, and go on from them
    #[arg(long, value_name = "DIR")]
    pub restore: Option<PathBuf>,

    /// Append a JSON line for each step
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Weighted {
    pub path: String,
    pub weight: f64,
}

impl FromStr for Weighted {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(path, weight): (&str, &str)| {
            Some(Self {
                path: path.into(),
                weight: weight.parse().ok()?,
            })
        };
        text.rsplit_once(':')
            .and_then(parse)
            .ok_or("expected a path and a weight, as in web.bin:0.7")
    }
}
