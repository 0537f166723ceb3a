//! A value that has no parts, and the numbers, Booleans and text that it can fill.
//!
//! Writers choose the types: pandas turns whole numbers into floats if one is missing, databases
//! export decimals, and CSV has only text. So a field takes any value that it can hold.

use std::any::type_name;
use std::borrow::Cow;
use std::str::FromStr;

use num_traits::{Float, NumCast};
use serde::de::{Error as _, Expected, Unexpected, Visitor};

use super::misfit::{Misfit, Result};
use crate::formats::decimals::Decimals;
use crate::formats::spelling::NULL_WORDS;

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Signed(i64),
    #[cfg_attr(not(feature = "arrow"), allow(dead_code))]
    Unsigned(u64),
    Float(f64),
    /// A number in its exact digits, as JSON and decimals have it.
    Digits(&'a str),
    Text(&'a str),
    #[cfg_attr(not(feature = "arrow"), allow(dead_code))]
    Bytes(&'a [u8]),
    /// The bytes of a CSV cell or a tar member, which may be anything.
    Cell(&'a [u8], Decimals),
    /// What a source gives for a value that does have parts.
    List,
    Object,
}

macro_rules! from_numbers {
    ($($number:ty: $variant:ident),*) => {$(
        impl From<$number> for Scalar<'_> {
            #[inline]
            fn from(number: $number) -> Self {
                Self::$variant(number.into())
            }
        }
    )*};
}

from_numbers!(i32: Signed, i64: Signed, f32: Float, f64: Float);

/// A value that stands for a missing one, unless its field can hold it.
#[derive(PartialEq)]
pub(super) enum Gap {
    /// pandas writes this for a missing value of any type.
    Nan,
    /// One of the `NULL_WORDS`, as it is spelled.
    Word([u8; 4]),
}

#[inline]
fn utf8(bytes: &[u8]) -> Option<&str> {
    simdutf8::basic::from_utf8(bytes).ok()
}

impl<'a> Scalar<'a> {
    #[inline]
    pub(super) fn is_null(self) -> bool {
        matches!(self, Self::Null | Self::Cell([], _))
    }

    pub(super) fn gap(self) -> Option<Gap> {
        let text = match self {
            Self::Float(number) => return number.is_nan().then_some(Gap::Nan),
            _ => self.spelling()?.trim_ascii(),
        };
        let mut word = [0; 4];
        word.get_mut(..text.len())?.copy_from_slice(text);
        let is_spelled = |null: &&str| text.eq_ignore_ascii_case(null.as_bytes());
        NULL_WORDS.iter().any(is_spelled).then_some(Gap::Word(word))
    }

    /// The bytes of a value that is text, or may be.
    #[inline]
    pub(super) fn spelling(self) -> Option<&'a [u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Cell(bytes, _) => Some(bytes),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn whole<N: NumCast + FromStr>(self) -> Result<N> {
        let usual = match self {
            Self::Signed(number) => N::from(number),
            Self::Unsigned(number) => N::from(number),
            Self::Cell(bytes, _) => utf8(bytes).and_then(|text| text.parse().ok()),
            _ => None,
        };
        match usual {
            Some(number) => Ok(number),
            None => self.unusual_whole(),
        }
    }

    #[cold]
    #[inline(never)]
    fn unusual_whole<N: NumCast + FromStr>(self) -> Result<N> {
        // From 2^53 on, a float may be another number than the one that it was made from.
        let of_float = |float: f64| {
            N::from(float).filter(|_| float.fract() == 0.0 && float.abs() < (1u64 << 53) as f64)
        };
        let of_digits = |digits: Cow<'_, str>| {
            let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
            let is_whole = fraction.bytes().all(|digit| digit == b'0');
            let exact = whole.parse().ok().filter(|_| is_whole);
            exact.or_else(|| of_float(digits.parse().ok()?))
        };
        let number = match self {
            Self::Float(float) => of_float(float),
            Self::Digits(digits) => of_digits(digits.into()),
            _ => (self.digits().filter(|text| !may_be_thousands(text))).and_then(of_digits),
        };
        number.ok_or_else(|| self.no_number(type_name::<N>()))
    }

    /// The nearest float. A finite number never becomes an infinite one.
    #[inline(always)]
    pub(super) fn float<F: Float + FromStr>(self) -> Result<F> {
        let usual = match self {
            Self::Float(number) => F::from(number),
            Self::Signed(number) => F::from(number),
            Self::Unsigned(number) => F::from(number),
            Self::Cell(bytes, decimals) => {
                utf8(bytes).and_then(|text| decimals.plain(text).ok()?.parse().ok())
            }
            _ => None,
        };
        match usual {
            Some(number) if !number.is_infinite() => Ok(number),
            _ => self.unusual_float(),
        }
    }

    #[cold]
    #[inline(never)]
    fn unusual_float<F: Float + FromStr>(self) -> Result<F> {
        let of_digits = |digits: Cow<'_, str>| {
            let is_word = !digits.contains(|c: char| c.is_ascii_digit());
            (digits.parse().ok()).filter(|float: &F| float.is_finite() || is_word)
        };
        let number = match self {
            Self::Float(float) => F::from(float).filter(|_| !float.is_finite()),
            _ => self.digits().and_then(of_digits),
        };
        number.ok_or_else(|| self.no_number(type_name::<F>()))
    }

    #[inline]
    pub(super) fn boolean(self) -> Result<bool> {
        match self {
            Self::Bool(value) => Ok(value),
            Self::Cell(b"true" | b"True", _) => Ok(true),
            Self::Cell(b"false" | b"False", _) => Ok(false),
            _ => match self.whole::<u8>() {
                Ok(bit @ (0 | 1)) => Ok(bit == 1),
                _ => Err(self.no_number("bool")),
            },
        }
    }

    /// The value's spelling as a number, with a decimal point. A Boolean is 0 or 1.
    fn digits(self) -> Option<Cow<'a, str>> {
        let text = match self {
            Self::Digits(digits) => return Some(digits.into()),
            Self::Bool(value) => return Some(if value { "1" } else { "0" }.into()),
            _ => utf8(self.spelling()?)?.trim(),
        };
        match self {
            _ if text.eq_ignore_ascii_case("true") => Self::Bool(true).digits(),
            _ if text.eq_ignore_ascii_case("false") => Self::Bool(false).digits(),
            _ => self.decimals().plain(text).ok(),
        }
    }

    fn decimals(self) -> Decimals {
        match self {
            Self::Cell(_, decimals) => decimals,
            _ => Decimals::Point,
        }
    }

    /// Gives the value as text. A number is spelled as it would be in a CSV file.
    #[inline]
    pub(super) fn visit_text<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Digits(text) | Self::Text(text) => visitor.visit_str(text),
            Self::Bytes(bytes) | Self::Cell(bytes, _) => match utf8(bytes) {
                Some(text) => visitor.visit_str(text),
                None => visitor.visit_bytes(bytes),
            },
            _ => match self.printed() {
                Some(text) => visitor.visit_string(text),
                None => Err(self.unfit(&visitor)),
            },
        }
    }

    /// The name of an enum's variant.
    pub(super) fn variant(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Digits(text) | Self::Text(text) => Some(text.into()),
            Self::Bytes(bytes) | Self::Cell(bytes, _) => Some(utf8(bytes)?.trim().into()),
            _ => self.printed().map(Cow::from),
        }
    }

    fn printed(self) -> Option<String> {
        match self {
            Self::Bool(value) => Some(value.to_string()),
            Self::Signed(number) => Some(number.to_string()),
            Self::Unsigned(number) => Some(number.to_string()),
            Self::Float(number) if !number.is_nan() => Some(format!("{number:?}")),
            _ => None,
        }
    }

    /// Gives the value as what it is, to a type that takes anything.
    #[inline]
    pub(super) fn visit_any<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Null => visitor.visit_unit(),
            Self::Bool(value) => visitor.visit_bool(value),
            Self::Signed(number) => visitor.visit_i64(number),
            Self::Unsigned(number) => visitor.visit_u64(number),
            Self::Float(number) => visitor.visit_f64(number),
            Self::Digits(digits) => match (digits.parse(), digits.parse()) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number @ ..0)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(self.float()?),
            },
            Self::Bytes(bytes) => visitor.visit_bytes(bytes),
            _ => self.visit_text(visitor),
        }
    }

    #[cold]
    fn no_number(self, kind: &str) -> Misfit {
        let Some(text) = self.spelling() else {
            return self.unfit(&kind);
        };
        let number = utf8(text).unwrap_or_default().trim();
        let hint = match self.decimals().hint(number) {
            "" if may_be_thousands(number) => {
                "; write it with no separator of thousands or decimals"
            }
            hint => hint,
        };
        Misfit::new(format_args!("{} is not a valid {kind}{hint}", shown(text)))
    }

    /// The error for a field that has `expected` something else.
    #[cold]
    pub(super) fn unfit(self, expected: &dyn Expected) -> Misfit {
        let found = match self {
            Self::Null => {
                return Misfit::new(format_args!(
                    "the value is null, expected {expected}; an `Option` takes nulls"
                ));
            }
            Self::Bool(value) => format!("the Boolean `{value}`"),
            Self::Signed(number) => format!("the number `{number}`"),
            Self::Unsigned(number) => format!("the number `{number}`"),
            Self::Float(number) => format!("the number `{number:?}`"),
            Self::Digits(digits) => format!("the number `{digits:.60}`"),
            Self::Text(text) => format!("the text {}", shown(text.as_bytes())),
            Self::Cell(bytes, _) => shown(bytes),
            Self::Bytes(bytes) => format!("{} bytes", bytes.len()),
            Self::List => "a list".to_owned(),
            Self::Object => "an object".to_owned(),
        };
        Misfit::invalid_value(Unexpected::Other(&found), expected)
    }
}

/// Whether a number is written like `1.000` or `1,000`, which is one or a thousand.
fn may_be_thousands(number: &str) -> bool {
    number
        .as_bytes()
        .last_chunk()
        .is_some_and(|&[a, mark, b, c, d]| {
            b".,".contains(&mark) && [a, b, c, d].iter().all(u8::is_ascii_digit)
        })
}

/// The start of a text, for a message.
fn shown(text: &[u8]) -> String {
    match utf8(text) {
        Some(text) => format!("{:?}", String::from_iter(text.trim().chars().take(40))),
        None => "a value that is not UTF-8 text".to_owned(),
    }
}
