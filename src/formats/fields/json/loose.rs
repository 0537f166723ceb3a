//! JSON as a source: as Python writes it, or as Python and numpy print lists inside a value.
//!
//! serde_json has no way to take those, or to read a value as another type than its own.

use std::cell::OnceCell;
use std::iter::empty;

use serde::de::value::{MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::fault::Fault;
use super::tokens::{Syntax, Tokens};
use crate::formats::decimals::Decimals;
use crate::formats::fields::field::{Field, Source, Wanted, visit_members};
use crate::formats::fields::lessons::Lessons;
use crate::formats::fields::misfit::{Misfit, Result};
use crate::formats::fields::scalar::Scalar;
use crate::formats::spelling::field_for;

/// The same as serde_json's.
const MAX_DEPTH: usize = 128;

/// Gives a value that has no parts, and lies at some `depth` in its record, to a field that may.
///
/// Text is parsed for them. A null list or map is an empty one, as it is in a tensor.
pub(in crate::formats::fields) fn parts_of<'de, V: Visitor<'de>>(
    scalar: Scalar<'_>,
    wanted: Wanted,
    visitor: V,
    lessons: &Lessons,
    depth: usize,
) -> Result<V::Value> {
    let text = scalar.spelling().map(<[u8]>::trim_ascii_start);
    match (wanted, scalar, text) {
        (Wanted::Any, ..) => scalar.visit_any(visitor),
        (Wanted::Bytes, Scalar::Bytes(bytes) | Scalar::Cell(bytes, _), _) => {
            visitor.visit_bytes(bytes)
        }
        (Wanted::Bytes, ..) => scalar.visit_text(visitor),
        (Wanted::Enum, ..) if !text.is_some_and(|text| text.starts_with(b"{")) => {
            match scalar.variant() {
                Some(name) => visitor.visit_enum(StrDeserializer::new(&name)),
                None => Err(scalar.unfit(&visitor)),
            }
        }
        // A record that is only a number or a text is never a list.
        _ if depth == 0 => Err(scalar.unfit(&visitor)),
        (Wanted::List, Scalar::Null, _) | (Wanted::List, _, Some([])) => {
            visitor.visit_seq(SeqDeserializer::new(empty::<()>()))
        }
        (Wanted::Map, Scalar::Null, _) | (Wanted::Map, _, Some([])) => {
            visitor.visit_map(MapDeserializer::new(empty::<((), ())>()))
        }
        (Wanted::List | Wanted::Tuple, Scalar::Bytes(bytes), _) => {
            SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
        }
        (.., Some(text)) if is_nested(text) || is_bare_list(scalar, wanted) => {
            let parser = Parser::new(text, Syntax::Printed, lessons);
            let read = parser.whole(depth, |json| match is_nested(text) {
                true => json.parts(wanted, visitor),
                false => json.nested("", "", |numbers| visitor.visit_seq(numbers)),
            });
            read.map_err(|fault| Misfit::new(fault.explain(text)))
        }
        _ => Err(scalar.unfit(&visitor)),
    }
}

fn is_nested(text: &[u8]) -> bool {
    matches!(text, [b'[' | b'{' | b'(', ..]) || text.starts_with(b"array(")
}

/// Whether a text may be a list of numbers with no brackets. Where a comma may lie within
/// a number, `1,5` is not.
fn is_bare_list(scalar: Scalar<'_>, wanted: Wanted) -> bool {
    let text = scalar.spelling().unwrap_or_default().trim_ascii_start();
    let has_decimal_comma = matches!(scalar, Scalar::Cell(_, decimals) if decimals != Decimals::Point)
        && (text.windows(3)).any(|three| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']));
    matches!(wanted, Wanted::List | Wanted::Tuple)
        && matches!(text, [b'0'..=b'9' | b'-' | b'+' | b'.', ..])
        && !has_decimal_comma
}

pub(super) struct Parser<'a> {
    tokens: Tokens<'a>,
    lessons: &'a Lessons,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a [u8], syntax: Syntax, lessons: &'a Lessons) -> Self {
        let tokens = Tokens::new(text, syntax);
        Self { tokens, lessons }
    }

    /// Reads the text as one value, which lies at `depth` in its record.
    pub(super) fn whole<T>(
        &self,
        depth: usize,
        read: impl FnOnce(Json<'_>) -> Result<T>,
    ) -> Result<T, Fault> {
        self.tokens.at.set(0);
        self.tokens.is_cut.set(false);
        let read = self.next(depth, read);
        (read.and_then(|value| self.tokens.end().map(|()| value))).map_err(|misfit| Fault {
            cause: misfit.to_string(),
            end: self.tokens.at.get(),
            is_cut: self.tokens.is_cut.get(),
        })
    }

    fn next<T>(&self, depth: usize, read: impl FnOnce(Json<'_>) -> Result<T>) -> Result<T> {
        let is_in_call = self.tokens.open_call();
        let value = read(Json {
            parser: self,
            start: self.tokens.text.len() - self.tokens.rest().len(),
            depth,
        })?;
        if is_in_call {
            self.tokens.close_call()?;
        }
        Ok(value)
    }
}

/// The value that starts at some byte. Reading it leaves the parser at its end.
#[derive(Clone, Copy)]
pub(super) struct Json<'a> {
    parser: &'a Parser<'a>,
    start: usize,
    depth: usize,
}

impl<'a> Json<'a> {
    fn rewind(self) -> &'a Tokens<'a> {
        self.parser.tokens.at.set(self.start);
        &self.parser.tokens
    }

    /// The value's brackets, if it has parts.
    fn brackets(self) -> Option<(&'static str, &'static str)> {
        let tokens = &self.parser.tokens;
        match tokens.text.get(self.start)? {
            b'[' => Some(("[", "]")),
            b'{' => Some(("{", "}")),
            b'(' if tokens.syntax == Syntax::Printed => Some(("(", ")")),
            _ => None,
        }
    }

    fn nested<T>(
        self,
        opener: &str,
        closer: &'static str,
        visit: impl FnOnce(Parts<'a>) -> Result<T>,
    ) -> Result<T> {
        let tokens = self.rewind();
        tokens.expect(opener)?;
        if self.depth + 1 >= MAX_DEPTH {
            return Err(Misfit::new("recursion limit exceeded"));
        }
        let value = visit(Parts {
            outer: self,
            closer,
            is_first: true,
            fields: &[],
            exact: OnceCell::new(),
        })?;
        // Python prints a tuple of one value with a comma.
        if closer == ")" {
            tokens.eat(",");
        }
        tokens.expect(closer).map(|()| value)
    }

    /// Those of a struct's `fields` that this object has in their exact spelling.
    fn exact_among(self, fields: &[&'static str]) -> Vec<&'static str> {
        let (tokens, mut found) = (&self.parser.tokens, Vec::new());
        let (at, is_cut) = (tokens.at.get(), tokens.is_cut.get());
        // Any flaw is met again when the members are read.
        let _ = self.nested("{", "}", |mut members| {
            while let Some(key) = members.next_key::<String>()? {
                found.extend(fields.iter().find(|field| **field == key));
                members.next_value::<IgnoredAny>()?;
            }
            Ok(())
        });
        tokens.at.set(at);
        tokens.is_cut.set(is_cut);
        found
    }
}

impl<'de> Source<'de> for Json<'_> {
    fn lessons(&self) -> &Lessons {
        self.parser.lessons
    }

    fn is_null(self) -> bool {
        self.rewind().eat_null()
    }

    fn scalar<'s>(self, _: Wanted, scratch: &'s mut String) -> Result<Scalar<'s>>
    where
        Self: 's,
    {
        match self.brackets() {
            Some(("{", _)) => Ok(Scalar::Object),
            Some(_) => Ok(Scalar::List),
            None => self.rewind().scalar(scratch),
        }
    }

    fn parts<V: Visitor<'de>>(self, wanted: Wanted, visitor: V) -> Result<V::Value> {
        match self.brackets() {
            Some(("{", _)) => self.nested("{", "}", |mut members| {
                if let Wanted::Struct(fields) = wanted {
                    members.fields = fields;
                }
                visit_members(members, wanted, visitor)
            }),
            Some((opener, closer)) => self.nested(opener, closer, |items| visitor.visit_seq(items)),
            None => {
                let mut scratch = String::new();
                let scalar = self.rewind().scalar(&mut scratch)?;
                parts_of(scalar, wanted, visitor, self.parser.lessons, self.depth)
            }
        }
    }

    fn skip(self) -> Result<()> {
        match self.brackets() {
            Some(_) => self.parts(Wanted::Any, IgnoredAny).map(drop),
            None => self.rewind().skip_scalar(),
        }
    }

    fn json<'s>(self) -> Result<Option<&'s [u8]>>
    where
        Self: 's,
    {
        self.skip()?;
        let tokens = &self.parser.tokens;
        Ok(Some(&tokens.text[self.start..tokens.at.get()]))
    }
}

/// The items of a list, or the members of an object.
struct Parts<'a> {
    outer: Json<'a>,
    /// It is empty for a list with no brackets, which ends with the text.
    closer: &'static str,
    is_first: bool,
    fields: &'static [&'static str],
    exact: OnceCell<Vec<&'static str>>,
}

impl Parts<'_> {
    /// Moves to the next part, and returns whether there is one.
    fn advance(&mut self) -> Result<bool> {
        let (tokens, closer) = (&self.outer.parser.tokens, self.closer.as_bytes().first());
        let is_at_end = || tokens.rest().first() == closer;
        if is_at_end() {
            return Ok(false);
        }
        // numpy prints only spaces between values.
        let may_be_spaced = tokens.syntax == Syntax::Printed && self.closer != "}";
        let is_spaced = may_be_spaced && !tokens.rest().starts_with(b",");
        if !std::mem::take(&mut self.is_first) && !is_spaced {
            tokens.expect(",")?;
        }
        Ok(self.closer != ")" || !is_at_end())
    }

    fn read<'de, S: DeserializeSeed<'de>>(&self, seed: S) -> Result<S::Value> {
        let Json { parser, depth, .. } = self.outer;
        parser.next(depth + 1, |json| seed.deserialize(Field(json)))
    }
}

impl<'de> SeqAccess<'de> for Parts<'_> {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.advance()?.then(|| self.read(seed)).transpose()
    }
}

impl<'de> MapAccess<'de> for Parts<'_> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if !self.advance()? {
            return Ok(None);
        }
        let (tokens, mut scratch) = (&self.outer.parser.tokens, String::new());
        if tokens.syntax == Syntax::Json && !tokens.rest().starts_with(b"\"") {
            return Err(tokens.expected("a key in quotes"));
        }
        if self.fields.is_empty() {
            return self.read(seed).map(Some);
        }
        let name = tokens.scalar(&mut scratch)?.variant().unwrap_or_default();
        let key = field_for(&name, self.fields, |field| {
            (self
                .exact
                .get_or_init(|| self.outer.exact_among(self.fields)))
            .contains(&field)
        });
        seed.deserialize(StrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.outer.parser.tokens.expect(":")?;
        self.read(seed)
    }
}
