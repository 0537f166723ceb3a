//! Lets a number of one kind fill a field of another, at any depth.
//!
//! Writers choose the types: pandas turns whole numbers into floats if one is missing, and databases
//! export decimals. A field takes any number that it can hold, as it does from CSV.

use std::convert::identity;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor};

/// Wraps a deserializer, and in turn each visitor, sequence, map and seed that leads further in.
pub(in crate::formats) struct Lenient<T> {
    inner: T,
}

impl<T> Lenient<T> {
    pub(in crate::formats) fn new(inner: T) -> Self {
        Self { inner }
    }
}

macro_rules! numbers {
    ($is_whole:literal; $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, inner: V) -> Result<V::Value, D::Error> {
            self.inner.deserialize_any(Number { inner, is_whole: $is_whole })
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Lenient<D> {
    type Error = D::Error;

    numbers! { true;
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }
    numbers! { false; deserialize_f32 deserialize_f64 }

    forward_requests! { Lenient::new;
        deserialize_option() deserialize_seq() deserialize_map() deserialize_tuple(len: usize)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
    }
    forward_requests! { identity;
        deserialize_any() deserialize_bool() deserialize_char() deserialize_str()
        deserialize_string() deserialize_bytes() deserialize_byte_buf() deserialize_unit()
        deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Lenient<V> {
    type Value = V::Value;

    forward_plain_visits!();

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<V::Value, D::Error> {
        self.inner.visit_some(Lenient::new(value))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<V::Value, D::Error> {
        self.inner.visit_newtype_struct(Lenient::new(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(Lenient::new(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(Lenient::new(entries))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Lenient<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(Lenient::new(value))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Lenient<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_element_seed(Lenient::new(seed))
    }

    fn size_hint(&self) -> Option<usize> {
        self.inner.size_hint()
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Lenient<A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_key_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(Lenient::new(seed))
    }
}

/// Hands a number on in the form that its field accepts. The field checks the range.
struct Number<V> {
    inner: V,
    is_whole: bool,
}

impl<'de, V: Visitor<'de>> Number<V> {
    fn visit_whole<E: Error>(self, whole: i128) -> Result<V::Value, E> {
        match (i64::try_from(whole), u64::try_from(whole)) {
            (Ok(whole), _) => self.inner.visit_i64(whole),
            (_, Ok(whole)) => self.inner.visit_u64(whole),
            _ => self.inner.visit_i128(whole),
        }
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Number<V> {
    type Value = V::Value;

    forward_visits! { visit_i64(i64) visit_u64(u64) }

    fn visit_bool<E: Error>(self, value: bool) -> Result<V::Value, E> {
        self.inner.visit_u64(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<V::Value, E> {
        // A larger float may be the rounded form of another whole number.
        match self.is_whole && value.fract() == 0.0 && value.abs() <= (1u64 << 53) as f64 {
            true => self.inner.visit_i64(value as i64),
            false => self.inner.visit_f64(value),
        }
    }

    /// Decimals arrive as text.
    fn visit_str<E: Error>(self, text: &str) -> Result<V::Value, E> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let is_whole = self.is_whole && fraction.bytes().all(|digit| digit == b'0');
        match (whole.parse(), text.parse()) {
            (Ok(whole), _) if is_whole => self.visit_whole(whole),
            (_, Ok(float)) => self.inner.visit_f64(float),
            _ => self.inner.visit_str(text),
        }
    }

    fn visit_none<E: Error>(self) -> Result<V::Value, E> {
        Err(E::invalid_type(Unexpected::Other("null"), &self))
    }

    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        self.visit_none()
    }
}
