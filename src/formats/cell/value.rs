//! Deserializes one cell, as the type that its field asks for.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::Error;
use serde::de::{DeserializeSeed, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::spelling::{Decimals, NULL_WORDS, whole_number};
use crate::formats::json::Leniency;

#[inline]
fn utf8(bytes: &[u8]) -> Result<&str, simdutf8::basic::Utf8Error> {
    simdutf8::basic::from_utf8(bytes)
}

pub(super) struct Rules<'a> {
    pub(super) noun: &'a str,
    pub(super) decimals: Decimals,
    /// The cells that count as `None`, though they are not empty.
    pub(super) nulls: &'a [usize],
    pub(super) found_null: Cell<Option<usize>>,
    /// How the cells that hold JSON are parsed.
    pub(super) json: &'a RefCell<Leniency>,
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub(super) index: usize,
    pub(super) name: &'a str,
    pub(super) bytes: &'a [u8],
    pub(super) rules: &'a Rules<'a>,
    pub(super) is_optional: bool,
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
            let hint = match (is_ambiguous, may_be_thousands(text)) {
                (true, _) => " in a file with decimal commas",
                (false, true) => "; write it with no separator of thousands or decimals",
                (false, false) => "",
            };
            let (shown, kind) = (
                String::from_iter(text.chars().take(40)),
                std::any::type_name::<T>(),
            );
            self.wrong(format!("{shown:?} is not a valid {kind}{hint}"))
        })
    }

    /// Parses an integer. It accepts `3.0`, which pandas writes if the column has a missing value,
    /// and other spellings of a whole float.
    fn whole<T: FromStr + TryFrom<i64>>(self) -> Result<T, Error> {
        self.parse(|text| match text.strip_suffix(".0") {
            Some(digits) => digits.parse().ok(),
            None if may_be_thousands(text) => None,
            None => whole_number(&self.with_point(text))?.try_into().ok(),
        })
    }

    fn fractional<T: FromStr>(self) -> Result<T, Error> {
        self.parse(|text| self.with_point(text).parse().ok())
    }

    fn with_point(self, number: &str) -> String {
        let takes_comma = self.rules.decimals != Decimals::Point;
        number.replacen(',', ".", takes_comma.into())
    }

    /// A list or a struct is written in its cell as JSON.
    fn json<V: Visitor<'a>>(self, nested: Nested<V>) -> Result<V::Value, Error> {
        let read = self.rules.json.borrow_mut().read(self.bytes, nested);
        read.map_err(|fault| self.wrong(fault.explain(self.bytes)))
    }
}

/// Whether a number is written like `1.000` or `1,000`, which is one or a thousand.
fn may_be_thousands(number: &str) -> bool {
    matches!(
        number.as_bytes(),
        [
            ..,
            b'0'..=b'9',
            b'.' | b',',
            b'0'..=b'9',
            b'0'..=b'9',
            b'0'..=b'9'
        ]
    )
}

enum Nested<V> {
    List(V),
    Object(V),
}

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for Nested<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<V::Value, D::Error> {
        match self {
            Self::List(visitor) => json.deserialize_seq(visitor),
            Self::Object(visitor) => json.deserialize_map(visitor),
        }
    }
}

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
        self.json(Nested::List(visitor))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.json(Nested::Object(visitor))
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
