//! What follows a failed parse: another that takes Python's spellings, or an explanation.

use serde::de::{DeserializeOwned, DeserializeSeed};

use super::lenient::Lenient;
use crate::formats::folder::Partitions;

/// Why a text does not parse, and where.
pub(in crate::formats) struct Fault {
    cause: String,
    /// How many bytes had been read.
    pub(super) end: usize,
    /// Whether the text ends too early.
    pub(super) is_cut: bool,
}

impl Fault {
    pub(super) fn new(cause: &serde_json::Error, text: &[u8]) -> Self {
        let mut message = cause.to_string();
        if cause.line() > 0 {
            message.truncate(message.rfind(" at line ").unwrap_or(message.len()));
        }
        if cause.is_syntax() && message.ends_with("hex escape") {
            message = "a string has a lone surrogate (half of a `\\u` pair, as where an emoji was \
                       cut or a byte was not UTF-8)"
                .to_owned();
        }
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        let before = lines.take(cause.line().saturating_sub(1)).map(<[u8]>::len);
        let end = text.len().min(before.sum::<usize>() + cause.column());
        // serde_json does not see the end of the text as such if it is in a number that it skips.
        let is_in_number = message == "invalid number"
            && matches!(
                text[end.saturating_sub(1)..],
                [b'.' | b'e' | b'E' | b'+' | b'-']
            );
        Self {
            cause: message,
            end,
            is_cut: cause.is_eof() || is_in_number,
        }
    }

    /// The text from the offending byte on.
    fn rest<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.end.saturating_sub(1)..]
    }

    /// The message for a record, with the place in it and a hint.
    pub(in crate::formats) fn explain(&self, record: &[u8]) -> String {
        let hint = match self.rest(record) {
            _ if self.is_cut => "; the record is cut, or spans lines",
            [b'#' | b'/' | b'`', ..] => "; JSON Lines has no comments or fences",
            _ => "",
        };
        let mut lines = record[..self.end].rsplit(|&byte| byte == b'\n');
        let column = lines.next().map_or(0, <[u8]>::len);
        let cause = &self.cause;
        match lines.count() + 1 {
            1 => format!("{cause} at column {column}{hint}"),
            line => format!("{cause} at column {column} of the record's line {line}{hint}"),
        }
    }
}

/// What the failed attempts at one record have shown. The first attempt is strict, so that clean
/// records cost nothing more.
#[derive(Default)]
pub(in crate::formats) struct Leniency {
    is_on: bool,
    /// The `Option`s whose content has refused a `NaN`, by the names of their visitors.
    nan_is_none: Vec<&'static str>,
    has_changed: bool,
}

impl Leniency {
    pub(in crate::formats) fn read<'de, S: DeserializeSeed<'de>>(
        &mut self,
        text: &'de [u8],
        seed: S,
    ) -> Result<S::Value, Fault> {
        if self.is_on {
            let known = self.nan_is_none.len();
            let read = Lenient::read(text, seed, &mut self.nan_is_none);
            self.has_changed = self.nan_is_none.len() > known;
            return read;
        }
        let mut strict = serde_json::Deserializer::from_slice(text);
        (seed.deserialize(&mut strict))
            .and_then(|value| strict.end().map(|()| value))
            .map_err(|cause| self.note_strict_failure(&cause, text))
    }

    fn note_strict_failure(&mut self, cause: &serde_json::Error, text: &[u8]) -> Fault {
        let fault = Fault::new(cause, text);
        self.is_on = fault.cause.starts_with("invalid type: floating point")
            || (cause.is_syntax() && matches!(fault.rest(text), [b'N' | b'I', ..]));
        self.has_changed = self.is_on;
        fault
    }

    /// Whether the last failure has shown something, so that another attempt may succeed.
    pub(in crate::formats) fn should_retry(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }
}

/// Goes on with a text whose strict parse has failed with `cause`.
#[cold]
pub(super) fn retry<T: DeserializeOwned>(
    text: &[u8],
    cause: &serde_json::Error,
    partitions: &Partitions,
) -> Result<T, Fault> {
    let mut leniency = Leniency::default();
    let mut read = Err(leniency.note_strict_failure(cause, text));
    while read.is_err() && leniency.should_retry() {
        read = leniency.read(text, partitions.fill(None));
    }
    read
}

/// Whether `text` is a `T`, or the start of one.
pub(super) fn fits<T: DeserializeOwned>(text: &[u8]) -> bool {
    let read = serde_json::from_slice::<T>(text)
        .or_else(|cause| retry(text, &cause, &Partitions::default()));
    read.err().is_none_or(|fault| fault.is_cut)
}
