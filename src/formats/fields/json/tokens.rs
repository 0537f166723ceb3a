//! Cuts loose JSON into tokens. Strings and numbers that are strict go to serde_json.

use std::cell::Cell;

use serde::de::{Deserialize, IgnoredAny};

use super::fault::Fault;
use crate::formats::fields::misfit::{Misfit, Result};
use crate::formats::fields::scalar::Scalar;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    /// JSON as Python writes it, with `NaN` and `Infinity`.
    Json,
    /// That, and lists and dictionaries as Python and numpy print them.
    Printed,
}

const WORDS: [(&str, Scalar<'static>); 6] = [
    ("null", Scalar::Null),
    ("true", Scalar::Bool(true)),
    ("false", Scalar::Bool(false)),
    ("NaN", Scalar::Float(f64::NAN)),
    ("Infinity", Scalar::Float(f64::INFINITY)),
    ("-Infinity", Scalar::Float(f64::NEG_INFINITY)),
];

pub(super) struct Tokens<'a> {
    pub(super) text: &'a [u8],
    pub(super) syntax: Syntax,
    /// How many bytes have been read.
    pub(super) at: Cell<usize>,
    /// Whether the text has ended in the middle of a value.
    pub(super) is_cut: Cell<bool>,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a [u8], syntax: Syntax) -> Self {
        Self {
            text,
            syntax,
            at: Cell::new(0),
            is_cut: Cell::new(false),
        }
    }

    /// Skips white space, and returns what follows.
    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        let rest = self.text[self.at.get()..].trim_ascii_start();
        self.at.set(self.text.len() - rest.len());
        rest
    }

    /// Consumes `len` bytes, and returns them.
    #[inline]
    fn take(&self, len: usize) -> &'a [u8] {
        let start = self.at.replace(self.at.get() + len);
        &self.text[start..start + len]
    }

    /// Consumes `token` if it is next, and returns whether it was.
    #[inline]
    pub(super) fn eat(&self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token.as_bytes());
        self.take(if is_next { token.len() } else { 0 });
        is_next
    }

    #[inline]
    pub(super) fn expect(&self, token: &str) -> Result<()> {
        match self.eat(token) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{token}`"))),
        }
    }

    pub(super) fn end(&self) -> Result<()> {
        match self.rest().is_empty() {
            true => Ok(()),
            false => Err(self.expected("the value's end")),
        }
    }

    #[cold]
    pub(super) fn expected(&self, what: &str) -> Misfit {
        let rest = self.rest();
        self.is_cut.set(rest.is_empty());
        self.take(rest.len().min(1));
        Misfit::new(format_args!("expected {what}"))
    }

    /// Consumes a null if one is next, and returns whether it was.
    pub(super) fn eat_null(&self) -> bool {
        self.eat("null")
            || (self.syntax == Syntax::Printed && (self.eat("None") || self.eat("NULL")))
    }

    /// Consumes the start of `array(..)` or `np.float32(..)`, and returns whether one was next.
    pub(super) fn open_call(&self) -> bool {
        let rest = self.rest();
        let is_call = rest.starts_with(b"array(") || rest.starts_with(b"np.");
        if !is_call || self.syntax == Syntax::Json {
            return false;
        }
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
        let len = rest.iter().take_while(is_in_name).count();
        let has_argument = rest.get(len) == Some(&b'(');
        self.take(if has_argument { len + 1 } else { 0 });
        has_argument
    }

    pub(super) fn close_call(&self) -> Result<()> {
        if self.eat(",") {
            self.expect("dtype=")?;
            self.take(memchr::memchr(b')', self.rest()).unwrap_or(0));
        }
        self.expect(")")
    }

    /// Consumes a value that is not a list or an object.
    pub(super) fn scalar<'s>(&self, scratch: &'s mut String) -> Result<Scalar<'s>>
    where
        'a: 's,
    {
        match (self.rest(), self.syntax) {
            (rest @ [b'"' | b'\'', ..], Syntax::Printed) => match python_string(rest, scratch) {
                Some(len) => drop(self.take(len)),
                None => *scratch = self.strict()?.0,
            },
            ([b'"', ..], Syntax::Json) => *scratch = self.strict()?.0,
            (_, Syntax::Printed) => return self.printed_word(),
            (_, Syntax::Json) => {
                if let Some((_, word)) = WORDS.into_iter().find(|(word, _)| self.eat(word)) {
                    return Ok(word);
                }
                let (IgnoredAny, digits) = self.strict()?;
                return Ok(Scalar::Digits(str::from_utf8(digits).map_err(Misfit::new)?));
            }
        }
        Ok(Scalar::Text(scratch))
    }

    /// The same for a value that nothing reads, whose text need not be valid Unicode.
    pub(super) fn skip_scalar(&self) -> Result<()> {
        let start = self.at.get();
        if self.rest().starts_with(b"\"") && self.strict::<IgnoredAny>().is_ok() {
            return Ok(());
        }
        self.at.set(start);
        self.scalar(&mut String::new()).map(drop)
    }

    /// Consumes a value that is strict JSON, and returns its text too.
    fn strict<T: Deserialize<'a>>(&self) -> Result<(T, &'a [u8])> {
        let rest = self.rest();
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
        match values.next() {
            Some(Ok(value)) => Ok((value, self.take(values.byte_offset()))),
            Some(Err(cause)) => {
                let is_part = |(word, _): &(&str, _)| word.as_bytes().starts_with(rest);
                let fault = Fault::new(&cause, rest);
                self.is_cut.set(fault.is_cut || WORDS.iter().any(is_part));
                self.take(fault.end);
                Err(Misfit::new(fault.cause))
            }
            None => Err(self.expected("a value")),
        }
    }

    /// Text with no quotes is refused, as nothing shows where it ends.
    fn printed_word(&self) -> Result<Scalar<'a>> {
        let rest = self.rest();
        let is_end = |byte: &u8| byte.is_ascii_whitespace() || b",:]})".contains(byte);
        let len = rest.iter().position(is_end).unwrap_or(rest.len());
        let word = str::from_utf8(&rest[..len]).unwrap_or_default();
        let scalar = match (word, word.parse()) {
            (_, Ok(_)) if word.contains(|c: char| c.is_ascii_digit()) => Scalar::Digits(word),
            (_, Ok(number)) => Scalar::Float(number),
            ("null" | "None" | "NULL", _) => Scalar::Null,
            ("true" | "True" | "np.True_", _) => Scalar::Bool(true),
            ("false" | "False" | "np.False_", _) => Scalar::Bool(false),
            ("...", _) => {
                self.take(len);
                return Err(Misfit::new(
                    "values are missing, as numpy prints a long array with `...`,",
                ));
            }
            _ => return Err(self.expected("a value")),
        };
        self.take(len);
        Ok(scalar)
    }
}

/// Appends the string that `text` starts with to `out`, if it is one that Python's `repr` makes.
/// Returns its length in `text`.
fn python_string(text: &[u8], out: &mut String) -> Option<usize> {
    let (quote, mut at) = (text[0], 1);
    loop {
        let len = memchr::memchr2(quote, b'\\', &text[at..])?;
        out.push_str(str::from_utf8(&text[at..at + len]).ok()?);
        at += len + 1;
        if text[at - 1] == quote {
            return Some(at);
        }
        let code = |digits: usize| {
            let hex = str::from_utf8(text.get(at + 1..at + 1 + digits)?).ok()?;
            Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, digits))
        };
        let (escaped, digits) = match *text.get(at)? {
            same @ (b'\\' | b'\'' | b'"') => (same.into(), 0),
            b'n' => ('\n', 0),
            b'r' => ('\r', 0),
            b't' => ('\t', 0),
            b'x' => code(2)?,
            b'u' => code(4)?,
            b'U' => code(8)?,
            _ => return None,
        };
        out.push(escaped);
        at += 1 + digits;
    }
}
