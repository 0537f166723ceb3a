//! Reads JSON Lines files.

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};

use super::FileFormat;
use super::shards::{ByteFrames, Decode, FileOffset, Format, OpenFile, Reader, Reopener, Shards};
use super::text::{BLOCK_SIZES, Lines, utf8};
use crate::error::{Error, Result, bad_sample, unreadable};

/// JSON Lines files, as one `T` for each line that is not blank.
///
/// See the [module's example](super). A file that is one JSON array is refused, with an error that
/// says so.
pub type JsonLines<T> = Shards<JsonFormat<T>>;

#[derive(Debug)]
pub struct JsonFormat<T>(PhantomData<fn() -> T>);

impl<T> Default for JsonFormat<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T> Clone for JsonFormat<T> {
    fn clone(&self) -> Self {
        Self::default()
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
        // A block that is not the file's first sees only this much of an array.
        let lines = Lines::open(open_file, false, |head| {
            let first = head.trim_ascii_start().split(|&byte| byte == b'\n').next();
            match first.map(<[u8]>::trim_ascii) {
                Some(b"[") => Err(one_array()),
                _ => Ok(()),
            }
        });
        Ok(JsonReader(lines?, PhantomData))
    }
}

impl<T: DeserializeOwned + 'static> Decode for JsonFormat<T> {
    type Item = T;

    #[inline]
    fn decode(&mut self, line: &[u8]) -> Result<T> {
        serde_json::from_str(utf8(line)?).map_err(|cause| explain(&cause, line))
    }
}

pub struct JsonReader<T>(Lines, PhantomData<fn() -> T>);

impl<T: DeserializeOwned + 'static> Reader for JsonReader<T> {
    type Item = T;
    type Frames = ByteFrames<JsonFormat<T>>;

    fn frames(&self, bytes: usize) -> Self::Frames {
        ByteFrames::new(JsonFormat::default(), bytes)
    }

    #[inline]
    fn frame(&mut self, into: &mut Self::Frames) -> Result<bool> {
        let start = into.bytes.len();
        let line = self.0.next(&mut into.bytes)?;
        if line.is_some() && self.0.has_given_first() && is_array(&into.bytes[start..], &mut self.0)
        {
            return Err(one_array());
        }
        Ok(into.push(line))
    }

    fn cursor(&self) -> FileOffset {
        self.0.cursor
    }

    fn reopener(&self) -> Option<Reopener<Self>> {
        let reopen = self.0.reopener()?;
        Some(Box::new(move |bytes, at| {
            Self(reopen(bytes, at), PhantomData)
        }))
    }
}

/// Whether a file with this first line is one array of objects. A list of objects on the first of
/// several lines is a record, such as a conversation.
#[cold]
fn is_array(first: &[u8], rest: &mut Lines) -> bool {
    let holds_objects = (first.trim_ascii().strip_prefix(b"["))
        .is_some_and(|inside| matches!(inside.trim_ascii_start(), [] | [b'{', ..]));
    let is_open = || serde_json::from_slice::<IgnoredAny>(first).is_err_and(|cause| cause.is_eof());
    holds_objects && (is_open() || rest.is_at_end())
}

fn one_array() -> Error {
    unreadable("the file is one JSON array, and not JSON Lines; `jq -c '.[]'` converts it")
}

/// Rewords a parse error, and adds a hint. serde sees one line at a time, so its own message would
/// always say line 1.
#[cold]
fn explain(cause: &serde_json::Error, line: &[u8]) -> Error {
    let message = cause.to_string();
    let message = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(message, _)| message);
    let hint = match line
        .get(cause.column().saturating_sub(1)..)
        .unwrap_or_default()
    {
        _ if cause.is_eof() => "; the record is cut, or spans lines",
        [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => {
            "; JSON has no NaN or Infinity, so write null"
        }
        [b'#' | b'/' | b'`', ..] => "; JSON Lines has no comments or fences",
        _ => "",
    };
    bad_sample(format!("{message} at column {}{hint}", cause.column()))
}
