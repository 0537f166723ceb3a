//! The JSON form of a checkpoint: a format name, a version, the contents and their checksum.

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::{Checkpoint, Contents};
use crate::rng::{derive, digest};

const FORMAT: &str = "feedrail-checkpoint";
const VERSION: u64 = 1;

fn seal(contents: &Contents) -> serde_json::Result<Value> {
    let contents = serde_json::to_value(contents)?;
    Ok(json!({
        "format": FORMAT,
        "version": VERSION,
        "checksum": checksum(&contents),
        "contents": contents,
    }))
}

/// Fails unless `file` names this format and version.
pub(super) fn check_version(file: &Value, format: &str, version: u64) -> Result<(), String> {
    if file["format"] != format {
        return Err("this is not a feedrail checkpoint".to_owned());
    }
    match file["version"].as_u64() {
        Some(same) if same == version => Ok(()),
        Some(newer) if newer > version => Err(format!(
            "the checkpoint has format version {newer}, and this release reads up to \
             version {version}; upgrade feedrail"
        )),
        _ => Err("the checkpoint is damaged: it has no valid version".to_owned()),
    }
}

fn unseal(file: &Value) -> Result<Contents, String> {
    check_version(file, FORMAT, VERSION)?;
    if file["checksum"] != checksum(&file["contents"]) {
        return Err("the checkpoint is damaged: its checksum does not match".to_owned());
    }
    Contents::deserialize(&file["contents"])
        .map_err(|cause| format!("the checkpoint is damaged: {cause}"))
}

fn checksum(contents: &Value) -> String {
    format!("{:016x}", hash_json(contents))
}

/// Hashes the values and not the text, so spacing and key order may change.
pub(crate) fn hash_json(value: &Value) -> u64 {
    match value {
        Value::Array(items) => items.iter().map(hash_json).fold(1, derive),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| digest(hash_json(value), name.as_bytes()))
            .fold(2, u64::wrapping_add),
        Value::String(text) => digest(3, text.as_bytes()),
        Value::Number(number) => match (number.as_u64(), number.as_i64()) {
            (Some(unsigned), _) => derive(4, unsigned),
            (None, Some(signed)) => derive(5, signed as u64),
            (None, None) => derive(6, number.as_f64().map_or(0, f64::to_bits)),
        },
        Value::Bool(flag) => derive(7, u64::from(*flag)),
        Value::Null => 8,
    }
}

/// Binary formats get the JSON as one string, since most cannot hold free-form values.
impl Serialize for Checkpoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let contents = self.contents().map_err(S::Error::custom)?;
        let file = seal(contents).map_err(S::Error::custom)?;
        if serializer.is_human_readable() {
            file.serialize(serializer)
        } else {
            serializer.serialize_str(&file.to_string())
        }
    }
}

impl<'de> Deserialize<'de> for Checkpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let file = if deserializer.is_human_readable() {
            Value::deserialize(deserializer)?
        } else {
            serde_json::from_str(&String::deserialize(deserializer)?).map_err(D::Error::custom)?
        };
        let contents = unseal(&file).map_err(D::Error::custom)?;
        Ok(Self::new(contents, None))
    }
}
