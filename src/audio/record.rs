//! Reads a `Clip` as a field of a record.

use std::fmt;

use bytes::Bytes;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::clip::Clip;

/// How the Hugging Face hub keeps sound.
#[derive(Deserialize)]
struct Stored {
    bytes: Option<Bytes>,
    path: Option<String>,
    array: Option<Vec<f32>>,
    sampling_rate: Option<u32>,
}

impl<'de> Deserialize<'de> for Clip {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyClip)
    }
}

struct AnyClip;

impl<'de> Visitor<'de> for AnyClip {
    type Value = Clip;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "the bytes of a sound file, or a struct with `bytes`; for paths, use `AudioList`",
        )
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Clip, E> {
        self.visit_byte_buf(bytes.to_vec())
    }

    fn visit_byte_buf<E: Error>(self, bytes: Vec<u8>) -> Result<Clip, E> {
        Clip::new(bytes).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Clip, A::Error> {
        let stored = Stored::deserialize(MapAccessDeserializer::new(fields))?;
        match (
            stored.bytes,
            stored.array.zip(stored.sampling_rate),
            stored.path,
        ) {
            (Some(bytes), ..) => Clip::new(bytes).map_err(Error::custom),
            (_, Some((samples, rate)), _) => {
                Clip::from_samples(samples, rate).map_err(Error::custom)
            }
            (.., Some(path)) => Err(Error::custom(format!(
                "the row has only the path {path:?}, and no sound: give such paths to `AudioList`"
            ))),
            _ => Err(Error::custom(
                "a clip needs `bytes`, or `array` and `sampling_rate`",
            )),
        }
    }
}
