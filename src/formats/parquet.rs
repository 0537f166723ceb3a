//! Parquet, one row group at a time.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataPushDecoder};
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor, value};

use super::FileFormat;
use super::shards::{FileOffset, Format, OpenFile, Reader, Record, RecordPlace, Shards, Share};
use crate::error::{Error, Result, bad_sample, unreadable};
use crate::io::DataFile;

/// Parquet files, as one `T` a row.
///
/// Columns are found by name in each file. If `T` is a struct, only those that it
/// names are read. Take a binary column as [`Bytes`](crate::Bytes), and a list as a
/// `Vec`. Each open file holds the chosen columns of one row group.
///
/// ```no_run
/// #[derive(serde::Deserialize)]
/// struct Document { input_ids: Vec<u32> }
///
/// let documents = feedrail::formats::Parquet::<Document>::open("data/*.parquet")?
///     .shuffle().pipeline();
/// # Ok::<(), feedrail::Error>(())
/// ```
pub type Parquet<T> = Shards<ParquetFormat<T>>;

impl<T> Parquet<T> {
    /// Reads only these columns, for a `T` that is a map. Each file must have them all.
    pub fn columns(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.format.0 = Some(columns.into_iter().map(Into::into).collect());
        self
    }
}

#[derive(Debug)]
pub struct ParquetFormat<T>(Option<Vec<String>>, PhantomData<fn() -> T>);

impl<T> Default for ParquetFormat<T> {
    fn default() -> Self {
        Self(None, PhantomData)
    }
}

impl<T> Clone for ParquetFormat<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    unreadable(format!("the file is damaged, or is not Parquet: {cause}"))
}

fn check_size(what: &str, bytes: u64, limit: usize) -> Result<()> {
    if bytes > limit as u64 {
        return Err(unreadable(format!(
            "{what} has {bytes} bytes, over {limit}; see `max_record_bytes`"
        )));
    }
    Ok(())
}

fn fetch(file: &DataFile, ranges: &[Range<u64>], limit: usize) -> Result<Vec<bytes::Bytes>> {
    let bytes = ranges
        .iter()
        .map(|range| range.end.saturating_sub(range.start))
        .fold(0, u64::saturating_add);
    check_size("a row group or the footer", bytes, limit)?;
    file.read_ranges(ranges)
}

fn read_footer(file: &DataFile, limit: usize) -> Result<ArrowReaderMetadata> {
    let decoder = ParquetMetaDataPushDecoder::try_new(file.size).map_err(damaged)?;
    let mut decoder = decoder.with_page_index_policy(PageIndexPolicy::Skip);
    // Most footers fit in the last 64 KiB, so fetching those saves a remote file a round trip.
    let tail = file.size.saturating_sub(64 << 10)..file.size;
    let mut ranges = Vec::from([tail]);
    loop {
        let bytes = fetch(file, &ranges, limit.max(64 << 10))?;
        decoder.push_ranges(ranges, bytes).map_err(damaged)?;
        ranges = match decoder.try_decode().map_err(damaged)? {
            DecodeResult::NeedsData(ranges) => ranges,
            DecodeResult::Data(footer) => {
                return ArrowReaderMetadata::try_new(Arc::new(footer), ArrowReaderOptions::new())
                    .map_err(damaged);
            }
            DecodeResult::Finished => return Err(damaged("it has no footer")),
        };
    }
}

impl<T: DeserializeOwned + Send + 'static> Format for ParquetFormat<T> {
    type Item = T;
    type Reader = ParquetReader<T>;

    const KIND: FileFormat = FileFormat::Parquet;
    const NAME: &str = "Parquet";
    const MAX_RECORD_BYTES: usize = 2 << 30;
    const IS_SEQUENTIAL: bool = false;

    fn open(&self, open_file: OpenFile) -> Result<ParquetReader<T>> {
        let OpenFile {
            file,
            start,
            share,
            max_record_bytes: limit,
            ..
        } = open_file;
        let footer = read_footer(&file, limit)?;
        let names: Vec<String> = footer
            .schema()
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .collect();
        let wanted: Option<Vec<&str>> = match &self.0 {
            Some(columns) => Some(columns.iter().map(String::as_str).collect()),
            None => fields_of::<T>().map(Vec::from),
        };
        let is_wanted = |&index: &usize| {
            wanted
                .as_ref()
                .is_none_or(|wanted| wanted.contains(&&*names[index]))
        };
        let chosen: Vec<usize> = (0..names.len()).filter(is_wanted).collect();
        let missing = wanted
            .iter()
            .flatten()
            .find(|wanted| !names.iter().any(|name| name == *wanted));
        let has_rows = footer.metadata().file_metadata().num_rows() > 0;
        if let Some(missing) =
            missing.filter(|_| has_rows && (self.0.is_some() || chosen.is_empty()))
        {
            return Err(unreadable(format!(
                "missing field `{missing}`; the columns are {names:?}"
            )));
        }
        Ok(ParquetReader {
            mask: ProjectionMask::roots(footer.parquet_schema(), chosen),
            group: None,
            decoded: VecDeque::new(),
            file,
            footer,
            names,
            place: start,
            share,
            limit,
        })
    }
}

#[allow(
    missing_debug_implementations,
    reason = "it cannot be named outside the crate"
)]
pub struct ParquetReader<T> {
    file: Arc<DataFile>,
    footer: ArrowReaderMetadata,
    names: Vec<String>,
    mask: ProjectionMask,
    group: Option<Group>,
    decoded: VecDeque<Record<T>>,
    /// The position just after the last row decoded.
    place: FileOffset,
    share: Share,
    limit: usize,
}

struct Group {
    batches: ParquetRecordBatchReader,
    /// The number of the first row after this group.
    end: u64,
    row_bytes: usize,
}

impl<T: DeserializeOwned> ParquetReader<T> {
    /// Fetches the row group that holds the next row.
    fn open_group(&self) -> Result<Option<Group>> {
        let mut end = 0u64;
        let mut groups = self.footer.metadata().row_groups().iter().enumerate();
        let Some((index, group)) = groups.find(|(_, group)| {
            end = end.saturating_add(group.num_rows().max(0) as u64);
            end > self.place.records
        }) else {
            return Ok(None);
        };
        let columns = group
            .columns()
            .iter()
            .enumerate()
            .filter(|&(leaf, _)| self.mask.leaf_included(leaf));
        let bytes = columns
            .map(|(_, column)| column.uncompressed_size() as u64)
            .fold(0, u64::saturating_add);
        check_size("a row group", bytes, self.limit)?;
        let rows = group.num_rows() as u64;
        let row_bytes = (bytes / rows).max(1) as usize;
        let mut decoder = ParquetPushDecoderBuilder::new_with_metadata(self.footer.clone())
            .with_projection(self.mask.clone())
            .with_row_groups(vec![index])
            .with_offset(rows.saturating_sub(end - self.place.records) as usize)
            .with_batch_size(((256 << 10) / row_bytes).clamp(1, 1024))
            .build()
            .map_err(damaged)?;
        loop {
            match decoder.try_next_reader().map_err(damaged)? {
                DecodeResult::Data(batches) => {
                    return Ok(Some(Group {
                        batches,
                        end,
                        row_bytes,
                    }));
                }
                DecodeResult::Finished => return Err(damaged("a row group has no rows")),
                DecodeResult::NeedsData(ranges) => {
                    let bytes = fetch(&self.file, &ranges, self.limit)?;
                    decoder.push_ranges(ranges, bytes).map_err(damaged)?;
                }
            }
        }
    }

    /// Decodes some more rows. Returns `false` at the end of the file.
    fn decode_batch(&mut self) -> Result<bool> {
        if self.group.is_none() {
            self.group = self.open_group()?;
        }
        let Some(group) = &mut self.group else {
            return Ok(false);
        };
        let batch = group
            .batches
            .next()
            .ok_or_else(|| damaged("a row group is shorter than it says"))?;
        let batch = batch.map_err(damaged)?;
        for row in &serde_arrow::Deserializer::from_record_batch(&batch).map_err(unreadable)? {
            let at = RecordPlace::Row(self.place.records);
            if self.place.claim(self.share) {
                let item = T::deserialize(row).map_err(|cause| match cause.to_string() {
                    cause if cause.contains("missing field") => {
                        unreadable(format!("{cause}; the columns are {:?}", self.names))
                    }
                    cause => bad_sample(cause),
                });
                self.decoded.push_back(Record {
                    item,
                    at,
                    bytes: group.row_bytes,
                    after: self.place,
                });
            }
        }
        self.group.take_if(|group| self.place.records >= group.end);
        Ok(true)
    }
}

impl<T: DeserializeOwned + Send + 'static> Reader for ParquetReader<T> {
    type Item = T;

    fn next(&mut self) -> Result<Option<Record<T>>> {
        while self.decoded.is_empty() {
            if !self
                .decode_batch()
                .map_err(|error| RecordPlace::Row(self.place.records).annotate(error))?
            {
                break;
            }
        }
        Ok(self.decoded.pop_front())
    }
}

/// The names of a struct's fields, with their aliases.
fn fields_of<T: DeserializeOwned>() -> Option<&'static [&'static str]> {
    struct Probe<'a>(&'a mut Option<&'static [&'static str]>);

    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, value::Error> {
            Err(value::Error::custom("only a probe"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, value::Error> {
            *self.0 = Some(fields);
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields = None;
    let _ = T::deserialize(Probe(&mut fields));
    fields
}
