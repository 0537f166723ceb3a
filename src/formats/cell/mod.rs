//! Deserializes a record of named, untyped cells: a CSV row, or a tar sample's fields.

mod spelling;
mod value;

use std::cell::{Cell, RefCell};

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::folder::Partitions;
use crate::error::bad_sample;
pub(super) use spelling::{Decimals, NULL_WORDS, is_same_name, whole_number};
use value::{Rules, Value};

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
    partitions: &Partitions,
) -> crate::Result<T> {
    let (mut nulls, json) = (Vec::new(), RefCell::default());
    loop {
        let rules = Rules {
            noun,
            decimals,
            nulls: &nulls,
            found_null: Cell::new(None),
            json: &json,
        };
        let cell = |(index, (name, bytes))| Value {
            index,
            name,
            bytes,
            rules: &rules,
            is_optional: false,
        };
        let row = Row(cells.clone().enumerate().map(cell));
        let cause = match partitions.fill(None).deserialize(row) {
            Ok(record) => return Ok(record),
            Err(cause) => cause.to_string(),
        };
        // Only a failed parse shows that a word like `NA` is in an optional number, and not in
        // text. Note that the cell means `None`, and decode the record again.
        match rules.found_null.get() {
            Some(index) => nulls.push(index),
            None if json.borrow_mut().should_retry() => {}
            None if cause.starts_with("missing field") => {
                let names: Vec<&str> = cells.map(|(name, _)| name).collect();
                return Err(bad_sample(format!("{cause}; the {noun}s are {names:?}")));
            }
            None => return Err(bad_sample(cause)),
        }
    }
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
