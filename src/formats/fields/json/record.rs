//! Reads a record that is JSON.

use serde::de::DeserializeOwned;

use super::fault::Fault;
use super::loose::Parser;
use super::strict::Strict;
use super::tokens::Syntax;
use crate::error::{Result, bad_sample};
use crate::formats::fields::field::Field;
use crate::formats::fields::lessons::Lessons;
use crate::formats::fields::partitioned::filled;
use crate::formats::folder::Partitions;

#[inline]
pub(in crate::formats) fn decode<T: DeserializeOwned>(
    record: &str,
    partitions: &Partitions,
) -> Result<T> {
    let (mut json, lessons) = (
        serde_json::Deserializer::from_str(record),
        Lessons::default(),
    );
    let read = filled(Strict::new(&mut json), partitions, None, &lessons);
    read.and_then(|item| json.end().map(|()| item))
        .or_else(|cause| {
            let record = record.as_bytes();
            retry(record, &cause, partitions).map_err(|fault| bad_sample(fault.explain(record)))
        })
}

/// Whether `text` is a `T`, or the start of one.
pub(in crate::formats) fn fits<T: DeserializeOwned>(text: &[u8]) -> bool {
    let read = serde_json::from_slice::<T>(text)
        .or_else(|cause| retry(text, &cause, &Partitions::default()));
    read.err().is_none_or(|fault| fault.is_cut)
}

/// Goes on with a text that serde_json has refused with `cause`.
#[cold]
fn retry<T: DeserializeOwned>(
    text: &[u8],
    cause: &serde_json::Error,
    partitions: &Partitions,
) -> Result<T, Fault> {
    let lessons = Lessons::default();
    let parser = Parser::new(text, Syntax::Json, &lessons);
    let read = lessons.settle(|| {
        parser.whole(0, |record| {
            filled(Field(record), partitions, None, &lessons)
        })
    });
    // Where both stop at the same flaw in the text, serde_json has the more exact words for it.
    read.map_err(|loose| match Fault::new(cause, text) {
        strict if !cause.is_data() && (strict.end, strict.is_cut) >= (loose.end, loose.is_cut) => {
            strict
        }
        _ => loose,
    })
}
