//! A record of named, untyped cells: a CSV row, or a tar sample's fields.

use serde::de::{DeserializeOwned, Visitor};

use super::field::{Field, Member, Members, Source, Wanted, too_long};
use super::lessons::Lessons;
use super::misfit::Result;
use super::partitioned::filled;
use super::plain::parts_of_stored;
use super::scalar::Scalar;
use crate::error::bad_sample;
use crate::formats::decimals::Decimals;
use crate::formats::folder::Partitions;
use crate::formats::spelling::field_for;

/// Decodes `cells`, each a name with its value. `noun` is what error messages call a cell, such as
/// "column".
pub(in crate::formats) fn decode<'a, T: DeserializeOwned>(
    cells: impl Iterator<Item = (&'a str, &'a [u8])> + Clone,
    noun: &str,
    decimals: Decimals,
    partitions: &Partitions,
) -> crate::Result<T> {
    let lessons = Lessons::default();
    let row = Row {
        cells,
        decimals,
        lessons: &lessons,
    };
    let read = lessons.settle(|| filled(Field(&row), partitions, None, &lessons));
    read.map_err(|misfit| match misfit.is_missing_field() {
        true => {
            let names = Vec::from_iter(row.cells.map(|(name, _)| name));
            bad_sample(format!("{misfit}; the {noun}s are {names:?}"))
        }
        false => bad_sample(misfit.explain(noun)),
    })
}

struct Row<'a, I> {
    cells: I,
    decimals: Decimals,
    lessons: &'a Lessons,
}

impl<'de, I: Iterator<Item = (&'de str, &'de [u8])> + Clone> Source<'de> for &Row<'_, I> {
    fn lessons(&self) -> &Lessons {
        self.lessons
    }

    fn is_null(self) -> bool {
        false
    }

    fn scalar<'s>(self, _: Wanted, _: &'s mut String) -> Result<Scalar<'s>>
    where
        Self: 's,
    {
        Ok(Scalar::Object)
    }

    #[inline]
    fn parts<V: Visitor<'de>>(self, wanted: Wanted, visitor: V) -> Result<V::Value> {
        let fields = match wanted {
            Wanted::Struct(fields) => fields,
            _ => &[],
        };
        let has_exactly = |field: &str| self.cells.clone().any(|(name, _)| name == field);
        let mut members = Members::new(self.cells.clone().map(|(name, bytes)| Member {
            name,
            key: field_for(name, fields, has_exactly),
            value: Cell {
                bytes,
                decimals: self.decimals,
                lessons: self.lessons,
            },
        }));
        if !matches!(wanted, Wanted::List | Wanted::Tuple) {
            return visitor.visit_map(members);
        }
        let value = visitor.visit_seq(&mut members)?;
        match members.rest.count() {
            0 => Ok(value),
            left => {
                let len = self.cells.clone().count();
                Err(too_long(len, len - left))
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Cell<'a, 'de> {
    bytes: &'de [u8],
    decimals: Decimals,
    lessons: &'a Lessons,
}

impl<'de> Source<'de> for Cell<'_, 'de> {
    #[inline]
    fn lessons(&self) -> &Lessons {
        self.lessons
    }

    #[inline]
    fn is_null(self) -> bool {
        Scalar::Cell(self.bytes, self.decimals).is_null()
    }

    #[inline]
    fn scalar<'s>(self, _: Wanted, _: &'s mut String) -> Result<Scalar<'s>>
    where
        Self: 's,
    {
        Ok(Scalar::Cell(self.bytes, self.decimals))
    }

    #[inline]
    fn parts<V: Visitor<'de>>(self, wanted: Wanted, visitor: V) -> Result<V::Value> {
        let cell = Scalar::Cell(self.bytes, self.decimals);
        parts_of_stored(cell, wanted, visitor, self.lessons)
    }
}
