//! Reads JSON Lines files.

use std::marker::PhantomData;

use serde::de::{DeserializeOwned, IgnoredAny};

use super::FileFormat;
use super::shards::{Format, OpenFile, Reader, Record, Shards};
use super::text::{Line, Lines, utf8};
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

    const KIND: FileFormat = FileFormat::JsonLines;
    const NAME: &str = "JSONL";

    fn open(&self, open_file: OpenFile) -> Result<JsonReader<T>> {
        Ok(JsonReader(Lines::open(open_file, false)?, PhantomData))
    }
}

#[allow(
    missing_debug_implementations,
    reason = "it cannot be named outside the crate"
)]
pub struct JsonReader<T>(Lines, PhantomData<fn() -> T>);

impl<T: DeserializeOwned + 'static> Reader for JsonReader<T> {
    type Item = T;

    fn next(&mut self) -> Result<Option<Record<T>>> {
        let mut opens_array = None;
        let record = self.0.decode(|Line { bytes, is_first }| {
            if is_first && let [b'[', rest @ ..] = bytes.trim_ascii() {
                let is_open =
                    serde_json::from_slice::<IgnoredAny>(bytes).is_err_and(|cause| cause.is_eof());
                let holds_objects = matches!(rest.trim_ascii_start(), [] | [b'{', ..]);
                opens_array = holds_objects.then_some(is_open);
            }
            serde_json::from_str(utf8(bytes)?).map_err(|cause| explain(&cause, bytes))
        })?;
        // A list of objects on the first of several lines is a record, such as a conversation.
        if opens_array.is_some_and(|is_open| is_open || self.0.is_at_end()) {
            let remedy = "`jq -c '.[]'` converts it";
            return Err(unreadable(format!(
                "the file is one JSON array, and not JSON Lines; {remedy}"
            )));
        }
        Ok(record)
    }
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
