//! Makes files of each format.

#![allow(dead_code, reason = "the benchmark uses only some of it")]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn put(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path
    }
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(bytes.as_ref(), 1).unwrap()
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

pub fn tar(members: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, body) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(body.as_ref().len() as u64);
        archive
            .append_data(&mut header, name, body.as_ref())
            .unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn npy(version: u8, descr: &str, is_fortran: bool, shape: &str, values: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}  \n");
    let len = (header.len() as u32).to_le_bytes();
    [
        b"\x93NUMPY",
        &[version, 0][..],
        &len[..if version == 1 { 2 } else { 4 }],
        header.as_bytes(),
        values,
    ]
    .concat()
}

pub fn column(array: impl arrow_array::Array + 'static) -> ArrayRef {
    Arc::new(array)
}

pub fn parquet(columns: Vec<(&str, ArrayRef)>, rows_in_group: usize) -> Vec<u8> {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(rows_in_group))
        .set_compression(parquet::basic::Compression::SNAPPY);
    let options = ArrowWriterOptions::new().with_properties(properties.build());
    write_parquet(columns, options)
}

/// Stores no Arrow types, so a dictionary array is read back as plain values.
pub fn parquet_with(
    columns: Vec<(&str, ArrayRef)>,
    properties: WriterPropertiesBuilder,
) -> Vec<u8> {
    let options = ArrowWriterOptions::new().with_properties(properties.build());
    write_parquet(columns, options.with_skip_arrow_metadata(true))
}

fn write_parquet(columns: Vec<(&str, ArrayRef)>, options: ArrowWriterOptions) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// A line for each number.
pub fn numbered(numbers: std::ops::Range<u64>) -> String {
    numbers.map(|n| format!("{n}\n")).collect()
}

/// A file that another program wrote. See `fixtures/make.py`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/formats/fixtures")
        .join(name)
}

/// Each of `count` lanes.
pub fn lanes_of(count: usize) -> Vec<feedrail::Lane> {
    use feedrail::prelude::*;
    let found = std::sync::Mutex::new(Vec::new());
    let _ = feedrail::lanes(count, Rank::default(), |lane| {
        found.lock().unwrap().push(lane);
        feedrail::ok((0..1).pipeline())
    });
    found.into_inner().unwrap()
}
