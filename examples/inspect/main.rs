//! Shows what feedrail reads from a file, a folder, a pattern or a URL: a JSON line a sample.
//!
//! Parquet, URLs and images need their features, as in `--all-features`.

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
use feedrail::formats::{
    Array, Csv, FileFormat, Files, JsonLines, Number, Sample, TextLines, TokenWidth, Tokens,
    WebDataset,
};
use feedrail::prelude::*;
use feedrail::{BoxPipeline, ErrorKind};
use serde::Serialize;
use serde_json::json;

use common::Result;
use json::Json;
use order::Order;

/// Prints each sample as a line of JSON.
#[derive(clap::Parser)]
struct Flags {
    /// A file, a folder, a pattern or a URL
    files: PathBuf,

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

    /// The width of raw token ids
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
    #[value(alias = "idx")]
    Npy,
    Tokens,
    #[value(alias = "images")]
    Image,
}

#[derive(Clone, Copy, ValueEnum)]
enum Dtype {
    U16,
    U32,
}

type Lines = BoxPipeline<String>;

fn main() -> ExitCode {
    common::report(inspect(common::flags()))
}

fn inspect(flags: Flags) -> Result {
    let mut out = BufWriter::new(io::stdout().lock());
    for line in open(&flags)?.take(flags.limit.unwrap_or(u64::MAX)) {
        writeln!(out, "{}", line?)?;
    }
    Ok(out.flush()?)
}

fn open(flags: &Flags) -> Result<Lines> {
    let files = Files::find(&flags.files)?;
    let format = match (flags.format, flags.dtype) {
        (Some(format), _) => format,
        (None, Some(_)) => Format::Tokens,
        (None, None) => match files
            .format()
            .map_err(|error| format!("{error}; try --format"))?
        {
            FileFormat::WebDataset => Format::Webdataset,
            FileFormat::JsonLines => Format::Jsonl,
            FileFormat::Csv => Format::Csv,
            FileFormat::Parquet => Format::Parquet,
            FileFormat::Array => Format::Npy,
            FileFormat::Tokens => Format::Tokens,
            FileFormat::Image => Format::Image,
            _ => Format::Text,
        },
    };
    let (seed, rank) = (flags.shuffle, flags.share.then(Rank::from_env).transpose()?);
    let (order, all) = (Order { seed, rank }, &files.clone());
    Ok(match format {
        Format::Webdataset => lines(order.of_stream(WebDataset::open(files)?, all).map(summary)),
        Format::Jsonl => lines(order.of_stream(JsonLines::<Json>::open(files)?, all)),
        Format::Text => lines(order.of_stream(TextLines::open(files)?, all)),
        Format::Csv => lines(order.of_stream(Csv::<Json>::open(files)?, all)),
        Format::Npy => array(files, order)?,
        Format::Tokens => tokens(files, flags, order)?,
        #[cfg(feature = "parquet")]
        Format::Parquet => {
            lines(order.of_stream(feedrail::formats::Parquet::<Json>::open(files)?, all))
        }
        #[cfg(feature = "vision")]
        Format::Image => images::describe(&flags.files, &files, order)?,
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

/// Whole numbers are shown whole, and the rest as floats.
fn array(files: Files, order: Order) -> Result<Lines> {
    fn rows<T: Number + Serialize>(array: Array<T>, order: Order) -> Lines {
        lines(
            order
                .of_dataset(array)
                .map(|row| json!({ "shape": row.shape(), "values": *row })),
        )
    }
    match Array::<i64>::open(files.clone()) {
        Err(error) if error.kind() == ErrorKind::Config => {
            Ok(rows(Array::<f64>::open(files)?, order))
        }
        Ok(array) if array.dtype() == "u64" => Ok(rows(Array::<u64>::open(files)?, order)),
        opened => Ok(rows(opened?, order)),
    }
}

fn tokens(files: Files, flags: &Flags, order: Order) -> Result<Lines> {
    let width = match flags
        .dtype
        .ok_or("raw token ids need their width: --dtype u16 or --dtype u32")?
    {
        Dtype::U16 => TokenWidth::U16,
        Dtype::U32 => TokenWidth::U32,
    };
    let tokens = Tokens::open(files, width)?;
    if tokens.is_empty() {
        return Ok(lines(std::iter::empty::<()>().pipeline()));
    }
    let whole = tokens.windows::<u32>(flags.window.min(tokens.len()))?;
    let rest = tokens.len().saturating_sub(whole.len() * flags.window);
    let rest = (rest > 0).then(|| tokens.windows_every(rest, tokens.len() - rest)?.load(1));
    let rest: InMemory<Vec<u32>> = rest.into_iter().collect::<Result<_>>()?;
    let ids = order.of_dataset(whole.concat(rest));
    Ok(lines(
        ids.map(|ids| json!({ "shape": [ids.len()], "values": ids })),
    ))
}
