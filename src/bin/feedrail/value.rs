//! A record of any format, with its fields in their order. Unlike JSON, it has bytes too.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use crate::media::{ImageFacts, SoundFacts};

pub type Fields = Vec<(String, Value)>;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Whole(i64),
    /// A whole number that is too large for an `i64`.
    Large(u64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Record(Fields),
    /// No reader gives this or the next two. They are what an `Interpreter` makes of a number or of bytes.
    Class(String),
    Image(Box<ImageFacts>),
    Sound(SoundFacts),
}

impl Value {
    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let fields = fields.into_iter();
        Self::Record(fields.map(|(name, it)| (name.to_owned(), it)).collect())
    }

    pub fn has_fields(&self) -> bool {
        matches!(self, Self::Record(_))
    }

    pub fn get(&self, field: &str) -> Option<&Self> {
        let Self::Record(fields) = self else {
            return None;
        };
        let found = fields.iter().find(|(name, _)| name == field);
        found.map(|(_, value)| value)
    }

    /// The value that these fields lead to, one within the other.
    pub fn at(&self, path: &[String]) -> Option<&Self> {
        path.iter().try_fold(self, |outer, name| outer.get(name))
    }

    /// If this is a file as `datasets` stores one: its bytes, unless those are left out, and its path.
    pub fn as_file(&self) -> Option<(Option<&[u8]>, &str)> {
        if !matches!(self, Self::Record(fields) if fields.len() == 2) {
            return None;
        }
        let bytes = match self.get("bytes")? {
            Self::Bytes(bytes) => Some(&bytes[..]),
            Self::Null => None,
            _ => return None,
        };
        match self.get("path")? {
            Self::Text(path) => Some((bytes, path)),
            Self::Null => Some((bytes, "")),
            _ => None,
        }
    }

    /// Text as it is, and any other value as JSON.
    pub fn spelling(&self) -> String {
        match self {
            Self::Text(text) | Self::Class(text) => text.clone(),
            other => serde_json::to_string(other).unwrap_or_default(),
        }
    }

    /// About how many bytes of memory it takes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::Bytes(bytes) => bytes.len(),
                Self::List(items) => items.iter().map(Self::weight).sum(),
                Self::Record(all) => all.iter().map(|(name, it)| name.len() + it.weight()).sum(),
                _ => 0,
            }
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Whole(number)
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::Whole(number.into())
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        i64::try_from(number).map_or(Self::Large(number), Self::Whole)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Float(number)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_unit(),
            Self::Bool(flag) => flag.serialize(to),
            Self::Whole(number) => number.serialize(to),
            Self::Large(number) => number.serialize(to),
            Self::Float(number) => number.serialize(to),
            Self::Text(text) | Self::Class(text) => text.serialize(to),
            // Bytes are shown as text if they are text, and else by their length.
            Self::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => text.serialize(to),
                Err(_) => to.collect_map([("bytes", bytes.len())]),
            },
            Self::List(items) => items.serialize(to),
            Self::Record(fields) => to.collect_map(fields.iter().map(|(name, it)| (name, it))),
            Self::Image(facts) => facts.serialize(to),
            Self::Sound(facts) => facts.serialize(to),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Anything)
    }
}

struct Anything;

macro_rules! plain {
    ($($method:ident($type:ty) => $make:expr,)*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<Value, E> {
            Ok($make(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for Anything {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    plain! {
        visit_bool(bool) => Value::Bool,
        visit_i64(i64) => Value::Whole,
        visit_f64(f64) => Value::Float,
        visit_str(&str) => Value::Text,
        visit_string(String) => Value::Text,
        visit_bytes(&[u8]) => Value::Bytes,
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<Value, D::Error> {
        value.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element::<Value>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = entries.next_entry()? {
            fields.push(match key {
                Value::Text(name) => (name, value),
                other => (other.spelling(), value),
            });
        }
        Ok(Value::Record(fields))
    }
}
