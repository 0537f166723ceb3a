//! Epochs of streamed files. Opening them is timed, on both sides.

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use feedrail::formats::{
    Arrow, Csv, Custom, Format, JsonLines, Parquet, RecordFormat, Select, Shards, TextLines,
    WebDataset,
};
use feedrail::prelude::*;
use feedrail::{BoxError, HostBatch, Result};
use serde::Deserialize;

use crate::{BATCH, Epoch, count};

feedrail::sample! {
    #[derive(Clone, Deserialize)]
    pub struct Text { pub text: String, pub label: i64 }
}

feedrail::sample! {
    #[derive(Deserialize)]
    pub struct Ids { pub ids: Vec<i32> }
}

feedrail::sample! {
    #[derive(Deserialize)]
    pub struct Embedding { pub values: Vec<f32> }
}

/// Texts, each behind its length in four bytes.
#[derive(Default)]
struct Prefixed;

impl RecordFormat for Prefixed {
    type Item = String;
    const NAME: &str = "prefixed";

    fn read(&self, input: &mut dyn BufRead, record: &mut Vec<u8>) -> io::Result<()> {
        let mut len = [0; 4];
        input.read_exact(&mut len)?;
        let len = u32::from_le_bytes(len);
        match input.take(len.into()).read_to_end(record)? == len as usize {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    fn decode(&self, record: &[u8]) -> Result<String, BoxError> {
        Ok(str::from_utf8(record)?.to_owned())
    }
}

fn records<F: Format>(
    open: fn(PathBuf) -> Result<Shards<F>>,
    interface: &str,
    path: &Path,
) -> Option<Epoch> {
    let path = path.to_owned();
    let open = move || open(path.clone());
    Some(match interface {
        "rows" => Box::new(move || count(open()?.pipeline(), |_| 1)),
        "shuffled" => Box::new(move || count(open()?.shuffle().pipeline(), |_| 1)),
        _ => return None,
    })
}

fn samples<F: Format<Item: Collate>>(
    open: fn(PathBuf) -> Result<Shards<F>>,
    interface: &str,
    path: &Path,
    len: fn(HostBatch<F::Item>) -> usize,
) -> Option<Epoch> {
    let owned = path.to_owned();
    match interface {
        "chain" => Some(Box::new(move || {
            count(open(owned.clone())?.pipeline().batch(BATCH).collate(), len)
        })),
        _ => records(open, interface, path),
    }
}

pub fn prepare(source: &str, interface: &str, path: &Path) -> Option<Epoch> {
    let (owned, texts) = (path.to_owned(), |batch: HostBatch<Text>| batch.text.len());
    let (floats, lists) = (
        || Select::<f32>::matrix(["x*"]),
        || Select::<f32>::lists("values"),
    );
    let (rows, lists_in) = (
        |rows: Tensor<f32>| rows.shape()[0],
        |lists: feedrail::Jagged<Tensor<f32>>| lists.offsets.len() - 1,
    );
    let is_shuffled = interface == "shuffled tensors";
    macro_rules! matrices {
        ($format:ident) => {
            Some(Box::new(move || {
                let table = $format::open(&owned)?;
                let table = if is_shuffled { table.shuffle() } else { table };
                count(table.tensors(BATCH, floats())?, rows)
            }))
        };
    }
    match (source, interface) {
        ("parquet-text", _) => samples(Parquet::<Text>::open, interface, path, texts),
        ("arrow-text", _) => samples(Arrow::<Text>::open, interface, path, texts),
        ("json", _) => samples(JsonLines::<Text>::open, interface, path, texts),
        ("csv-text", _) => samples(Csv::<Text>::open, interface, path, texts),
        ("lines", _) => samples(TextLines::open, interface, path, |lines| lines.len()),
        ("custom", _) => samples(Custom::<Prefixed>::open, interface, path, |all| all.len()),
        ("tar", _) => records(WebDataset::open, interface, path),
        ("parquet-lists", "tensors") => Some(Box::new(move || {
            count(Parquet::open(&owned)?.tensors(BATCH, lists())?, lists_in)
        })),
        ("parquet-lists", _) => samples(Parquet::<Embedding>::open, interface, path, |batch| {
            batch.values.shape()[0]
        }),
        ("parquet-floats", _) => matrices!(Parquet),
        ("arrow-floats", _) => matrices!(Arrow),
        ("csv-floats", _) => matrices!(Csv),
        _ => None,
    }
}
