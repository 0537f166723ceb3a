//! Shows what feedrail reads from a file, a folder, a pattern or a URL: a JSON line a sample.
//!
//! Parquet, URLs and images need their features, as in `--all-features`.

#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "vision")]
mod images;
mod json;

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

/// Prints each sample as a line of JSON.
#[derive(clap::Parser)]
struct Flags {
    /// A file, a folder, a pattern or a URL
    files: PathBuf,

    /// Stop after this many samples
    #[arg(long, value_name = "N")]
    limit: Option<u64>,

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
    Ok(match format {
        Format::Webdataset => lines(WebDataset::open(files)?.pipeline().map(summary)),
        Format::Jsonl => lines(JsonLines::<Json>::open(files)?.pipeline()),
        Format::Text => lines(TextLines::open(files)?.pipeline()),
        Format::Csv => lines(Csv::<Json>::open(files)?.pipeline()),
        Format::Npy => array(files)?,
        Format::Tokens => tokens(files, flags)?,
        #[cfg(feature = "parquet")]
        Format::Parquet => lines(feedrail::formats::Parquet::<Json>::open(files)?.pipeline()),
        #[cfg(feature = "vision")]
        Format::Image => images::describe(&flags.files, &files)?,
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
fn array(files: Files) -> Result<Lines> {
    fn rows<T: Number + Serialize>(array: Array<T>) -> Lines {
        lines(
            array
                .pipeline()
                .map(|row| json!({ "shape": row.shape(), "values": *row })),
        )
    }
    match Array::<i64>::open(files.clone()) {
        Err(error) if error.kind() == ErrorKind::Config => Ok(rows(Array::<f64>::open(files)?)),
        Ok(array) if array.dtype() == "u64" => Ok(rows(Array::<u64>::open(files)?)),
        opened => Ok(rows(opened?)),
    }
}

fn tokens(files: Files, flags: &Flags) -> Result<Lines> {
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
    let ids = tokens.windows::<u32>(1)?.in_order().batches(flags.window);
    Ok(lines(ids.map(
        |ids| json!({ "shape": [ids.len()], "values": *ids }),
    )))
}
