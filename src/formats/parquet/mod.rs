//! Parquet, with one page of each column in memory at a time.

mod batches;
mod columns;
mod faults;
mod footer;
mod guard;
mod pages;
mod thrift;

use std::collections::VecDeque;
use std::marker::PhantomData;

use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor, value};

use super::FileFormat;
use super::shards::{FileOffset, Format, OpenFile, Reader, Record, RecordPlace, Shards, Share};
use crate::error::{Result, bad_sample, unreadable};
use batches::Batches;
use columns::Columns;
use footer::read_footer;

/// Parquet files, as one `T` a row.
///
/// Columns are found by name in each file. If `T` is a struct, only those that it
/// names are read. Take a binary column as [`Bytes`](crate::Bytes), and a list as a
/// `Vec`. Each open file holds one page and the dictionary of each chosen column,
/// however large its row groups are.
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
            low_memory,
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
        let columns = Columns::new(file, &footer, chosen, limit, low_memory)?;
        Ok(ParquetReader {
            batches: Batches::new(columns, start.records),
            decoded: VecDeque::new(),
            names,
            cursor: start,
            share,
        })
    }
}

#[allow(
    missing_debug_implementations,
    reason = "it cannot be named outside the crate"
)]
pub struct ParquetReader<T> {
    batches: Batches,
    names: Vec<String>,
    decoded: VecDeque<Record<T>>,
    /// The position just after the last row decoded.
    cursor: FileOffset,
    share: Share,
}

impl<T: DeserializeOwned> ParquetReader<T> {
    /// Decodes some more rows. Returns `false` at the end of the file.
    fn decode_batch(&mut self) -> Result<bool> {
        let Some((batch, bytes)) = self.batches.next()? else {
            return Ok(false);
        };
        for row in &serde_arrow::Deserializer::from_record_batch(&batch).map_err(unreadable)? {
            let at = RecordPlace::Row(self.cursor.records);
            if self.cursor.claim(self.share) {
                let item = T::deserialize(row).map_err(|cause| match cause.to_string() {
                    cause if cause.contains("missing field") => {
                        unreadable(format!("{cause}; the columns are {:?}", self.names))
                    }
                    cause => bad_sample(cause),
                });
                self.decoded.push_back(Record {
                    item,
                    at,
                    bytes,
                    after: self.cursor,
                });
            }
        }
        Ok(true)
    }
}

impl<T: DeserializeOwned + Send + 'static> Reader for ParquetReader<T> {
    type Item = T;

    fn next(&mut self) -> Result<Option<Record<T>>> {
        while self.decoded.is_empty() {
            if !self
                .decode_batch()
                .map_err(|error| RecordPlace::Row(self.cursor.records).annotate(error))?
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
