//! Has serde_json read a value, and fails where it would pass over a field's name in another case.

use std::convert::identity;

use serde::de::value::StrDeserializer;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use crate::formats::fields::field::Wanted;
use crate::formats::fields::lessons::Lessons;
use crate::formats::fields::misfit::{self, Misfit};
use crate::formats::spelling::is_same_name;

/// Reads the list or object that a value holds. If that fails, the next attempt reads it loosely.
#[inline]
pub(in crate::formats::fields) fn parts_inside<'de, V: Visitor<'de>>(
    text: &'de [u8],
    wanted: Wanted,
    visitor: V,
    lessons: &Lessons,
) -> misfit::Result<V::Value> {
    let mut json = serde_json::Deserializer::from_slice(text);
    let read = match wanted {
        Wanted::Struct(fields) => json.deserialize_map(Struct::new(visitor, fields)),
        _ => json.deserialize_any(Strict::new(visitor)),
    };
    (read.and_then(|value| json.end().map(|()| value))).map_err(|cause| {
        lessons.note_loose_json();
        Misfit::new(cause)
    })
}

/// Wraps a deserializer, and in turn each visitor, sequence, map and seed that leads further in.
pub(super) struct Strict<T> {
    inner: T,
}

impl<T> Strict<T> {
    #[inline]
    pub(super) fn new(inner: T) -> Self {
        Self { inner }
    }
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Strict<D> {
    type Error = D::Error;

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        (self.inner).deserialize_struct(name, fields, Struct::new(visitor, fields))
    }

    forward_requests! { Strict::new;
        deserialize_any() deserialize_option() deserialize_seq() deserialize_map()
        deserialize_tuple(len: usize) deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
    forward_requests! { identity;
        deserialize_bool() deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_i128() deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_u128() deserialize_f32() deserialize_f64() deserialize_char() deserialize_str()
        deserialize_string() deserialize_bytes() deserialize_byte_buf() deserialize_unit()
        deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str)
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Strict<V> {
    type Value = V::Value;

    forward_plain_visits!();

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<V::Value, D::Error> {
        self.inner.visit_some(Strict::new(value))
    }

    #[inline]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, value: D) -> Result<V::Value, D::Error> {
        self.inner.visit_newtype_struct(Strict::new(value))
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(Strict::new(items))
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(Strict::new(entries))
    }

    #[inline]
    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        self.inner.visit_enum(Strict::new(variant))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Strict<S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(Strict::new(value))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Strict<A> {
    type Error = A::Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_element_seed(Strict::new(seed))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Strict<A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_key_seed(seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.next_value_seed(Strict::new(seed))
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Strict<A> {
    type Error = A::Error;
    type Variant = Strict<A::Variant>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, content) = self.inner.variant_seed(seed)?;
        Ok((name, Strict::new(content)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Strict<A> {
    type Error = A::Error;

    #[inline]
    fn unit_variant(self) -> Result<(), A::Error> {
        self.inner.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.newtype_variant_seed(Strict::new(seed))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, A::Error> {
        self.inner.tuple_variant(len, Strict::new(visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        (self.inner).struct_variant(fields, Struct::new(visitor, fields))
    }
}

/// The visitor of a struct with these `fields`, or the map that it is given.
struct Struct<'de, T> {
    inner: T,
    fields: &'static [&'static str],
    /// The key whose value is next.
    key: &'de str,
}

impl<'de, T> Struct<'de, T> {
    #[inline]
    fn new(inner: T, fields: &'static [&'static str]) -> Self {
        let key = "";
        Self { inner, fields, key }
    }
}

#[inline]
fn check<E: Error>(key: &str, fields: &[&str]) -> Result<(), E> {
    match fields.iter().any(|field| is_same_name(field, key)) && !fields.contains(&key) {
        true => Err(E::custom("a name differs in case")),
        false => Ok(()),
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Struct<'de, V> {
    type Value = V::Value;

    forward_visits!();

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(Strict::new(items))
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(Struct::new(entries, self.fields))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Struct<'de, A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_key_seed(Key {
            seed,
            fields: self.fields,
            kept: &mut self.key,
        })
    }

    /// A struct reads a value that it has no field for as a type of no size. That is known when
    /// this is compiled, so the other keys are never compared.
    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        if size_of::<S::Value>() == 0 {
            check(self.key, self.fields)?;
        }
        self.inner.next_value_seed(Strict::new(seed))
    }
}

/// Keeps a key, as it goes on to `seed`.
struct Key<'a, 'de, S> {
    seed: S,
    fields: &'static [&'static str],
    kept: &'a mut &'de str,
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Key<'_, 'de, S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<S::Value, D::Error> {
        key.deserialize_identifier(self)
    }
}

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for Key<'_, 'de, S> {
    type Value = S::Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a field's name")
    }

    #[inline]
    fn visit_borrowed_str<E: Error>(self, key: &'de str) -> Result<S::Value, E> {
        *self.kept = key;
        self.seed.deserialize(StrDeserializer::new(key))
    }

    /// A key with an escape cannot be kept.
    #[cold]
    fn visit_str<E: Error>(self, key: &str) -> Result<S::Value, E> {
        check(key, self.fields)?;
        self.seed.deserialize(StrDeserializer::new(key))
    }
}
