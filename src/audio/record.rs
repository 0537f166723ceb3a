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

    fn visit_unit<E: Error>(self) -> Result<Clip, E> {
        Err(E::custom("the clip is null; an `Option<Clip>` takes nulls"))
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
            (_, Some((samples, _)), _) if are_unscaled(&samples) => Err(Error::custom(
                "its `array` has whole numbers, and samples must run from -1 to 1: divide those \
                 of 16 bits by 32768",
            )),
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

fn are_unscaled(samples: &[f32]) -> bool {
    samples.iter().all(|sample| sample.fract() == 0.0) && samples.iter().any(|it| it.abs() > 1.0)
}
