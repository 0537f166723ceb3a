//! One value of a column.

use std::fmt::Write;
use std::ops::Range;

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::arrays::{Column, Struct, Values};
use crate::formats::fields::field::{
    Field, Member, Members, Source, Wanted, no_key, too_long, visit_members,
};
use crate::formats::fields::json::loose::parts_of;
use crate::formats::fields::json::typed;
use crate::formats::fields::lessons::Lessons;
use crate::formats::fields::misfit::{Misfit, Result};
use crate::formats::fields::plain::{Plain, parts_of_stored};
use crate::formats::fields::scalar::Scalar;
use crate::formats::fields::time;
use crate::formats::spelling::field_for;

#[derive(Clone, Copy)]
pub(super) struct Value<'a, 'de> {
    pub(super) column: &'a Column<'de>,
    pub(super) index: usize,
    pub(super) lessons: &'a Lessons,
}

impl<'a, 'de> Value<'a, 'de> {
    #[inline]
    fn at(self, column: &'a Column<'de>, index: usize) -> Self {
        Self {
            column,
            index,
            ..self
        }
    }

    /// The same row of another column.
    #[inline]
    fn beside(self, column: &'a Column<'de>) -> Self {
        self.at(column, self.index)
    }

    /// The value, if it can be given as it is stored.
    #[inline]
    fn stored(self) -> Option<Scalar<'de>> {
        match self.is_marked_null() {
            true => Some(Scalar::Null),
            false => self.number_or_text().or_else(|| self.stored_otherwise()),
        }
    }

    #[inline(always)]
    fn is_marked_null(self) -> bool {
        (self.column.nulls).is_some_and(|nulls| nulls.is_null(self.index))
    }

    #[inline(always)]
    fn number_or_text(self) -> Option<Scalar<'de>> {
        let Self { column, index, .. } = self;
        Some(match column.values {
            Values::I8(values) => Scalar::Signed(values[index].into()),
            Values::I16(values) => Scalar::Signed(values[index].into()),
            Values::I32(values) => Scalar::Signed(values[index].into()),
            Values::I64(values) => Scalar::Signed(values[index]),
            Values::U8(values) => Scalar::Signed(values[index].into()),
            Values::U16(values) => Scalar::Signed(values[index].into()),
            Values::U32(values) => Scalar::Signed(values[index].into()),
            Values::U64(values) => Scalar::Unsigned(values[index]),
            Values::F32(values) => Scalar::Float(values[index].into()),
            Values::F64(values) => Scalar::Float(values[index]),
            Values::Text(values) => Scalar::Text(values.value(index)),
            Values::LargeText(values) => Scalar::Text(values.value(index)),
            Values::TextView(values) => Scalar::Text(values.value(index)),
            _ => return None,
        })
    }

    #[inline(never)]
    fn stored_otherwise(self) -> Option<Scalar<'de>> {
        let index = self.index;
        Some(match self.column.values {
            Values::Null => Scalar::Null,
            Values::Bool(values) => Scalar::Bool(values.value(index)),
            Values::F16(values) => Scalar::Float(values[index].into()),
            Values::Bytes(values) => Scalar::Bytes(values.value(index)),
            Values::LargeBytes(values) => Scalar::Bytes(values.value(index)),
            Values::BytesView(values) => Scalar::Bytes(values.value(index)),
            Values::FixedBytes(values) => Scalar::Bytes(values.value(index)),
            _ => return self.looked_up()?.stored(),
        })
    }

    /// The value that this one is the key of, if it is in a dictionary and not null.
    fn looked_up(self) -> Option<Self> {
        let Values::Dictionary(coded) = &self.column.values else {
            return None;
        };
        Some(self.at(&coded[1], self.beside(&coded[0]).stored()?.whole().ok()?))
    }

    /// The text of a value whose type is JSON.
    fn json_text(self) -> Option<&'de str> {
        match &self.column.values {
            Values::Json(texts) => match self.beside(texts).stored()? {
                Scalar::Text(text) => Some(text),
                _ => None,
            },
            _ => self.looked_up()?.json_text(),
        }
    }

    /// A value that is not null, and is not given as it is stored.
    #[inline(never)]
    fn made<'s>(self, wanted: Wanted, scratch: &'s mut String) -> Result<Scalar<'s>>
    where
        'de: 's,
    {
        if let Some(text) = self.json_text() {
            return typed::scalar(text, scratch);
        }
        match (&self.column.values, wanted) {
            (Values::Decimal(values), _) => *scratch = values.value_as_string(self.index),
            (Values::LargeDecimal(values), _) => *scratch = values.value_as_string(self.index),
            (Values::Uuid(values), Wanted::Text | Wanted::Any) => {
                for (at, byte) in values.value(self.index).iter().enumerate() {
                    let dash = if matches!(at, 4 | 6 | 8 | 10) {
                        "-"
                    } else {
                        ""
                    };
                    write!(scratch, "{dash}{byte:02x}").map_err(Misfit::new)?;
                }
            }
            (Values::Uuid(values), _) => return Ok(Scalar::Bytes(values.value(self.index))),
            (Values::Time(times), _) => {
                let count = self
                    .beside(&times.counts)
                    .stored()
                    .unwrap_or(Scalar::Null)
                    .whole()?;
                let (own, shared) = times.units;
                if !matches!(wanted, Wanted::Text | Wanted::Bytes) {
                    return time::recount(count, own, shared).map(Scalar::Signed);
                }
                *scratch = time::text(times.kind, count, own)?;
            }
            (Values::List(..), _) => return Ok(Scalar::List),
            _ => return Ok(Scalar::Object),
        }
        // A type that takes anything would round a decimal.
        let is_decimal = matches!(
            self.column.values,
            Values::Decimal(_) | Values::LargeDecimal(_)
        );
        Ok(match wanted {
            Wanted::Number if is_decimal => Scalar::Digits(scratch),
            _ => Scalar::Text(scratch),
        })
    }

    #[inline]
    fn visit_struct<V: Visitor<'de>>(
        self,
        all: &'a Struct<'de>,
        wanted: Wanted,
        visitor: V,
    ) -> Result<V::Value> {
        let fields = match wanted {
            Wanted::Struct(fields) => fields,
            _ => &[],
        };
        let keys = match all.keys.get_or_init(|| (fields, all.keys_for(fields))) {
            (known, keys) if std::ptr::eq(*known, fields) || *known == fields => keys,
            _ => &all.keys_for(fields),
        };
        let members = all
            .members
            .iter()
            .zip(keys)
            .map(|((name, column), key)| Member {
                name,
                key,
                value: self.beside(column),
            });
        let read = match wanted {
            Wanted::List | Wanted::Tuple => visitor.visit_seq(Members::new(members)),
            // A struct has a member for each variant that any row has.
            Wanted::Enum => {
                let members = members.filter(|member| !member.value.is_null());
                match members.clone().count() {
                    1 => visit_members(Members::new(members), wanted, visitor),
                    _ => Err(Scalar::Object.unfit(&visitor)),
                }
            }
            _ => visitor.visit_map(Members::new(members)),
        };
        read.map_err(|misfit| self.only_a_path(all, &misfit).unwrap_or(misfit))
    }

    /// `datasets` stores an image or a sound as its `bytes` and its `path`, and may leave the bytes
    /// out. The path is not followed, as a file could then have any other file read.
    #[cold]
    fn only_a_path(self, all: &'a Struct<'de>, misfit: &Misfit) -> Option<Misfit> {
        let member = |name| {
            let (_, column) = all.members.iter().find(|member| member.0 == name)?;
            self.beside(column).stored()
        };
        match (member("bytes")?, member("path")?) {
            (Scalar::Null, Scalar::Text(path)) if misfit.is_within("bytes") => {
                Some(Misfit::new(format_args!(
                    "the row has only the path {path:?}, and not that file's bytes; make `bytes` an \
                     `Option` and read `path` yourself, or write the data set with its files embedded"
                )))
            }
            _ => None,
        }
    }
}

impl<'de> Source<'de> for Value<'_, 'de> {
    #[inline]
    fn lessons(&self) -> &Lessons {
        self.lessons
    }

    #[inline]
    fn is_null(self) -> bool {
        self.is_marked_null()
            || matches!(
                self.column.values,
                Values::Null | Values::Json(_) | Values::Dictionary(_)
            ) && (self.stored().is_some_and(Scalar::is_null)
                || self.json_text().is_some_and(typed::is_null))
    }

    #[inline(always)]
    fn at_hand(self) -> Option<Scalar<'de>> {
        match self.is_marked_null() || self.column.classes.is_some() {
            true => None,
            false => self.number_or_text(),
        }
    }

    #[inline(never)]
    fn scalar<'s>(self, wanted: Wanted, scratch: &'s mut String) -> Result<Scalar<'s>>
    where
        Self: 's,
    {
        match self.stored() {
            Some(Scalar::Signed(label))
                if matches!(wanted, Wanted::Text) && self.column.classes.is_some() =>
            {
                let names = self.column.classes.unwrap_or_default();
                let name = usize::try_from(label)
                    .ok()
                    .and_then(|label| names.get(label));
                name.map(|name| Scalar::Text(name))
                    .ok_or_else(|| Misfit::new(format_args!("the label {label} has no name")))
            }
            Some(scalar) => Ok(scalar),
            None => self.made(wanted, scratch),
        }
    }

    #[inline]
    fn parts<V: Visitor<'de>>(self, wanted: Wanted, visitor: V) -> Result<V::Value> {
        let Self {
            column,
            index,
            lessons,
        } = self;
        match &column.values {
            _ if self.is_marked_null() => {}
            Values::Struct(all) => return self.visit_struct(all, wanted, visitor),
            Values::List(offsets, items) => {
                return visit_list(
                    offsets.of(index).map(|index| self.at(items, index)),
                    visitor,
                );
            }
            Values::Map(offsets, _)
                if matches!(wanted, Wanted::Enum) && offsets.of(index).len() != 1 => {}
            Values::Map(offsets, entries) => {
                let entries = Entries {
                    keys: self.beside(&entries[0]),
                    values: &entries[1],
                    all: offsets.of(index),
                    taken: 0,
                    wanted,
                };
                return visit_members(entries, wanted, visitor);
            }
            Values::Union(array, fields, all) => {
                let mut variants = fields.iter().zip(&all.members);
                let variant = variants.find(|((id, _), _)| *id == array.type_id(index));
                let member = variant.map(|(_, (name, column))| Member {
                    name,
                    key: name,
                    value: self.at(column, array.value_offset(index)),
                });
                return visit_members(Members::new(member.into_iter()), wanted, visitor);
            }
            _ => {}
        }
        match (self.stored(), self.json_text()) {
            // Bytes may fill a list, but missing ones are no empty list.
            (Some(Scalar::Null), _) if column.holds_bytes() && matches!(wanted, Wanted::List) => {
                Err(Scalar::Null.unfit(&visitor))
            }
            (Some(scalar), _) => parts_of_stored(scalar, wanted, visitor, lessons),
            (_, Some(text)) => typed::parts(text, wanted, visitor, lessons),
            _ => parts_of(
                self.made(wanted, &mut String::new())?,
                wanted,
                visitor,
                lessons,
                1,
            ),
        }
    }

    /// The usual lists of numbers each get a loop of their own, which need not ask what each number is.
    #[inline]
    fn list<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Values::List(offsets, items) = &self.column.values
            && (items.nulls, items.classes) == (None, None)
            && !self.is_null()
        {
            let (range, lessons) = (offsets.of(self.index), self.lessons);
            match items.values {
                Values::I32(all) => return visit_numbers(&all[range], lessons, visitor),
                Values::I64(all) => return visit_numbers(&all[range], lessons, visitor),
                Values::F32(all) => return visit_numbers(&all[range], lessons, visitor),
                Values::F64(all) => return visit_numbers(&all[range], lessons, visitor),
                _ => {}
            }
        }
        self.parts(Wanted::List, visitor)
    }

    fn json<'s>(self) -> Result<Option<&'s [u8]>>
    where
        Self: 's,
    {
        Ok(self.json_text().map(str::as_bytes))
    }
}

/// Gives a list to a field, which must take all of it.
#[inline]
fn visit_list<'de, V: Visitor<'de>>(
    items: impl ExactSizeIterator<Item: Source<'de>>,
    visitor: V,
) -> Result<V::Value> {
    let (len, mut items) = (items.len(), Items(items));
    let value = visitor.visit_seq(&mut items)?;
    match items.0.len() {
        0 => Ok(value),
        left => Err(too_long(len, len - left)),
    }
}

#[inline]
fn visit_numbers<'de, N: Copy + for<'a> Into<Scalar<'a>>, V: Visitor<'de>>(
    numbers: &[N],
    lessons: &Lessons,
    visitor: V,
) -> Result<V::Value> {
    visit_list(
        numbers.iter().map(|&number| Plain(number, lessons)),
        visitor,
    )
}

struct Items<I>(I);

impl<'de, I: ExactSizeIterator<Item: Source<'de>>> SeqAccess<'de> for Items<I> {
    type Error = Misfit;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.0.next() {
            Some(item) => seed.deserialize(Field(item)).map(Some),
            None => Ok(None),
        }
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

/// The entries of one map.
struct Entries<'a, 'de> {
    keys: Value<'a, 'de>,
    values: &'a Column<'de>,
    all: Range<usize>,
    taken: usize,
    wanted: Wanted,
}

impl<'de> MapAccess<'de> for Entries<'_, 'de> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let keys = || self.all.clone().map(|index| Value { index, ..self.keys });
        let Some(key) = self
            .all
            .clone()
            .nth(self.taken)
            .map(|index| Value { index, ..self.keys })
        else {
            return Ok(None);
        };
        let read = match (self.wanted, key.stored()) {
            (Wanted::Struct(fields), Some(Scalar::Text(name))) => {
                let has_exactly = |field: &str| {
                    keys().any(
                        |key| matches!(key.stored(), Some(Scalar::Text(name)) if name == field),
                    )
                };
                let name = Scalar::Text(field_for(name, fields, has_exactly));
                seed.deserialize(Field(Plain(name, key.lessons)))
            }
            _ => seed.deserialize(Field(key)),
        };
        self.taken += 1;
        read.map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let index = self.all.start + self.taken.checked_sub(1).ok_or_else(no_key)?;
        seed.deserialize(Field(self.keys.at(self.values, index)))
    }
}
