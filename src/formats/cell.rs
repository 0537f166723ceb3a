//! Deserializes a record of named, untyped cells: a CSV row, or a tar sample's fields.

use std::cell::Cell;
use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use crate::error::bad_sample;

#[inline]
fn utf8(bytes: &[u8]) -> Result<&str, simdutf8::basic::Utf8Error> {
    simdutf8::basic::from_utf8(bytes)
}

/// What stands for a missing number, in any case.
pub(super) const NULL_WORDS: [&str; 7] = ["", "na", "n/a", "#n/a", "null", "none", "nan"];

/// How numbers are spelt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decimals {
    Point,
    PointOrComma,
    /// The file has decimal commas. A point might or might not separate thousands, so it is
    /// refused.
    Comma,
}

/// Compares two names, ignoring case, and treating spaces and hyphens as underscores.
pub(super) fn is_same_name(a: &str, b: &str) -> bool {
    let fold = |c: char| if c == ' ' || c == '-' { '_' } else { c }.to_lowercase();
    a == b || a.chars().flat_map(fold).eq(b.chars().flat_map(fold))
}

/// The field of a struct that a column stands for, or else the column's own name.
fn field_for<'a>(name: &'a str, fields: &[&'static str]) -> &'a str {
    if fields.contains(&name) {
        return name;
    }
    fields
        .iter()
        .find(|field| is_same_name(name, field))
        .map_or(name, |field| field)
}

/// Decodes `cells`, each a name with its value. `noun` is what error messages call a cell, such as
/// "column".
pub(super) fn decode<'a, T: DeserializeOwned>(
    cells: impl Iterator<Item = (&'a str, &'a [u8])> + Clone,
    noun: &str,
    decimals: Decimals,
) -> crate::Result<T> {
    let mut nulls = Vec::new();
    loop {
        let rules = Rules {
            noun,
            decimals,
            nulls: &nulls,
            found_null: Cell::new(None),
        };
        let cell = |(index, (name, bytes))| Value {
            index,
            name,
            bytes,
            rules: &rules,
            is_optional: false,
        };
        let cause = match T::deserialize(Row(cells.clone().enumerate().map(cell))) {
            Ok(record) => return Ok(record),
            Err(cause) => cause.to_string(),
        };
        // Only a failed parse shows that a word like `NA` is in an optional number, and not in
        // text. Note that the cell means `None`, and decode the record again.
        match rules.found_null.get() {
            Some(index) => nulls.push(index),
            None if cause.starts_with("missing field") => {
                let names: Vec<&str> = cells.map(|(name, _)| name).collect();
                return Err(bad_sample(format!("{cause}; the {noun}s are {names:?}")));
            }
            None => return Err(bad_sample(cause)),
        }
    }
}

struct Rules<'a> {
    noun: &'a str,
    decimals: Decimals,
    /// The cells that count as `None`, though they are not empty.
    nulls: &'a [usize],
    found_null: Cell<Option<usize>>,
}

struct Row<I>(I);

impl<'de, I: Iterator<Item = Value<'de>>> Deserializer<'de> for Row<I> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_struct("", &[], visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(MapDeserializer::new(
            self.0.map(|value| (field_for(value.name, fields), value)),
        ))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        SeqDeserializer::new(self.0).deserialize_any(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct map enum identifier ignored_any
    }
}

#[derive(Clone, Copy)]
struct Value<'a> {
    index: usize,
    name: &'a str,
    bytes: &'a [u8],
    rules: &'a Rules<'a>,
    is_optional: bool,
}

impl<'a> Value<'a> {
    fn wrong(self, cause: impl Display) -> Error {
        Error::custom(format!("{} {:?}: {cause}", self.rules.noun, self.name))
    }

    fn text(self) -> Result<&'a str, Error> {
        utf8(self.bytes).map_err(|_| self.wrong("it is not UTF-8 text"))
    }

    fn parse<T: FromStr>(self, respell: impl Fn(&str) -> Option<T>) -> Result<T, Error> {
        let text = self.text()?.trim();
        let is_null = || {
            NULL_WORDS
                .iter()
                .any(|word| text.eq_ignore_ascii_case(word))
        };
        let is_ambiguous = self.rules.decimals == Decimals::Comma && text.contains('.');
        let parsed = text
            .parse()
            .ok()
            .or_else(|| respell(text))
            .filter(|_| !is_ambiguous);
        parsed.ok_or_else(|| {
            self.rules
                .found_null
                .set((self.is_optional && is_null()).then_some(self.index));
            let hint = if is_ambiguous {
                " in a file with decimal commas"
            } else {
                ""
            };
            let (shown, kind) = (
                String::from_iter(text.chars().take(40)),
                std::any::type_name::<T>(),
            );
            self.wrong(format!("{shown:?} is not a valid {kind}{hint}"))
        })
    }

    /// Parses an integer. It accepts `3.0`, which pandas writes if the column has a missing value.
    fn whole<T: FromStr>(self) -> Result<T, Error> {
        self.parse(|text| text.strip_suffix(".0")?.parse().ok())
    }

    fn fractional<T: FromStr>(self) -> Result<T, Error> {
        let takes_comma = self.rules.decimals != Decimals::Point;
        self.parse(|text| text.replacen(',', ".", takes_comma.into()).parse().ok())
    }

    /// A list or a struct is written in its cell as JSON.
    fn json<T>(
        self,
        read: impl FnOnce(&mut JsonCell<'a>) -> serde_json::Result<T>,
    ) -> Result<T, Error> {
        let mut json = serde_json::Deserializer::from_slice(self.bytes);
        read(&mut json)
            .and_then(|value| json.end().map(|()| value))
            .map_err(|cause| self.wrong(cause))
    }
}

type JsonCell<'a> = serde_json::Deserializer<serde_json::de::SliceRead<'a>>;

impl<'de> IntoDeserializer<'de> for Value<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! numbers {
    ($($parse:ident: $($method:ident $visit:ident)*;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.$parse()?)
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Value<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match utf8(self.bytes) {
            Ok(text) => visitor.visit_str(text),
            Err(_) => visitor.visit_bytes(self.bytes),
        }
        .map_err(|cause: Error| self.wrong(cause))
    }

    numbers! {
        whole: deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32
            deserialize_i64 visit_i64 deserialize_u8 visit_u8 deserialize_u16 visit_u16
            deserialize_u32 visit_u32 deserialize_u64 visit_u64;
        fractional: deserialize_f32 visit_f32 deserialize_f64 visit_f64;
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.parse(|text| match text {
            "0" | "1" => Some(text == "1"),
            _ => text.to_ascii_lowercase().parse().ok(),
        })?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.bytes.is_empty() || self.rules.nulls.contains(&self.index) {
            true => visitor.visit_none(),
            false => visitor.visit_some(Self {
                is_optional: true,
                ..self
            }),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bytes(self.bytes)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bytes(self.bytes)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor
            .visit_enum(self.text()?.trim().into_deserializer())
            .map_err(|cause: Error| self.wrong(cause))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.json(|json| json.deserialize_seq(visitor))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.json(|json| json.deserialize_map(visitor))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    forward_to_deserialize_any!(char str string unit unit_struct tuple_struct identifier);
}
