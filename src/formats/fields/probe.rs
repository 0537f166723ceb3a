//! Asks a type about its fields, by starting to deserialize it. serde has no other way.

use std::fmt::{self, Display};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::discriminant;

use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::blank::{MAX_DEPTH, lacks_default};
use super::outline::{Meaning, Outline};
use crate::error::catch_panic;

/// The names of a struct's fields, with their aliases.
pub(in crate::formats) fn fields_of<T: DeserializeOwned>() -> Option<&'static [&'static str]> {
    match ask::<T>(&[], Question::Fields) {
        Answer::Fields(fields) => Some(fields),
        _ => None,
    }
}

/// The fields of a struct that needs none of them, as each is an `Option` or has a default.
pub(in crate::formats) fn optional_fields<T: DeserializeOwned>() -> Option<&'static [&'static str]>
{
    let nothing = || MapDeserializer::<_, Answer>::new(std::iter::empty::<((), ())>());
    let takes_nothing = || catch_panic(|| Ok(T::deserialize(nothing()).is_ok())).unwrap_or(false);
    fields_of::<T>().filter(|fields| !fields.is_empty() && takes_nothing())
}

/// A field that a file has no column for.
pub(super) struct Absent {
    /// The fields that lead to its struct.
    pub(super) path: Vec<&'static str>,
    /// Its name and aliases.
    pub(super) names: Vec<&'static str>,
}

/// The `Option`s of `T`, at any depth, that `row` has no column for, and that have no default.
pub(super) fn absent_options<T: DeserializeOwned>(row: &Outline) -> Vec<Absent> {
    let mut found = Vec::new();
    search(&ask::<T>, row, &mut Vec::new(), &mut found);
    found
}

type Ask<'a> = &'a dyn Fn(&[&'static str], Question) -> Answer;

fn search(ask: Ask<'_>, outer: &Outline, path: &mut Vec<&'static str>, found: &mut Vec<Absent>) {
    let Answer::Fields(names) = ask(path, Question::Fields) else {
        return;
    };
    let mut lacks_any = false;
    for name in names {
        match outer.part(name) {
            Some(part) if part.meaning == Some(Meaning::Struct) => {
                path.push(name);
                search(ask, part, path, found);
                path.pop();
            }
            part => lacks_any |= part.is_none(),
        }
    }
    if !lacks_any {
        return;
    }
    // A field's aliases stand together.
    let asked = Vec::from_iter(
        names
            .iter()
            .map(|&name| (name, ask(path, Question::Key(name)))),
    );
    for (index, field) in asked.chunk_by(|a, b| a.1 == b.1).enumerate() {
        if matches!(
            field[0].1,
            Answer::Key {
                is_option: true,
                ..
            }
        ) && field.iter().all(|(name, _)| outer.part(name).is_none())
            && ask(path, Question::Default(index)) == Answer::NoDefault
        {
            found.push(Absent {
                path: path.clone(),
                names: field.iter().map(|(name, _)| *name).collect(),
            });
        }
    }
}

#[derive(Clone, Copy)]
enum Question {
    Fields,
    /// Which field has this name.
    Key(&'static str),
    /// Whether the field at this place has a default.
    Default(usize),
    IsOption,
}

/// It travels as an error, which ends the deserialization.
#[derive(Debug, PartialEq)]
enum Answer {
    Fields(&'static [&'static str]),
    Key { field: u64, is_option: bool },
    NoDefault,
    IsOption,
    Unknown,
}

impl Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("there is no value")
    }
}

impl std::error::Error for Answer {}

impl serde::de::Error for Answer {
    fn custom<T: Display>(_: T) -> Self {
        Self::Unknown
    }
}

/// Puts a question to the struct that the fields in `path` lead to.
fn ask<T: DeserializeOwned>(path: &[&'static str], question: Question) -> Answer {
    let probe = Probe {
        path,
        question,
        depth: 0,
        is_in_field: false,
    };
    let asked = catch_panic(|| Ok(T::deserialize(probe).err()));
    asked.ok().flatten().unwrap_or(Answer::Unknown)
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [&'static str],
    question: Question,
    depth: usize,
    is_in_field: bool,
}

impl Probe<'_> {
    fn deeper(self) -> Result<Self, Answer> {
        let depth = self.depth + 1;
        (depth < MAX_DEPTH)
            .then_some(Self { depth, ..self })
            .ok_or(Answer::Unknown)
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Answer;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Answer> {
        Err(Answer::Unknown)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Answer> {
        match self.question {
            Question::IsOption => Err(Answer::IsOption),
            _ => visitor.visit_some(self.deeper()?),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Answer> {
        match self.question {
            Question::IsOption => Err(Answer::Unknown),
            _ => visitor.visit_newtype_struct(self.deeper()?),
        }
    }

    /// A row that is a list has its columns as items, so its items' fields are not the row's.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Answer> {
        match (self.is_in_field, self.question) {
            (false, _) | (_, Question::IsOption) => Err(Answer::Unknown),
            _ => visitor.visit_seq(self.deeper()?),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Answer> {
        match (self.path, self.question) {
            ([_, ..], _) | (_, Question::Key(_)) => visitor.visit_map(Entry(self.deeper()?, 0)),
            (_, Question::Fields) => Err(Answer::Fields(fields)),
            (_, Question::Default(index)) => Err(match lacks_default(index, visitor) {
                true => Answer::NoDefault,
                false => Answer::Unknown,
            }),
            (_, Question::IsOption) => Err(Answer::Unknown),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de> SeqAccess<'de> for Probe<'_> {
    type Error = Answer;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Answer> {
        seed.deserialize(*self).and(Err(Answer::Unknown))
    }
}

/// The one entry that a struct is given, and a number for the field that its key has named.
struct Entry<'a>(Probe<'a>, u64);

impl<'de> MapAccess<'de> for Entry<'_> {
    type Error = Answer;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Answer> {
        let ((&[name, ..], _) | (_, Question::Key(name))) = (self.0.path, self.0.question) else {
            return Err(Answer::Unknown);
        };
        // A derived struct reads its keys as an enum, with a variant for each field.
        let key = seed.deserialize(StrDeserializer::new(name))?;
        self.1 = BuildHasherDefault::<DefaultHasher>::default().hash_one(discriminant(&key));
        Ok(Some(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Answer> {
        let Self(probe, field) = *self;
        if let [_, path @ ..] = probe.path {
            let is_in_field = true;
            return seed
                .deserialize(Probe {
                    path,
                    is_in_field,
                    ..probe
                })
                .and(Err(Answer::Unknown));
        }
        let question = Question::IsOption;
        let answer = seed.deserialize(Probe { question, ..probe }).err();
        let is_option = answer == Some(Answer::IsOption);
        Err(Answer::Key { field, is_option })
    }
}
