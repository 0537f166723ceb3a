//! Shows what feedrail reads from a file, a folder, a pattern or a URL: a JSON line a sample.
//!
//! Parquet, Arrow, URLs and images need their features, as in `--all-features`.

mod arrays;
#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "vision")]
mod images;
mod json;
mod order;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use feedrail::BoxPipeline;
use feedrail::formats::{Csv, FileFormat, Files, JsonLines, Sample, TextLines, WebDataset};
use feedrail::prelude::*;
use serde::Serialize;

use arrays::Dtype;
use common::Result;
use json::Json;
use order::Order;

/// Prints each sample as a line of JSON.
#[derive(clap::Parser)]
struct Flags {
    /// A file, a folder, a pattern, a URL, or the prefix of Megatron's two files
    files: PathBuf,

    /// Read this config of the data set's README, and not the default one
    #[arg(long, value_name = "NAME")]
    config: Option<String>,

    /// Read only this split, such as train or val
    #[arg(long, value_name = "NAME")]
    split: Option<String>,

    /// Stop after this many samples
    #[arg(long, value_name = "N")]
    limit: Option<u64>,

    /// Shuffle the samples, as well as their format allows
    #[arg(long, value_name = "SEED")]
    shuffle: Option<u64>,

    /// Print only the share of the rank that the environment names; each sample is in one share
    #[arg(long)]
    share: bool,

    /// The format, if the content and the name do not tell
    #[arg(long, value_name = "F", ignore_case = true)]
    format: Option<Format>,

    /// The list that holds the records of a JSON object; repeat it for one that lies deeper
    #[arg(long, value_name = "NAME")]
    field: Vec<String>,

    /// The array to read from safetensors or .npz files
    #[arg(long, value_name = "NAME", conflicts_with = "dtype")]
    array: Option<String>,

    /// The width of token ids, which are then printed in windows
    #[arg(long)]
    dtype: Option<Dtype>,

    /// Tokens in a window; the last may have fewer
    #[arg(long, value_name = "N", default_value_t = 2048)]
    window: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "tar")]
    Webdataset,
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    #[value(alias = "txt", alias = "lines")]
    Text,
    #[value(alias = "tsv")]
    Csv,
    Parquet,
    #[value(alias = "feather")]
    Arrow,
    #[value(alias = "idx", alias = "npz", alias = "safetensors")]
    Npy,
    Tokens,
    Megatron,
    #[value(alias = "images")]
    Image,
}

type Lines = BoxPipeline<String>;

fn main() -> ExitCode {
    common::report(
        inspect(common::flags()).map_err(|error| match error.to_string() {
            text if text.contains("`Files::config`") || text.contains("`Files::split`") => {
                format!("{text}\nHere, --config NAME and --split NAME choose among the files")
                    .into()
            }
            text if text.contains("`field(") => {
                format!("{text}\nHere, --field NAME chooses the list").into()
            }
            _ => error,
        }),
    )
}

fn inspect(flags: Flags) -> Result {
    let mut out = BufWriter::new(io::stdout().lock());
    for line in open(&flags)?.take(flags.limit.unwrap_or(u64::MAX)) {
        writeln!(out, "{}", line?)?;
    }
    Ok(out.flush()?)
}

fn open(flags: &Flags) -> Result<Lines> {
    let mut files =
        Files::find(&flags.files).or_else(|error| arrays::index_at(&flags.files).ok_or(error))?;
    if let Some(config) = &flags.config {
        files = files.config(config)?;
    }
    if let Some(split) = &flags.split {
        files = files.split(split)?;
    }
    files.check()?;
    let format = match (flags.format, flags.dtype) {
        (Some(format), _) => format,
        (None, Some(_)) => Format::Tokens,
        (None, None) if flags.array.is_some() => Format::Npy,
        (None, None) => match files
            .format()
            .map_err(|error| format!("{error}; try --format"))?
        {
            FileFormat::WebDataset => Format::Webdataset,
            FileFormat::JsonLines => Format::Jsonl,
            FileFormat::Csv => Format::Csv,
            FileFormat::Parquet => Format::Parquet,
            FileFormat::Arrow => Format::Arrow,
            FileFormat::Array | FileFormat::Safetensors | FileFormat::Npz => Format::Npy,
            FileFormat::Megatron => Format::Megatron,
            FileFormat::Tokens => Format::Tokens,
            FileFormat::Image => Format::Image,
            _ => Format::Text,
        },
    };
    let (seed, rank) = (flags.shuffle, flags.share.then(Rank::from_env).transpose()?);
    let order = Order { seed, rank };
    Ok(match format {
        Format::Webdataset => lines(order.of_stream(WebDataset::open(files)?).map(summary)),
        Format::Jsonl => {
            let (records, path) = (JsonLines::<Json>::open(files)?, flags.field.iter());
            lines(order.of_stream(path.fold(records, |records, name| records.field(name))))
        }
        Format::Text => lines(order.of_stream(TextLines::open(files)?)),
        Format::Csv => lines(order.of_stream(Csv::<Json>::open(files)?)),
        Format::Npy => arrays::rows(&files, flags.array.as_deref(), order)?,
        Format::Tokens => match flags.dtype {
            Some(dtype) => arrays::windows(files, dtype, flags.window, order)?,
            None => arrays::documents(files, order).map_err(|error| {
                format!("{error}\nRaw token ids need their width, such as --dtype u16")
            })?,
        },
        Format::Megatron => arrays::documents(files, order)?,
        #[cfg(feature = "parquet")]
        Format::Parquet => lines(order.of_stream(feedrail::formats::Parquet::<Json>::open(files)?)),
        #[cfg(feature = "arrow")]
        Format::Arrow => lines(order.of_stream(feedrail::formats::Arrow::<Json>::open(files)?)),
        #[cfg(feature = "vision")]
        Format::Image => match flags.split.as_ref().or(flags.config.as_ref()) {
            Some(_) => {
                images::describe(&images::split_folder(&flags.files, &files), &files, order)?
            }
            None => images::describe(&flags.files, &files, order)?,
        },
        #[allow(unreachable_patterns)]
        _ => return Err("this format needs a feature that is off; run with --all-features".into()),
    })
}

fn lines<S: Stage<Item: Serialize>>(samples: Pipeline<S>) -> Lines {
    samples
        .try_map(|sample| serde_json::to_string(&sample))
        .boxed()
}

fn summary(sample: Sample) -> Json {
    let fields = sample
        .fields()
        .map(|(name, bytes)| (name.to_owned(), Json::Plain(bytes.len().into())));
    let key = ("key".to_owned(), Json::Plain(sample.key().into()));
    Json::Object(vec![
        key,
        ("fields".to_owned(), Json::Object(fields.collect())),
    ])
}
