//! Measures how fast batches arrive. `benches/peers/README.md` describes each case.

#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "vision")]
mod images;
mod table;
#[cfg(feature = "tokenize")]
mod text;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use feedrail::formats::{TokenWidth, Tokens};
use feedrail::prelude::*;
use serde_json::json;

use common::Result;

/// Measures how fast batches arrive. Images need `--features vision`, sound `audio`, Parquet
/// `parquet`, and text `tokenize`.
#[derive(clap::Parser)]
enum Case {
    /// Shuffled windows of 2,048 raw u16 tokens, in batches of 32, as i64. It counts tokens
    Tokens {
        file: PathBuf,

        /// Batches to take, the first included
        #[arg(long, value_name = "N", default_value_t = 20_000)]
        batches: u64,
    },

    /// Batches of 8,192 rows of the Parquet or headerless TSV files in a folder. It counts rows
    ///
    /// The columns are `label`, `I1` to `I13`, `C1` to `C26`, and the lists `hist` and `tags`
    Table {
        folder: PathBuf,

        /// Shuffle the blocks, and the rows within a window
        #[arg(long)]
        shuffle: bool,

        /// Batches to take, the first included. The files are repeated as needed
        #[arg(long, value_name = "N", default_value_t = 1024)]
        batches: u64,
    },

    /// A mix of JSON Lines, tokenised and packed into rows of 2,048, in batches of 16. It counts tokens
    #[cfg(feature = "tokenize")]
    Text {
        /// Files or a folder of records with a `text` field, which are repeated as needed
        #[arg(long, value_name = "PATH:WEIGHT", required = true, num_args = 1..)]
        source: Vec<common::Weighted>,

        /// A tokenizer.json. Each document ends with its end of text, if it has one
        #[arg(long, value_name = "FILE")]
        tokenizer: PathBuf,

        /// Batches to take, the first included
        #[arg(long, value_name = "N", default_value_t = 1024)]
        batches: u64,
    },

    /// JSON Lines of chats, through a model's template, packed whole as the text is. It counts chats
    #[cfg(feature = "tokenize")]
    Chats {
        data: PathBuf,

        /// A model's folder
        #[arg(long, value_name = "MODEL")]
        tokenizer: PathBuf,

        /// Batches to take, the first included
        #[arg(long, value_name = "N", default_value_t = 2048)]
        batches: u64,
    },

    /// The clips below a folder as 80 log-mel bins at 16 kHz, in padded batches of 8. It counts seconds
    /// of sound
    #[cfg(feature = "audio")]
    Audio {
        folder: PathBuf,

        /// Batches to take, the first included. The files are repeated as needed
        #[arg(long, value_name = "N", default_value_t = 256)]
        batches: u64,
    },

    /// Random resized crops to 224, flipped, in batches of 64, of the JPEGs below a folder
    #[cfg(feature = "vision")]
    Images {
        folder: PathBuf,

        /// Keep up to this much of the decoded images, and measure from the second epoch on
        #[arg(long, value_name = "MIB")]
        cache: Option<usize>,

        #[command(flatten)]
        flags: images::Flags,
    },

    /// The same, of the JPEGs in tar shards
    #[cfg(feature = "vision")]
    Shards {
        pattern: PathBuf,

        #[command(flatten)]
        flags: images::Flags,
    },
}

fn main() -> ExitCode {
    common::report(run(common::flags()))
}

fn run(case: Case) -> Result {
    let began = Instant::now();
    match case {
        #[cfg(feature = "vision")]
        Case::Images {
            folder,
            cache,
            flags,
        } => images::from_folder(began, &folder, cache, &flags),
        #[cfg(feature = "vision")]
        Case::Shards { pattern, flags } => images::from_shards(began, &pattern, &flags),
        Case::Table {
            folder,
            shuffle,
            batches,
        } => table::run(began, &folder, shuffle, batches),
        #[cfg(feature = "tokenize")]
        Case::Text {
            source,
            tokenizer,
            batches,
        } => text::run(began, &source, &tokenizer, batches),
        #[cfg(feature = "tokenize")]
        Case::Chats {
            data,
            tokenizer,
            batches,
        } => text::chats(began, &data, &tokenizer, batches),
        #[cfg(feature = "audio")]
        Case::Audio { folder, batches } => {
            use feedrail::audio::{AudioFolder, Transform};

            let clips = AudioFolder::unlabelled(folder)?
                .shuffle()
                .repeat()
                .pipeline();
            let clips = clips.map(|(clip, _)| (clip.clone(), clip.seconds()));
            let frames = clips
                .featurize(Transform::log_mel(16_000, 80))
                .batch(8)
                .collate();
            measure_amounts(
                began,
                frames.map(|(_, seconds)| seconds.iter().sum()),
                batches,
            )
        }
        Case::Tokens { file, batches } => {
            let windows = Tokens::open(file, TokenWidth::U16)?.windows::<i64>(2048)?;
            measure(
                began,
                windows
                    .shuffle()
                    .repeat()
                    .batches(32)
                    .map(|batch| batch.len()),
                batches,
            )
        }
    }
}

/// Takes `batches` sizes. The rate counts from the second, as the first includes the start.
fn measure(began: Instant, sizes: Pipeline<impl Stage<Item = usize>>, batches: u64) -> Result {
    measure_amounts(began, sizes.map(|size| size as f64), batches)
}

fn measure_amounts(
    began: Instant,
    mut sizes: Pipeline<impl Stage<Item = f64>>,
    batches: u64,
) -> Result {
    if batches < 2 {
        return Err("a rate needs two batches at least".into());
    }
    sizes.blocking_next().transpose()?;
    let first = Instant::now();
    let total: f64 = sizes
        .by_ref()
        .take(batches - 1)
        .blocking()
        .sum::<feedrail::Result<_>>()?;
    common::say(json!({
        "per_second": total / first.elapsed().as_secs_f64(),
        "first_batch_ms": (first - began).as_secs_f64() * 1e3,
    }))
}
