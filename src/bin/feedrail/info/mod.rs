//! `feedrail info`: what the data holds, and a program that reads it.

mod program;
mod structs;

use feedrail::formats::FileFormat;
use feedrail::{Place, Result};
use indexmap::IndexMap;
use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;

use crate::data::{Data, DataFlags, Source, open_each_split};
use crate::sample::Sample;
use crate::shape::{Kind, Shape};
use crate::terminal::{Output, printable};
use crate::words::{counted, listed};

/// How many records the types are judged by.
const SAMPLE: usize = 8192;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    data: DataFlags,
}

#[derive(Serialize)]
struct Report {
    data: String,
    format: &'static str,
    #[serde(flatten)]
    size: Size,
    configs: Vec<String>,
    /// The one that the rest is about, unless that is the default.
    config: Option<String>,
    splits: Vec<Split>,
    columns: Vec<Column>,
    /// The names of each label's classes.
    classes: Classes,
    /// How many records the columns were judged by.
    sampled: usize,
    program: String,
}

#[derive(Serialize)]
struct Size {
    files: u64,
    bytes: u64,
    records: Option<u64>,
}

#[derive(Serialize)]
struct Split {
    name: String,
    #[serde(flatten)]
    size: Size,
}

#[derive(Serialize)]
struct Column {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    has_nulls: bool,
}

type Classes = IndexMap<String, Vec<String>>;

pub fn run(flags: &Flags, out: &mut Output) -> Result<()> {
    let mut flags = flags.data.clone();
    let all = flags.list()?;
    let configs = all.configs()?;
    if flags.config.is_none() && all.splits().is_err() {
        flags.config = configs.first().cloned();
    }
    let parts = open_each_split(&all, &flags)?;
    let data = parts.iter().find(|part| part.is_for_training());
    let data = data.unwrap_or(&parts[0]);
    let sizes = Vec::from_iter(parts.iter().map(Size::of));
    let mut report = Report {
        data: Place::file(&flags.pattern).to_string(),
        format: name_of(data.format),
        size: Size {
            files: sizes.iter().map(|size| size.files).sum(),
            bytes: sizes.iter().map(|size| size.bytes).sum(),
            records: sizes.iter().map(|size| size.records).sum(),
        },
        configs,
        config: flags.config.clone(),
        splits: Vec::new(),
        columns: Vec::new(),
        classes: Classes::new(),
        sampled: 0,
        program: String::new(),
    };
    let only_split = flags
        .narrow(&all)?
        .splits()?
        .pop()
        .filter(|_| data.is_stream());
    for (part, size) in parts.iter().zip(sizes) {
        let name = part.flags.split.clone().or(only_split.clone());
        report.splits.extend(name.map(|name| Split { name, size }));
    }
    // What is known is printed even if no record can be read.
    let described = report.describe(data);
    match out.is_json {
        true => out.json(&report)?,
        false => report.print(out)?,
    }
    described
}

impl Size {
    fn of(data: &Data) -> Self {
        let sizes = data.sizes();
        Self {
            files: sizes.len() as u64,
            bytes: sizes.iter().sum(),
            records: data.count(),
        }
    }

    fn in_words(&self) -> String {
        let records = self.records.map(|count| counted(count, "record") + " in ");
        let (files, bytes) = (counted(self.files, "file"), HumanBytes(self.bytes));
        format!("{}{files} of {bytes}", records.unwrap_or_default())
    }
}

impl Report {
    fn describe(&mut self, data: &Data) -> Result<()> {
        if let Source::Arrays(arrays) = &data.source {
            self.columns.extend(arrays.iter().map(|array| Column {
                name: array.field().to_owned(),
                kind: format!("{} {:?}", array.dtype, array.shape),
                has_nulls: false,
            }));
            self.program = program::for_data(data, &Shape::default())?;
            return Ok(());
        }
        let mut sample = Sample::of(data, SAMPLE)?;
        self.sampled = sample.records.len();
        let column = |(name, shape): (&String, &Shape)| Column {
            name: name.clone(),
            kind: shape.in_words(),
            has_nulls: shape.has_nulls(),
        };
        self.columns = match sample.shape.kind {
            Kind::Unknown => Vec::new(),
            Kind::Record(_) => sample.shape.fields().map(column).collect(),
            _ => vec![column((&data.name_of_whole().to_owned(), &sample.shape))],
        };
        sample.shape.walk(&mut Vec::new(), &mut |path, field| {
            if !field.classes.is_empty() {
                self.classes.insert(path.join("."), field.classes.clone());
            }
        });
        if self.size.records != Some(0) {
            sample.require_records()?;
        }
        self.program = program::for_data(data, &sample.shape)?;
        Ok(())
    }

    fn print(&self, out: &mut Output) -> Result<()> {
        out.fact("format", self.format)?;
        out.fact("files", HumanCount(self.size.files))?;
        out.fact(
            "bytes",
            format_args!(
                "{} ({})",
                HumanCount(self.size.bytes),
                HumanBytes(self.size.bytes)
            ),
        )?;
        match self.size.records {
            Some(records) => out.fact("records", HumanCount(records))?,
            None => out.fact(
                "records",
                "not counted; `feedrail check` reads and counts them",
            )?,
        }
        if !self.configs.is_empty() {
            let shown = self.config.as_deref().unwrap_or("the default one");
            out.fact(
                "configs",
                format_args!("{}; this is {shown}", listed(&self.configs)),
            )?;
        }
        let splits = self.splits.iter();
        print_table(
            out,
            "splits",
            splits.map(|it| (&*it.name, it.size.in_words())),
        )?;
        let nulls = |column: &Column| {
            if column.has_nulls && column.kind != "null" {
                ", or null"
            } else {
                ""
            }
        };
        let columns = self.columns.iter();
        print_table(
            out,
            "columns",
            columns.map(|it| (&*it.name, it.kind.clone() + nulls(it))),
        )?;
        if self.sampled > 0 && self.size.records != Some(self.sampled as u64) {
            out.fact(
                "",
                format_args!("(judged by {})", counted(self.sampled as u64, "record")),
            )?;
        }
        let classes = self.classes.iter();
        print_table(
            out,
            "classes",
            classes.map(|(name, all)| (&**name, listed(all))),
        )?;
        if !self.program.is_empty() {
            out.line("")?;
        }
        self.program.lines().try_for_each(|line| out.line(line))
    }
}

/// Prints names and what there is to say of each, behind one heading.
fn print_table<'a>(
    out: &mut Output,
    heading: &str,
    rows: impl Iterator<Item = (&'a str, String)>,
) -> Result<()> {
    let rows = Vec::from_iter(rows.map(|(name, about)| (printable(name), about)));
    let width = rows.iter().map(|(name, _)| name.chars().count()).max();
    let width = width.unwrap_or(0).min(32);
    out.facts(
        heading,
        rows.iter()
            .map(|(name, about)| format!("{name:width$}  {about}")),
    )
}

fn name_of(format: FileFormat) -> &'static str {
    match format {
        FileFormat::JsonLines => "JSON",
        FileFormat::Csv => "CSV",
        FileFormat::Parquet => "Parquet",
        FileFormat::Arrow => "Arrow",
        FileFormat::WebDataset => "WebDataset",
        FileFormat::Array => "array",
        FileFormat::Npz => "npz",
        FileFormat::Safetensors => "safetensors",
        FileFormat::Tokens => "tokens",
        FileFormat::Megatron => "Megatron",
        FileFormat::Image => "images",
        FileFormat::Audio => "sound",
        _ => "text",
    }
}
