//! The values of a column whose type is JSON, and tar members that are named so.

use serde::de::Visitor;

use super::loose::Parser;
use super::strict::parts_inside;
use super::tokens::{Syntax, Tokens};
use crate::formats::fields::field::{Source, Wanted};
use crate::formats::fields::lessons::Lessons;
use crate::formats::fields::misfit::{Misfit, Result};
use crate::formats::fields::scalar::Scalar;

pub(in crate::formats::fields) fn is_null(text: &str) -> bool {
    text.trim_ascii() == "null"
}

/// A list or an object is its own text, so that a `String` takes any value.
pub(in crate::formats::fields) fn scalar<'s>(
    text: &'s str,
    scratch: &'s mut String,
) -> Result<Scalar<'s>> {
    if text.trim_ascii_start().starts_with(['[', '{']) {
        return Ok(Scalar::Text(text));
    }
    let tokens = Tokens::new(text.as_bytes(), Syntax::Json);
    let read = (tokens.scalar(scratch)).and_then(|scalar| tokens.end().map(|()| scalar));
    read.map_err(|misfit| Misfit::new(format_args!("it is not valid JSON: {misfit}")))
}

pub(in crate::formats::fields) fn parts<'de, V: Visitor<'de>>(
    text: &'de str,
    wanted: Wanted,
    visitor: V,
    lessons: &Lessons,
) -> Result<V::Value> {
    let text = text.as_bytes();
    match (wanted, text) {
        (Wanted::Bytes, _) => return visitor.visit_bytes(text),
        (Wanted::Enum, _) => {}
        (_, [b'[' | b'{', ..]) if !lessons.needs_loose_json() => {
            return parts_inside(text, wanted, visitor, lessons);
        }
        _ => {}
    }
    let parser = Parser::new(text, Syntax::Json, lessons);
    let read = parser.whole(1, |json| json.parts(wanted, visitor));
    read.map_err(|fault| Misfit::new(fault.explain(text)))
}
