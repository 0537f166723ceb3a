//! The same numbered records in every format, and one way to read them all.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, ListArray, RecordBatch, StringArray};
use feedrail::formats::{Arrow, Csv, Format, JsonLines, Parquet, Select, Shards, WebDataset};
use feedrail::prelude::*;
use feedrail::{Lane, ResumablePipeline};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use crate::samples::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Lines,
    Gzip,
    Array,
    /// Its text has quotes and line breaks.
    Csv,
    Tar,
    /// One row group of small pages, with no index of them.
    Parquet,
    /// One batch.
    Arrow,
}

pub const ALL: [Kind; 7] = [
    Kind::Lines,
    Kind::Parquet,
    Kind::Gzip,
    Kind::Array,
    Kind::Csv,
    Kind::Tar,
    Kind::Arrow,
];
pub const TABLES: [Kind; 3] = [Kind::Csv, Kind::Parquet, Kind::Arrow];

#[derive(Clone, serde::Deserialize)]
pub struct Row {
    pub n: u64,
    text: String,
    #[serde(default)]
    list: Option<Vec<u64>>,
}

impl Row {
    /// Returns its number, after checking that the rest belongs to that.
    pub fn checked(self) -> u64 {
        assert!(
            self.text.starts_with(&format!("{};", self.n)),
            "{}",
            self.text
        );
        assert!(self.list.is_none_or(|list| list == list_of(self.n)));
        self.n
    }
}

fn list_of(n: u64) -> Vec<u64> {
    vec![n; n as usize % 4]
}

impl Kind {
    fn extension(self) -> &'static str {
        [
            "jsonl", "jsonl.gz", "json", "csv", "tar", "parquet", "arrow",
        ][self as usize]
    }

    /// A file of these records, each with about `len` bytes of text.
    pub fn file(self, rows: Range<u64>, len: impl Fn(u64) -> usize) -> Vec<u8> {
        let text = |n: u64| format!("{n};{}", "x".repeat(len(n)));
        let object = |n: u64| format!("{{\"n\": {n}, \"text\": \"{}\"}}", text(n));
        let columns = || -> Vec<(&str, ArrayRef)> {
            let lists = rows
                .clone()
                .map(|n| Some(list_of(n).into_iter().map(|n| Some(n as i64))));
            vec![
                (
                    "n",
                    column(Int64Array::from_iter_values(rows.clone().map(|n| n as i64))),
                ),
                (
                    "text",
                    column(StringArray::from_iter_values(rows.clone().map(text))),
                ),
                (
                    "list",
                    column(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)),
                ),
            ]
        };
        match self {
            Self::Lines => String::from_iter(rows.map(|n| object(n) + "\n")).into(),
            Self::Gzip => gzip(Self::Lines.file(rows, &len as &dyn Fn(u64) -> usize)),
            Self::Array => format!("[\n{}\n]", Vec::from_iter(rows.map(object)).join(",\n")).into(),
            Self::Csv => {
                let row = |n: u64| match n % 3 {
                    0 => format!("{n},\"{}\"\"\n7,\"\"row\"\r\n", text(n)),
                    _ => format!("{n},{}\r\n", text(n)),
                };
                ("n,text\r\n".to_owned() + &String::from_iter(rows.map(row))).into()
            }
            Self::Tar => {
                // Some names need a header of their own.
                let key = |n: u64| {
                    format!(
                        "{}{n}",
                        "d/".repeat(if n.is_multiple_of(5) { 60 } else { 0 })
                    )
                };
                tar(rows
                    .flat_map(|n| [(key(n) + ".text", text(n)), (key(n) + ".n", n.to_string())]))
            }
            Self::Parquet => {
                let properties = WriterProperties::builder()
                    .set_max_row_group_row_count(None)
                    .set_statistics_enabled(EnabledStatistics::Chunk)
                    .set_offset_index_disabled(true)
                    .set_write_batch_size(16)
                    .set_dictionary_page_size_limit(2 << 10)
                    .set_data_page_size_limit(4 << 10);
                parquet_with(columns(), properties)
            }
            Self::Arrow => {
                let batch = RecordBatch::try_from_iter(columns()).unwrap();
                let mut writer =
                    arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
                writer.write(&batch).unwrap();
                writer.into_inner().unwrap()
            }
        }
    }
}

pub struct Data {
    pub kind: Kind,
    pub folder: Folder,
    pub len: u64,
}

impl Data {
    /// A file for each of `lens`, which has so many records.
    pub fn new(kind: Kind, lens: &[u64], text: impl Fn(u64) -> usize) -> Self {
        let mut data = Self {
            kind,
            folder: Folder::new(),
            len: 0,
        };
        lens.iter().for_each(|&len| drop(data.append(len, &text)));
        data
    }

    pub fn append(&mut self, len: u64, text: &dyn Fn(u64) -> usize) -> PathBuf {
        let files = std::fs::read_dir(self.path()).unwrap().count();
        self.len += len;
        let name = format!("{files:04}.{}", self.kind.extension());
        self.folder
            .put(name, self.kind.file(self.len - len..self.len, text))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn bytes(&self) -> u64 {
        let files = std::fs::read_dir(self.path()).unwrap();
        files
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum()
    }

    pub fn rows(&self, order: Order) -> ResumablePipeline<u64> {
        fn read<F: Format<Item = Row> + Clone>(
            shards: feedrail::Result<Shards<F>>,
            order: Order,
        ) -> ResumablePipeline<u64> {
            order
                .grouped(order.of(shards), |row| row.n)
                .pipeline()
                .map(Row::checked)
                .boxed_resumable()
        }
        match self.kind {
            Kind::Lines | Kind::Gzip | Kind::Array => read(JsonLines::open(self.path()), order),
            Kind::Csv => read(Csv::open(self.path()), order),
            Kind::Parquet => read(Parquet::open(self.path()), order),
            Kind::Arrow => read(Arrow::open(self.path()), order),
            Kind::Tar => {
                let samples = order.of(WebDataset::open(self.path()));
                (order.grouped(samples, |sample| sample.decode::<Row>().unwrap().n))
                    .pipeline()
                    .try_map(|sample| sample.decode().map(Row::checked))
                    .boxed_resumable()
            }
        }
    }

    pub fn tensors(&self, order: Order, size: usize) -> ResumablePipeline<Vec<u64>> {
        macro_rules! read {
            ($reader:ident) => {{
                let batches = order
                    .of($reader::open(self.path()))
                    .tensors(size, Select::<u64>::column("n"));
                batches.unwrap().map(Tensor::into_vec).boxed_resumable()
            }};
        }
        match self.kind {
            Kind::Csv => read!(Csv),
            Kind::Parquet => read!(Parquet),
            _ => read!(Arrow),
        }
    }
}

/// The calls on a reader.
#[derive(Clone, Copy, Debug, Default)]
pub struct Order {
    pub shuffle: bool,
    pub window: Option<u64>,
    pub blocks: bool,
    pub epochs: Option<u64>,
    pub lane: Option<Lane>,
    pub rank: Option<Rank>,
    /// The first or the second part of a split.
    pub part: Option<usize>,
    pub interleave: Option<usize>,
    pub exactly_once: Option<Rank>,
    /// The key of the record with a number, for `keep_groups`.
    pub groups: Option<fn(u64) -> u64>,
}

pub const SPLIT: (f64, u64) = (0.8, 5);

pub fn shuffled(window: Option<u64>) -> Order {
    Order {
        shuffle: true,
        window,
        ..Order::default()
    }
}

impl Order {
    pub fn in_lane(self, lane: Lane) -> Self {
        Self {
            lane: Some(lane),
            ..self
        }
    }

    pub fn on(self, index: usize, world_size: usize) -> Self {
        Self {
            rank: Rank::new(index, world_size).ok(),
            ..self
        }
    }

    pub fn times(self, epochs: u64) -> Self {
        Self {
            epochs: Some(epochs),
            ..self
        }
    }

    pub fn of<F: Format + Clone>(self, shards: feedrail::Result<Shards<F>>) -> Shards<F> {
        let mut shards = shards.unwrap().epochs(self.epochs.unwrap_or(1));
        if let Some(part) = self.part {
            let parts = shards.split(SPLIT.0, SPLIT.1).unwrap();
            shards = if part == 0 { parts.0 } else { parts.1 };
        }
        shards = if self.shuffle {
            shards.shuffle()
        } else {
            shards
        };
        shards = if self.blocks { shards.blocks() } else { shards };
        shards = self.window.into_iter().fold(shards, Shards::window_bytes);
        shards = self.lane.into_iter().fold(shards, Shards::lane);
        shards = self.interleave.into_iter().fold(shards, Shards::interleave);
        shards = (self.exactly_once.into_iter()).fold(shards, Shards::shard_exactly_once);
        self.rank.into_iter().fold(shards, Shards::shard)
    }

    fn grouped<F: Format>(self, shards: Shards<F>, number: fn(&F::Item) -> u64) -> Shards<F> {
        match self.groups {
            Some(key) => shards.keep_groups(move |record| key(number(record))),
            None => shards,
        }
    }
}

pub fn sorted(mut numbers: Vec<u64>) -> Vec<u64> {
    numbers.sort_unstable();
    numbers
}

/// The fewest classes in any whole batch of 256, if the numbers below `len` are sorted into 100.
pub fn fewest_classes(order: &[u64], len: u64) -> usize {
    let classes =
        |batch: &[u64]| HashSet::<u64>::from_iter(batch.iter().map(|n| n * 100 / len)).len();
    order.chunks_exact(256).map(classes).min().unwrap()
}
