//! Finds out whether a struct's field has a default, by giving blanks to those before it.

use std::cell::Cell;
use std::iter::empty;

use serde::de::value::{MapDeserializer, SeqDeserializer, U32Deserializer};
use serde::de::{DeserializeSeed, SeqAccess, Visitor};

use super::field::{Field, Source, Wanted};
use super::lessons::Lessons;
use super::misfit::{Misfit, Result};
use super::scalar::Scalar;

/// A type may contain itself.
pub(super) const MAX_DEPTH: usize = 32;

/// Gives a struct a list that ends before its field at `index`. It stops there unless that has a
/// default. If an earlier field refuses its blank, it gets the benefit of the doubt.
pub(super) fn lacks_default<'de>(index: usize, visitor: impl Visitor<'de>) -> bool {
    let (asked, lessons) = (Cell::new(0), Lessons::default());
    let read = visitor.visit_seq(Blanks {
        blank: Blank(&lessons, 0),
        len: index,
        asked: &asked,
    });
    read.is_err() && asked.get() == index + 1
}

struct Blanks<'a> {
    blank: Blank<'a>,
    len: usize,
    asked: &'a Cell<usize>,
}

impl<'de> SeqAccess<'de> for Blanks<'_> {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let has_more = self.asked.replace(self.asked.get() + 1) < self.len;
        has_more
            .then(|| seed.deserialize(Field(self.blank)))
            .transpose()
    }
}

/// A value that nearly any type takes, and its depth.
#[derive(Clone, Copy)]
struct Blank<'a>(&'a Lessons, usize);

impl<'de> Source<'de> for Blank<'_> {
    fn lessons(&self) -> &Lessons {
        self.0
    }

    fn is_null(self) -> bool {
        true
    }

    fn scalar<'s>(self, _: Wanted, _: &'s mut String) -> Result<Scalar<'s>>
    where
        Self: 's,
    {
        Ok(Scalar::Signed(1))
    }

    fn parts<V: Visitor<'de>>(self, wanted: Wanted, visitor: V) -> Result<V::Value> {
        match wanted {
            Wanted::Struct(_) | Wanted::Tuple if self.1 < MAX_DEPTH => visitor.visit_seq(Blanks {
                blank: Blank(self.0, self.1 + 1),
                len: u16::MAX.into(),
                asked: &Cell::new(0),
            }),
            Wanted::List => visitor.visit_seq(SeqDeserializer::new(empty::<()>())),
            Wanted::Map => visitor.visit_map(MapDeserializer::new(empty::<((), ())>())),
            Wanted::Enum => visitor.visit_enum(U32Deserializer::new(0)),
            _ => visitor.visit_str(""),
        }
    }
}
