//! A single value as a source.

use serde::de::Visitor;

use super::field::{Source, Wanted};
use super::json::loose::parts_of;
use super::json::strict::parts_inside;
use super::lessons::Lessons;
use super::misfit::Result;
use super::scalar::Scalar;

/// A value that may be gone before its record is, such as a key or a partition. If its type
/// says that it is a number, the code that reads other values is left out of a loop.
#[derive(Clone, Copy)]
pub(super) struct Plain<'a, V = Scalar<'a>>(pub(super) V, pub(super) &'a Lessons);

impl<'a, 'de, P: Copy + Into<Scalar<'a>>> Source<'de> for Plain<'a, P> {
    fn lessons(&self) -> &Lessons {
        self.1
    }

    fn is_null(self) -> bool {
        self.0.into().is_null()
    }

    #[inline]
    fn scalar<'s>(self, _: Wanted, _: &'s mut String) -> Result<Scalar<'s>>
    where
        Self: 's,
    {
        Ok(self.0.into())
    }

    fn parts<V: Visitor<'de>>(self, wanted: Wanted, visitor: V) -> Result<V::Value> {
        parts_of(self.0.into(), wanted, visitor, self.1, 1)
    }
}

/// Gives a value that lasts as long as its record to a field that may have parts. serde_json can
/// borrow from such a value, and so reads the JSON in it if that is strict.
#[inline]
pub(super) fn parts_of_stored<'de, V: Visitor<'de>>(
    scalar: Scalar<'de>,
    wanted: Wanted,
    visitor: V,
    lessons: &Lessons,
) -> Result<V::Value> {
    let is_nested = !matches!(wanted, Wanted::Any | Wanted::Bytes | Wanted::Enum);
    match scalar.spelling() {
        Some(text @ [b'[' | b'{', ..]) if is_nested && !lessons.needs_loose_json() => {
            parts_inside(text, wanted, visitor, lessons)
        }
        _ => parts_of(scalar, wanted, visitor, lessons, 1),
    }
}
