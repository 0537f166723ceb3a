//! Reads and checks a Parquet file's footer.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};

use super::faults::{check_size, damaged};
use super::thrift::schema_depth;
use crate::error::{Result, unreadable};
use crate::io::DataFile;

/// The decoders recurse, and an unoptimized build overflows a thread's stack at twice this depth.
const MAX_DEPTH: usize = 64;
/// Most footers fit in this many bytes, so fetching them saves a remote file a round trip.
const TAIL: usize = 64 << 10;

pub(super) fn read_footer(file: &DataFile, limit: usize) -> Result<ArrowReaderMetadata> {
    let bytes = fetch(file, limit)?;
    let depth = schema_depth(&bytes).ok_or_else(|| damaged("its schema is malformed"))?;
    if depth > MAX_DEPTH {
        return Err(unreadable(format!(
            "its columns are nested {depth} deep, over the nesting limit of {MAX_DEPTH}"
        )));
    }
    // Passing the schema that was measured keeps the decoder from parsing a second one.
    let options = ParquetMetaDataOptions::new()
        .with_schema(ParquetMetaDataReader::decode_schema(&bytes).map_err(damaged)?)
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let footer = ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))
        .map_err(damaged)?;
    check_row_count(&footer)?;
    ArrowReaderMetadata::try_new(Arc::new(footer), ArrowReaderOptions::new()).map_err(damaged)
}

fn fetch(file: &DataFile, limit: usize) -> Result<Bytes> {
    let read = |range: Range<u64>| file.read_ranges(&[range]).map(|mut all| all.remove(0));
    let tail = read(file.size.saturating_sub(TAIL as u64)..file.size)?;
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
    match before.len().checked_sub(len) {
        Some(from) => Ok(tail.slice(from..before.len())),
        None => read(start..end),
    }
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
