//! Adds a file's partitions to each of its rows, unless the row has those columns itself.

use std::convert::identity;

use serde::de::value::StrDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::field::Field;
use super::lessons::Lessons;
use super::plain::Plain;
use super::scalar::Scalar;
use crate::formats::folder::{Partition, Partitions};
use crate::formats::spelling::is_same_name;

/// Deserializes a row with its partitions. A struct gets those that it names, a map those below the
/// folder that was listed, and a tuple none. But if the user has listed the `columns`, any type gets
/// the partitions among them.
#[inline]
pub(super) fn filled<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    inner: D,
    partitions: &Partitions,
    columns: Option<&[String]>,
    lessons: &Lessons,
) -> Result<T, D::Error> {
    match partitions.0.is_empty() {
        true => T::deserialize(inner),
        false => T::deserialize(Row {
            inner,
            partitions,
            columns,
            lessons,
        }),
    }
}

struct Row<'a, D> {
    inner: D,
    partitions: &'a Partitions,
    columns: Option<&'a [String]>,
    lessons: &'a Lessons,
}

impl<'a, D> Row<'a, D> {
    /// Wraps `inner`, which is the visitor of a type with these `fields`.
    fn adding<V>(&self, inner: V, fields: Option<&'static [&'static str]>) -> Adding<'a, V> {
        let named = |(place, name)| {
            Some(Extra {
                name,
                place,
                partition: self.partitions.get(name)?,
                lessons: self.lessons,
            })
        };
        let unasked = |partition: &'a Partition| Extra {
            name: &partition.name,
            place: usize::MAX,
            partition,
            lessons: self.lessons,
        };
        let extras = match (fields, self.columns) {
            (Some(fields), _) => fields
                .iter()
                .copied()
                .enumerate()
                .filter_map(named)
                .collect(),
            (None, Some(columns)) => columns
                .iter()
                .map(String::as_str)
                .enumerate()
                .filter_map(named)
                .collect(),
            (None, None) => self
                .partitions
                .0
                .iter()
                .filter(|partition| partition.is_listed)
                .map(unasked)
                .collect(),
        };
        Adding {
            inner,
            extras,
            has_places: fields.is_none() && self.columns.is_some(),
        }
    }
}

macro_rules! adding {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            let visitor = self.adding(visitor, None);
            self.inner.$method($($argument,)* visitor)
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Row<'_, D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        let visitor = self.adding(visitor, Some(fields));
        self.inner.deserialize_struct(name, fields, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        // A name that no struct can have is a request to the format, as serde_json's `RawValue` makes.
        match name.starts_with('$') {
            true => self.inner.deserialize_newtype_struct(name, visitor),
            false => visitor.visit_newtype_struct(self),
        }
    }

    adding! {
        deserialize_any() deserialize_map() deserialize_seq() deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
    }
    forward_requests! { identity;
        deserialize_bool() deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_i128() deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_u128() deserialize_f32() deserialize_f64() deserialize_char() deserialize_str()
        deserialize_string() deserialize_bytes() deserialize_byte_buf() deserialize_option()
        deserialize_unit() deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

/// A partition that a row may get, with its name and its place there.
struct Extra<'a> {
    name: &'a str,
    place: usize,
    partition: &'a Partition,
    lessons: &'a Lessons,
}

impl Extra<'_> {
    /// A partition has no type of its own, so it is a number only if it is spelled as one.
    fn give<'de, S: DeserializeSeed<'de>, E: Error>(&self, seed: S) -> Result<S::Value, E> {
        let scalar = |text| match str::parse::<i64>(text) {
            Ok(number) if number.to_string() == text => Scalar::Signed(number),
            _ => Scalar::Text(text),
        };
        let value = self.partition.value.as_deref().map_or(Scalar::Null, scalar);
        let value = seed.deserialize(Field(Plain(value, self.lessons)));
        value.map_err(|cause| E::custom(format!("the partition {:?}: {cause}", self.name)))
    }
}

struct Adding<'a, V> {
    inner: V,
    extras: Vec<Extra<'a>>,
    /// Whether the extras have places in a sequence too.
    has_places: bool,
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Adding<'_, V> {
    type Value = V::Value;

    forward_plain_visits!();

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        match self.has_places {
            true => self.inner.visit_seq(Items {
                items,
                extras: self.extras,
                place: 0,
            }),
            false => self.inner.visit_seq(items),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        // Only the format itself can give keys that are not text.
        if self.extras.is_empty() {
            return self.inner.visit_map(entries);
        }
        self.inner.visit_map(Entries {
            entries: Some(entries),
            extras: self.extras,
        })
    }
}

/// A row's own values, with the extras in their places among them.
struct Items<'a, A> {
    items: A,
    extras: Vec<Extra<'a>>,
    place: usize,
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Items<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.place += 1;
        match self
            .extras
            .iter()
            .find(|extra| extra.place + 1 == self.place)
        {
            Some(extra) => extra.give(seed).map(Some),
            None => self.items.next_element_seed(seed),
        }
    }
}

/// A row's own entries, and then the extras that were not among them.
struct Entries<'a, A> {
    entries: Option<A>,
    extras: Vec<Extra<'a>>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entries<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        if let Some(entries) = &mut self.entries {
            match entries.next_key::<String>()? {
                Some(key) => {
                    self.extras.retain(|extra| !is_same_name(extra.name, &key));
                    return seed.deserialize(StrDeserializer::new(&key)).map(Some);
                }
                None => self.entries = None,
            }
        }
        let key = self
            .extras
            .first()
            .map(|extra| StrDeserializer::new(extra.name));
        key.map(|key| seed.deserialize(key)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        match &mut self.entries {
            Some(entries) => entries.next_value_seed(seed),
            None => self.extras.remove(0).give(seed),
        }
    }
}
