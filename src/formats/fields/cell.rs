//! A record of named, untyped cells: a CSV row, or a tar sample's fields.

use serde::de::{DeserializeOwned, Visitor};

use super::field::{Field, Member, Members, Source, Wanted, too_long};
use super::json::typed;
use super::lessons::Lessons;
use super::misfit::Result;
use super::partitioned::filled;
use super::plain::parts_of_stored;
use super::scalar::Scalar;
use crate::error::bad_sample;
use crate::formats::decimals::Decimals;
use crate::formats::folder::Partitions;
use crate::formats::spelling::field_for;

/// A value of a record, and what its file says about it.
pub(in crate::formats) struct Stored<'a> {
    pub(in crate::formats) name: &'a str,
    pub(in crate::formats) bytes: &'a [u8],
    pub(in crate::formats) decimals: Decimals,
    /// Whether a type that takes anything gets it parsed, and not as text.
    pub(in crate::formats) is_json: bool,
}

/// Decodes `cells`. `noun` is what error messages call a cell, such as "column".
pub(in crate::formats) fn decode<'a, T: DeserializeOwned>(
    cells: impl Iterator<Item = Stored<'a>> + Clone,
    noun: &str,
    partitions: &Partitions,
) -> crate::Result<T> {
    let lessons = Lessons::default();
    let row = Row {
        cells,
        lessons: &lessons,
    };
    let read = lessons.settle(|| filled(Field(&row), partitions, None, &lessons));
    read.map_err(|misfit| match misfit.is_missing_field() {
        true => {
            let names = Vec::from_iter(row.cells.map(|cell| cell.name));
            bad_sample(format!("{misfit}; the {noun}s are {names:?}"))
        }
        false => bad_sample(misfit.explain(noun)),
    })
}

struct Row<'a, I> {
    cells: I,
    lessons: &'a Lessons,
}

impl<'de, I: Iterator<Item = Stored<'de>> + Clone> Source<'de> for &Row<'_, I> {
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
        let has_exactly = |field: &str| self.cells.clone().any(|cell| cell.name == field);
        let mut members = Members::new(self.cells.clone().map(|cell| Member {
            name: cell.name,
            key: field_for(cell.name, fields, has_exactly),
            value: Cell {
                bytes: cell.bytes,
                decimals: cell.decimals,
                is_json: cell.is_json,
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
    is_json: bool,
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
        if self.is_json
            && matches!(wanted, Wanted::Any)
            && let Ok(text) = str::from_utf8(self.bytes)
        {
            return typed::parts(text, wanted, visitor, self.lessons);
        }
        let cell = Scalar::Cell(self.bytes, self.decimals);
        parts_of_stored(cell, wanted, visitor, self.lessons)
    }
}
