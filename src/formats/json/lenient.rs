//! Deserializes JSON as Python writes it: with `NaN` and `Infinity`, and `1.0` for an integer.
//!
//! serde_json has no way to take those. So this walks the lists and objects, and hands it each
//! string and number.

use std::any::type_name;

use serde::de::value::MapAccessDeserializer;
use serde::de::{
    DeserializeSeed, Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Error;

use super::fault::Fault;
use crate::formats::cell::whole_number;

type Result<T, E = Error> = std::result::Result<T, E>;
type Strict<'de> = serde_json::Deserializer<serde_json::de::SliceRead<'de>>;

/// The same as serde_json's.
const MAX_DEPTH: usize = 128;
const WORDS: [(&str, f64); 3] = [
    ("NaN", f64::NAN),
    ("Infinity", f64::INFINITY),
    ("-Infinity", f64::NEG_INFINITY),
];

pub(super) struct Lenient<'de, 'a> {
    rest: &'de [u8],
    depth: usize,
    /// Whether the next value is an object's key, in which a number stands in quotes.
    is_key: bool,
    /// Whether the text has ended in the middle of a value.
    is_cut: bool,
    nan_is_none: &'a mut Vec<&'static str>,
}

impl<'de, 'a> Lenient<'de, 'a> {
    /// pandas writes `NaN` for a missing value of any type. Only a failure shows that an `Option`
    /// holds no float, so it is added to `nan_is_none`, and is `None` in the next attempt.
    pub(super) fn read<S: DeserializeSeed<'de>>(
        text: &'de [u8],
        seed: S,
        nan_is_none: &'a mut Vec<&'static str>,
    ) -> Result<S::Value, Fault> {
        let mut lenient = Self {
            rest: text,
            depth: 0,
            is_key: false,
            is_cut: false,
            nan_is_none,
        };
        let read = seed
            .deserialize(&mut lenient)
            .and_then(|value| match lenient.peek() {
                None => Ok(value),
                Some(_) => Err(lenient.expected("the record's end")),
            });
        read.map_err(|cause| {
            let mut fault = Fault::new(&cause, text);
            (fault.end, fault.is_cut) = (text.len() - lenient.rest.len(), lenient.is_cut);
            fault
        })
    }

    fn peek(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.first().copied()
    }

    /// Consumes `token` if it is next, and returns whether it was.
    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_ascii_start().strip_prefix(token.as_bytes());
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        match self.eat(token) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{token}`"))),
        }
    }

    fn expected(&mut self, what: &str) -> Error {
        self.peek();
        self.is_cut = self.rest.split_off_first().is_none();
        Error::custom(format_args!("expected {what}"))
    }

    /// Consumes a value that is strict JSON, and returns its text.
    fn token(&mut self) -> Result<&'de [u8]> {
        let rest = self.rest.trim_ascii_start();
        let mut values = Strict::from_slice(rest).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Ok(_)) => {
                let token;
                (token, self.rest) = rest.split_at(values.byte_offset());
                Ok(token)
            }
            Some(Err(cause)) => {
                let is_part = |(word, _): &(&str, f64)| word.as_bytes().starts_with(rest);
                let fault = Fault::new(&cause, rest);
                self.is_cut = fault.is_cut || WORDS.iter().any(is_part);
                self.rest = &rest[fault.end..];
                Err(cause)
            }
            None => Err(self.expected("a value")),
        }
    }

    /// Reads any value. One that is not a list, an object or a word of Python's goes to `scalar`.
    fn value<V: Visitor<'de>>(
        &mut self,
        visitor: V,
        scalar: impl FnOnce(&'de [u8], V) -> Result<V::Value>,
    ) -> Result<V::Value> {
        if let Some((_, number)) = WORDS.into_iter().find(|(word, _)| self.eat(word)) {
            visitor.visit_f64(number)
        } else if self.eat("[") {
            self.nested("]", |items| visitor.visit_seq(items))
        } else if self.eat("{") {
            self.nested("}", |members| visitor.visit_map(members))
        } else {
            scalar(self.token()?, visitor)
        }
    }

    /// Like `value`, for a number or a boolean, which as a key must first lose its quotes.
    fn unquoted<V: Visitor<'de>>(
        &mut self,
        visitor: V,
        scalar: impl FnOnce(&'de [u8], V) -> Result<V::Value>,
    ) -> Result<V::Value> {
        let is_key = self.is_key;
        self.value(visitor, |token, visitor| match token {
            [b'"', bare @ .., b'"'] if is_key => {
                serde_json::from_slice::<IgnoredAny>(bare).and_then(|_| scalar(bare, visitor))
            }
            _ => scalar(token, visitor),
        })
    }

    fn nested<T>(
        &mut self,
        closer: &'static str,
        visit: impl FnOnce(Parts<'_, 'de, 'a>) -> Result<T>,
    ) -> Result<T> {
        self.depth += 1;
        if self.depth == MAX_DEPTH {
            return Err(Error::custom("recursion limit exceeded"));
        }
        let value = visit(Parts {
            lenient: self,
            closer,
            is_first: true,
        })?;
        self.depth -= 1;
        self.expect(closer).map(|()| value)
    }
}

macro_rules! strict {
    ($($read:ident: $($method:ident)*;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.$read(visitor, |token, visitor| Strict::from_slice(token).$method(visitor))
        }
    )*)*};
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.unquoted(visitor, |token, visitor| {
                match str::from_utf8(token).ok().and_then(whole_number) {
                    Some(whole) => visitor.visit_i64(whole),
                    None => Strict::from_slice(token).$method(visitor),
                }
            })
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Lenient<'de, '_> {
    type Error = Error;

    strict! {
        value: deserialize_any deserialize_ignored_any deserialize_char deserialize_str
            deserialize_string deserialize_identifier deserialize_bytes deserialize_byte_buf
            deserialize_unit deserialize_seq deserialize_map;
        unquoted: deserialize_bool deserialize_f32 deserialize_f64;
    }

    integers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let is_nan = self.rest.trim_ascii_start().starts_with(b"NaN");
        let option = type_name::<V>();
        if self.eat("null") || (self.nan_is_none.contains(&option) && self.eat("NaN")) {
            return visitor.visit_none();
        }
        let read = visitor.visit_some(&mut *self);
        if is_nan && read.is_err() {
            self.nan_is_none.push(option);
        }
        read
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        // serde_json knows its `RawValue` by such a name.
        match name.starts_with("$serde_json") {
            true => Strict::from_slice(self.token()?).deserialize_newtype_struct(name, visitor),
            false => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.eat("{") {
            return self.nested("}", |one| {
                visitor.visit_enum(MapAccessDeserializer::new(one))
            });
        }
        self.value(visitor, |token, visitor| {
            Strict::from_slice(token).deserialize_enum(name, variants, visitor)
        })
    }

    serde::forward_to_deserialize_any!(unit_struct tuple tuple_struct struct);
}

/// The items of a list, or the members of an object.
struct Parts<'p, 'de, 'a> {
    lenient: &'p mut Lenient<'de, 'a>,
    closer: &'static str,
    is_first: bool,
}

impl Parts<'_, '_, '_> {
    /// Moves to the next part, and returns whether there is one.
    fn advance(&mut self) -> Result<bool> {
        if self.lenient.peek() == self.closer.bytes().next() {
            return Ok(false);
        }
        if !std::mem::take(&mut self.is_first) {
            self.lenient.expect(",")?;
        }
        Ok(true)
    }
}

impl<'de> SeqAccess<'de> for Parts<'_, 'de, '_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        (self.advance()?)
            .then(|| seed.deserialize(&mut *self.lenient))
            .transpose()
    }
}

impl<'de> MapAccess<'de> for Parts<'_, 'de, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if !self.advance()? {
            return Ok(None);
        }
        if self.lenient.peek() != Some(b'"') {
            return Err(self.lenient.expected("a key in quotes"));
        }
        self.lenient.is_key = true;
        let key = seed.deserialize(&mut *self.lenient);
        self.lenient.is_key = false;
        key.map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.lenient.expect(":")?;
        seed.deserialize(&mut *self.lenient)
    }
}
