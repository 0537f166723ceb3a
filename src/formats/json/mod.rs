//! Reads JSON Lines files, and files that are one JSON array.

mod array;
mod layout;
mod nesting;

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::FileFormat;
use super::fields::json;
use super::folder::Partitions;
use super::shards::{ByteFrames, Decode, FileOffset, Format, OpenFile, Reader, Reopener, Shards};
use super::text::{BLOCK_SIZES, Lines, Span, utf8};
use crate::error::Result;
use array::Elements;
use layout::{Layout, Layouts};

/// JSON Lines files, as one `T` for each line that is not blank.
///
/// See the [module's example](super). A file that is one JSON array gives a `T` for each element,
/// and holds no more memory. To be shuffled or shared, a large one is first read once.
///
/// It also takes what Python writes: `NaN`, `Infinity`, `-Infinity`, and `1.0` for an integer.
///
/// ```
/// #[derive(Debug, PartialEq, serde::Deserialize)]
/// struct Row { label: u8, loss: f32 }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.json");
/// std::fs::write(&path, r#"[{"label": 1.0, "loss": Infinity}, {"label": 0, "loss": 0.5}]"#)?;
/// let mut rows = feedrail::formats::JsonLines::<Row>::open(&path)?.pipeline();
/// assert_eq!(rows.blocking_next().unwrap()?, Row { label: 1, loss: f32::INFINITY });
/// # Ok::<(), feedrail::BoxError>(())
/// ```
pub type JsonLines<T> = Shards<JsonFormat<T>>;

#[derive(Debug)]
pub struct JsonFormat<T> {
    layouts: Layouts,
    record: PhantomData<fn() -> T>,
}

impl<T> Default for JsonFormat<T> {
    fn default() -> Self {
        Self {
            layouts: Layouts::default(),
            record: PhantomData,
        }
    }
}

impl<T> Clone for JsonFormat<T> {
    fn clone(&self) -> Self {
        Self {
            layouts: self.layouts.clone(),
            record: PhantomData,
        }
    }
}

impl<T: DeserializeOwned + Send + 'static> Format for JsonFormat<T> {
    type Item = T;
    type Reader = JsonReader<T>;

    const NAME: &str = "JSONL";

    fn fits_name(path: &Path) -> bool {
        FileFormat::of_name(path) == Some(FileFormat::JsonLines)
    }

    fn block_sizes(&self, _: usize) -> Option<RangeInclusive<u64>> {
        Some(BLOCK_SIZES)
    }

    fn open(&self, open_file: OpenFile) -> Result<JsonReader<T>> {
        let (start, limit) = (open_file.start, open_file.max_record_bytes);
        let (file, mut layout) = (open_file.file.clone(), Layout::Lines);
        let (input, _, span) = Span::open_unless_array(open_file, |input| {
            layout = self.layouts.of(&file, input, limit, json::fits::<T>)?;
            Ok(layout != Layout::Lines)
        })?;
        let records = match layout {
            Layout::Lines => Records::Lines(Lines::new(input, span, start, limit, false)?),
            _ => Records::Array(Elements::new(input, span, start, limit, layout)?),
        };
        Ok(JsonReader(
            records,
            JsonDecoder::new(Arc::new(Partitions::of(&file))),
        ))
    }
}

pub struct JsonReader<T>(Records, JsonDecoder<T>);

enum Records {
    Lines(Lines),
    Array(Elements),
}

impl<T: DeserializeOwned + 'static> Reader for JsonReader<T> {
    type Item = T;
    type Frames = ByteFrames<JsonDecoder<T>>;

    fn frames(&self, bytes: usize) -> Self::Frames {
        ByteFrames::new(JsonDecoder::new(self.1.partitions.clone()), bytes)
    }

    #[inline]
    fn frame(&mut self, into: &mut Self::Frames) -> Result<bool> {
        let record = match &mut self.0 {
            Records::Lines(lines) => lines.next(&mut into.bytes)?,
            Records::Array(elements) => elements.next(&mut into.bytes)?,
        };
        Ok(into.push(record))
    }

    fn cursor(&self) -> FileOffset {
        match &self.0 {
            Records::Lines(lines) => lines.cursor,
            Records::Array(elements) => elements.cursor,
        }
    }

    fn reopener(&self) -> Option<Reopener<Self>> {
        let partitions = self.1.partitions.clone();
        let reader = move |records| Self(records, JsonDecoder::new(partitions.clone()));
        Some(match &self.0 {
            Records::Lines(lines) => {
                let reopen = lines.reopener()?;
                Box::new(move |bytes, at| reader(Records::Lines(reopen(bytes, at))))
            }
            Records::Array(elements) => {
                let reopen = elements.reopener()?;
                Box::new(move |bytes, at| reader(Records::Array(reopen(bytes, at))))
            }
        })
    }
}

pub struct JsonDecoder<T> {
    partitions: Arc<Partitions>,
    record: PhantomData<fn() -> T>,
}

impl<T> JsonDecoder<T> {
    fn new(partitions: Arc<Partitions>) -> Self {
        let record = PhantomData;
        Self { partitions, record }
    }
}

impl<T: DeserializeOwned + 'static> Decode for JsonDecoder<T> {
    type Item = T;
    type Scratch = ();

    #[inline]
    fn decode(&self, record: &[u8], (): &mut ()) -> Result<T> {
        json::decode(utf8(record)?, &self.partitions)
    }
}
