//! What follows a failed parse: another that takes Python's spellings.

use serde::de::{DeserializeOwned, DeserializeSeed};

use super::fault::Fault;
use super::lenient::Lenient;
use crate::formats::folder::Partitions;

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
