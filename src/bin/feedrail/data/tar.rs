//! The two views of a tar sample: with all that it holds, and as `inspect` shows it.

use std::collections::HashMap;

use feedrail::formats::{FileFormat, Sample};
use feedrail::{Bytes, Result};

use crate::value::Value;

pub type View = fn(Sample) -> Result<Value>;

/// Each member, unpacked, and parsed if it is JSON. A `.npy` stays bytes, but must be readable.
pub fn whole(sample: Sample) -> Result<Value> {
    let mut record = sample.decode()?;
    let Value::Record(fields) = &mut record else {
        return Ok(record);
    };
    for (name, value) in fields.iter_mut().filter(|(name, _)| !may_be_text(name)) {
        if is_array(name) {
            // No one type holds every array exactly.
            (sample.array::<u64>(name).map(drop))
                .or_else(|_| sample.array::<i64>(name).map(drop))
                .or_else(|_| sample.array::<f64>(name).map(drop))?;
        }
        *value = Value::Bytes(match std::mem::take(value) {
            Value::Bytes(bytes) => bytes,
            Value::Text(text) => text.into(),
            _ => Vec::new(),
        });
    }
    Ok(record)
}

/// The key, and each member's text or else its stored size.
pub fn summary(sample: Sample) -> Result<Value> {
    let has_packed_text =
        (sample.fields()).any(|(name, _)| name.ends_with(".gz") && may_be_text(name));
    let unpacked: Option<HashMap<String, Bytes>> =
        has_packed_text.then(|| sample.decode()).transpose()?;
    let fields = sample.fields().map(|(name, stored)| {
        let bytes = unpacked.as_ref().and_then(|all| all.get(name));
        let text = str::from_utf8(bytes.unwrap_or(stored)).ok();
        match text.filter(|text| may_be_text(name) && !text.contains('\0')) {
            Some(text) => (name, Value::Text(text.into())),
            None => (name, (stored.len() as u64).into()),
        }
    });
    let key = Value::Text(sample.key().into());
    Ok(Value::record([
        ("key", key),
        ("fields", Value::record(fields)),
    ]))
}

fn may_be_text(member: &str) -> bool {
    use FileFormat::{Audio, Image};
    !is_array(member) && !matches!(FileFormat::detect(member, &[]), Some(Audio | Image))
}

fn is_array(member: &str) -> bool {
    member.trim_end_matches(".gz").rsplit('.').next() == Some("npy")
}
