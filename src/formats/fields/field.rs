//! The deserializer that all formats share.

use std::any::type_name;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::lessons::Lessons;
use super::misfit::{Misfit, Result};
use super::scalar::{Gap, Scalar};

/// What a field asks for.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    Any,
    Number,
    Text,
    Bytes,
    List,
    Tuple,
    Map,
    Struct(&'static [&'static str]),
    Enum,
}

/// One value of a record, as its format has it. It may be read more than once.
pub(super) trait Source<'de>: Copy {
    fn lessons(&self) -> &Lessons;

    fn is_null(self) -> bool;

    /// What [`scalar`](Self::scalar) gives to any field, if finding it takes no call. It then stays
    /// in registers.
    #[inline(always)]
    fn at_hand(self) -> Option<Scalar<'de>> {
        None
    }

    /// The value, for a field that has no parts. Text that has to be made goes in `scratch`.
    fn scalar<'s>(self, wanted: Wanted, scratch: &'s mut String) -> Result<Scalar<'s>>
    where
        Self: 's;

    /// Gives the value to a field that may have parts.
    fn parts<V: Visitor<'de>>(self, wanted: Wanted, visitor: V) -> Result<V::Value>;

    /// Gives the value to a field that takes a list of any length.
    #[inline]
    fn list<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.parts(Wanted::List, visitor)
    }

    /// Moves past the value.
    #[inline]
    fn skip(self) -> Result<()> {
        Ok(())
    }

    /// The value as JSON, if that is how it is stored.
    fn json<'s>(self) -> Result<Option<&'s [u8]>>
    where
        Self: 's,
    {
        Ok(None)
    }
}

pub(super) struct Field<S>(pub(super) S);

#[inline(never)]
fn gap_of<'de>(source: impl Source<'de>) -> Option<Gap> {
    source
        .scalar(Wanted::Number, &mut String::new())
        .ok()?
        .gap()
}

macro_rules! numbers {
    ($($read:ident: $($method:ident $visit:ident)*;)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(match self.0.at_hand() {
                Some(scalar) => scalar.$read()?,
                None => self.0.scalar(Wanted::Number, &mut String::new())?.$read()?,
            })
        }
    )*)*};
}

macro_rules! texts {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.0.at_hand() {
                Some(Scalar::Text(text)) => visitor.visit_str(text),
                _ => self.0.scalar(Wanted::Text, &mut String::new())?.visit_text(visitor),
            }
        }
    )*};
}

macro_rules! with_parts {
    ($($method:ident($($argument:tt: $type:ty),*) => $wanted:expr;)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            self.0.parts($wanted, visitor)
        }
    )*};
}

impl<'de, S: Source<'de>> Deserializer<'de> for Field<S> {
    type Error = Misfit;

    numbers! {
        whole: deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32
            deserialize_i64 visit_i64 deserialize_i128 visit_i128 deserialize_u8 visit_u8
            deserialize_u16 visit_u16 deserialize_u32 visit_u32 deserialize_u64 visit_u64
            deserialize_u128 visit_u128;
        float: deserialize_f32 visit_f32 deserialize_f64 visit_f64;
        boolean: deserialize_bool visit_bool;
    }

    texts!(deserialize_char deserialize_str deserialize_string deserialize_identifier);

    with_parts! {
        deserialize_any() => Wanted::Any;
        deserialize_bytes() => Wanted::Bytes;
        deserialize_byte_buf() => Wanted::Bytes;
        deserialize_tuple(_: usize) => Wanted::Tuple;
        deserialize_tuple_struct(_: &str, _: usize) => Wanted::Tuple;
        deserialize_map() => Wanted::Map;
        deserialize_struct(_: &str, fields: &'static [&'static str]) => Wanted::Struct(fields);
        deserialize_enum(_: &str, _: &[&str]) => Wanted::Enum;
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.0.list(visitor)
    }

    /// `NA` is `None` in an optional number and text in an optional string. Only a failure shows
    /// which of them an `Option` is.
    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (source, option) = (self.0, type_name::<V>());
        if source.is_null() || source.lessons().is_none(option, || gap_of(source)) {
            return visitor.visit_none();
        }
        let read = visitor.visit_some(self);
        if read.is_err()
            && let Some(gap) = gap_of(source)
        {
            source.lessons().note_none(option, gap);
        }
        read
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0.is_null() {
            true => visitor.visit_unit(),
            false => Err((self.0.scalar(Wanted::Any, &mut String::new())?).unfit(&visitor)),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        // serde_json knows its `RawValue` by such a name.
        if name.starts_with("$serde_json")
            && let Some(json) = self.0.json()?
        {
            let mut json = serde_json::Deserializer::from_reader(json);
            return (json.deserialize_newtype_struct(name, visitor)).map_err(Misfit::new);
        }
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.0.skip()?;
        visitor.visit_unit()
    }
}

/// Gives an object's members to a field. An enum's one member is named for its variant.
#[inline]
pub(super) fn visit_members<'de, V: Visitor<'de>>(
    members: impl MapAccess<'de, Error = Misfit>,
    wanted: Wanted,
    visitor: V,
) -> Result<V::Value> {
    match wanted {
        Wanted::Enum => visitor.visit_enum(MapAccessDeserializer::new(members)),
        _ => visitor.visit_map(members),
    }
}

#[cold]
pub(super) fn too_long(len: usize, taken: usize) -> Misfit {
    Misfit::new(format_args!(
        "invalid length {len}, expected {taken} values"
    ))
}

/// One of a row's values, or of a struct's.
#[derive(Clone, Copy)]
pub(super) struct Member<'a, S> {
    /// Its name in the file, and the name that its field knows.
    pub(super) name: &'a str,
    pub(super) key: &'a str,
    pub(super) value: S,
}

/// Members, as a map or as a sequence. An error in one of them gets its name.
pub(super) struct Members<'a, I, S> {
    pub(super) rest: I,
    current: Option<Member<'a, S>>,
}

impl<I, S> Members<'_, I, S> {
    #[inline]
    pub(super) fn new(rest: I) -> Self {
        let current = None;
        Self { rest, current }
    }
}

impl<'a, 'de, I: Iterator<Item = Member<'a, S>>, S: Source<'de>> MapAccess<'de>
    for Members<'a, I, S>
{
    type Error = Misfit;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.current = self.rest.next();
        match self.current {
            Some(member) => seed.deserialize(StrDeserializer::new(member.key)).map(Some),
            None => Ok(None),
        }
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let Member { name, value, .. } = self.current.ok_or_else(no_key)?;
        (seed.deserialize(Field(value))).map_err(|misfit| misfit.within(name))
    }
}

impl<'a, 'de, I: Iterator<Item = Member<'a, S>>, S: Source<'de>> SeqAccess<'de>
    for Members<'a, I, S>
{
    type Error = Misfit;

    #[inline]
    fn next_element_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<Option<V::Value>> {
        self.current = self.rest.next();
        match self.current {
            Some(_) => self.next_value_seed(seed).map(Some),
            None => Ok(None),
        }
    }
}

pub(super) fn no_key() -> Misfit {
    Misfit::new("a value was asked for before its key")
}
