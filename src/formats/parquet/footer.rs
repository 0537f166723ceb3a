//! Reads and checks a Parquet file's footer.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_schema::SchemaRef;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema, parquet_to_arrow_schema};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FooterTail, KeyValue, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};

use super::faults::{check_size, damaged};
use super::thrift::schema_depth;
use crate::error::{Result, unreadable};
use crate::formats::arrow::schema::schema_of;
use crate::formats::shards::{Cut, OpenFile, scale};
use crate::io::DataFile;

/// The decoders recurse, and an unoptimized build overflows a thread's stack at twice this depth.
const MAX_DEPTH: usize = 64;
/// Most footers fit in this many bytes, so fetching them saves a remote file a round trip.
const TAIL: usize = 64 << 10;
/// A file up to this size is read in one go, with its footer.
const SMALL_FILE: u64 = 512 << 10;
/// How many footers are kept for the other blocks of their files.
pub(super) const KEPT_FOOTERS: usize = 4;

#[derive(Clone)]
pub(super) struct Footer {
    pub(super) arrow: ArrowReaderMetadata,
    /// The last bytes of the file, which were read to find the footer.
    pub(super) tail: Bytes,
    /// Whether Polars has stored an integer of 128 bits, as 16 bytes.
    pub(super) has_int128: bool,
}

impl Footer {
    /// The rows of a block.
    ///
    /// The file's bytes are taken to lie evenly on the row groups' bytes, and those of a group on
    /// its rows.
    pub(super) fn rows_of(&self, cut: Option<&Cut>, size: u64) -> Range<u64> {
        let groups = self.arrow.metadata().row_groups().iter().map(|group| {
            let sizes = group
                .columns()
                .iter()
                .map(|column| column.compressed_size().max(0) as u64);
            (
                sizes.fold(0, u64::saturating_add).clamp(1, size),
                group.num_rows() as u64,
            )
        });
        let groups = Vec::from_iter(groups);
        let total = groups
            .iter()
            .fold(0, |total: u64, group| total.saturating_add(group.0));
        // The row at `offset`, and the first row of the next group that starts there or later.
        let row_at = |offset: u64| {
            let (mut left, mut first) = (scale(total, offset, size), 0);
            for &(bytes, rows) in &groups {
                if left < bytes {
                    return (
                        first + scale(rows, left, bytes),
                        first + if left > 0 { rows } else { 0 },
                    );
                }
                (left, first) = (left - bytes, first + rows);
            }
            (first, first)
        };
        cut.map_or_else(|| 0..row_at(size).0, |cut| cut.rows(row_at))
    }
}

/// The footers that were read last. Clones of a reader, as in lanes, share them.
#[derive(Default)]
pub(super) struct Footers(Mutex<VecDeque<(Arc<DataFile>, Footer)>>);

impl Footers {
    /// Returns the footer for a block. It is kept only if the file is read in blocks.
    pub(super) fn get(&self, open_file: &OpenFile) -> Result<Footer> {
        let OpenFile {
            file,
            cut,
            max_record_bytes: limit,
            ..
        } = open_file;
        if let Some(kept) = open_file.access.kept() {
            let read = || {
                let footer = read_footer(file, *limit)?;
                let bytes = footer.tail.len() + footer.arrow.metadata().memory_size();
                Ok((footer, bytes))
            };
            return Ok(Footer::clone(&*kept.get_or_make(file, 0, read)?));
        }
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, footer)) = kept().iter().find(|(other, _)| Arc::ptr_eq(other, file)) {
            return Ok(footer.clone());
        }
        let footer = read_footer(file, *limit)?;
        let mut kept = kept();
        if cut.is_some() && !kept.iter().any(|(other, _)| Arc::ptr_eq(other, file)) {
            kept.truncate(KEPT_FOOTERS - 1);
            kept.push_front((file.clone(), footer.clone()));
        }
        Ok(footer)
    }
}

pub(super) fn read_footer(file: &DataFile, limit: usize) -> Result<Footer> {
    read_footer_with(file, limit, ParquetStatisticsPolicy::SkipAll)
}

pub(super) fn read_footer_with(
    file: &DataFile,
    limit: usize,
    statistics: ParquetStatisticsPolicy,
) -> Result<Footer> {
    let (bytes, tail) = fetch(file, limit)?;
    let depth = schema_depth(&bytes).ok_or_else(|| damaged("its schema is malformed"))?;
    if depth > MAX_DEPTH {
        return Err(unreadable(format!(
            "its columns are nested {depth} deep, over the nesting limit of {MAX_DEPTH}"
        )));
    }
    // Passing the schema that was measured keeps the decoder from parsing a second one.
    let options = ParquetMetaDataOptions::new()
        .with_schema(ParquetMetaDataReader::decode_schema(&bytes).map_err(damaged)?)
        .with_column_stats_policy(statistics);
    let footer = ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))
        .map_err(damaged)?;
    check_row_count(&footer)?;
    let footer = Arc::new(footer);
    let mut arrow = ArrowReaderMetadata::try_new(footer.clone(), ArrowReaderOptions::new());
    // Arrow has no such type, and refuses all the stored types for it.
    let has_int128 =
        (arrow.as_ref()).is_err_and(|cause| cause.to_string().contains("width of 128"));
    if has_int128 {
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let options = match types_beside_int128(&footer) {
            Some(types) => options.with_schema(types),
            None => options,
        };
        arrow = ArrowReaderMetadata::try_new(footer, options);
    }
    Ok(Footer {
        arrow: arrow.map_err(damaged)?,
        tail,
        has_int128,
    })
}

/// The Arrow types that Polars has stored for the other columns, which alone have the lists' shapes.
fn types_beside_int128(footer: &ParquetMetaData) -> Option<SchemaRef> {
    let (file, key) = (footer.file_metadata(), ARROW_SCHEMA_META_KEY);
    let stored = file
        .key_value_metadata()?
        .iter()
        .find(|pair| pair.key == key)?;
    let bytes = BASE64_STANDARD.decode(stored.value.as_ref()?).ok()?;
    // A marker and a length come before the message.
    let message = arrow_ipc::root_as_message(bytes.get(8..)?).ok()?;
    let types = encode_arrow_schema(&*schema_of(message.header_as_schema()).ok()?);
    let pairs = vec![KeyValue::new(key.to_owned(), types)];
    parquet_to_arrow_schema(file.schema_descr(), Some(&pairs))
        .ok()
        .map(Arc::new)
}

/// Returns the footer's bytes, and all that was read of the file's end.
fn fetch(file: &DataFile, limit: usize) -> Result<(Bytes, Bytes)> {
    let read = |range: Range<u64>| file.read_ranges(&[range]).map(|mut all| all.remove(0));
    let from = if file.size <= SMALL_FILE {
        0
    } else {
        file.size - TAIL as u64
    };
    let tail = read(from..file.size)?;
    let (before, last) = tail
        .split_last_chunk::<FOOTER_SIZE>()
        .ok_or_else(|| damaged("it has no footer"))?;
    let last = FooterTail::try_new(last).map_err(damaged)?;
    if last.is_encrypted_footer() {
        return Err(unreadable("encrypted Parquet files are not supported"));
    }
    let (len, end) = (last.metadata_length(), file.size - FOOTER_SIZE as u64);
    let start = end
        .checked_sub(len as u64)
        .ok_or_else(|| damaged("its footer is longer than the file"))?;
    check_size("the footer", len as u64, limit.max(TAIL))?;
    let footer = match before.len().checked_sub(len) {
        Some(from) => tail.slice(from..before.len()),
        None => read(start..end)?,
    };
    Ok((footer, tail))
}

fn check_row_count(footer: &ParquetMetaData) -> Result<()> {
    let found = footer.row_groups().iter().try_fold(0i64, |sum, group| {
        sum.checked_add(Some(group.num_rows()).filter(|&rows| rows >= 0)?)
    });
    let found = found.ok_or_else(|| damaged("a row group's number of rows is out of range"))?;
    match footer.file_metadata().num_rows() {
        // Some writers leave the total at zero.
        stated if stated == found || stated == 0 => Ok(()),
        stated => Err(damaged(format!(
            "its footer says {stated} rows, and its row groups have {found}"
        ))),
    }
}
