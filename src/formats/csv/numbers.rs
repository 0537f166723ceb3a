//! Parses the cells of a CSV file for tensors.

use super::short_numbers::short_number;
use crate::formats::decimals::Decimals;
use crate::formats::spelling::NULL_WORDS;
use crate::formats::tensors::{Cast, NULL, Target, Value};

#[inline]
pub(super) fn is_null(cell: &[u8]) -> bool {
    let cell = cell.trim_ascii();
    let may_be_word = !cell.first().is_some_and(u8::is_ascii_digit);
    may_be_word
        && NULL_WORDS
            .iter()
            .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// The values of a list, as JSON, Python or numpy print it, or with no brackets.
#[inline]
pub(super) fn list_items(cell: &[u8]) -> impl Iterator<Item = &[u8]> {
    let inside = match cell.trim_ascii() {
        [b'[', inside @ .., b']'] | inside => inside,
    };
    let mut rest = inside;
    std::iter::from_fn(move || {
        let is_gap = |byte: &u8| *byte == b',' || byte.is_ascii_whitespace();
        rest = &rest[rest.iter().position(|byte| !is_gap(byte))?..];
        if let [quote @ (b'"' | b'\''), text @ ..] = rest
            && let Some(len) = text.iter().position(|byte| byte == quote)
        {
            rest = &text[len + 1..];
            return Some(&text[..len]);
        }
        rest.split_off(..rest.iter().position(is_gap).unwrap_or(rest.len()))
    })
}

/// Whether a list of floats has a comma between digits, in a file that has decimal commas.
#[inline]
pub(super) fn is_ambiguous_list(cell: &[u8], cast: &Cast, decimals: Decimals) -> bool {
    let is_decimal = |three: &[u8]| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']);
    matches!(decimals, Decimals::Comma | Decimals::Stated(','))
        && !matches!(cast.target, Target::Whole { .. })
        && cell.windows(3).any(is_decimal)
}

fn is_long_whole(text: &[u8]) -> bool {
    text.len() > 18 && text[1..].iter().all(u8::is_ascii_digit)
}

/// Parses a number in any spelling that the row reader takes.
pub(super) fn number(text: &[u8], decimals: Decimals) -> Option<Value<'static>> {
    let text = decimals.plain(str::from_utf8(text).ok()?.trim()).ok()?;
    // pandas writes `3.0` if the column has a missing value.
    let whole = text.strip_suffix(".0").unwrap_or(&text);
    let float = || text.parse().ok();
    let boolean = || {
        text.to_ascii_lowercase()
            .parse::<bool>()
            .ok()
            .map(i64::from)
    };
    (whole.parse().ok().map(Value::Signed))
        .or_else(|| whole.parse().ok().map(Value::Unsigned))
        .or_else(|| float().map(Value::Float))
        .or_else(|| boolean().map(Value::Signed))
}

/// Casts one cell, or says what is wrong with it.
#[inline(always)]
pub(in crate::formats) fn word(
    text: &[u8],
    cast: &Cast,
    decimals: Decimals,
) -> Result<u64, String> {
    let quick = match (text.is_empty(), cast.hash) {
        (true, _) => cast.null,
        (false, Some(_)) => {
            let whole = text
                .strip_suffix(b".0")
                .filter(|whole| matches!(short_number(whole), Some(Value::Signed(_))));
            cast.word(Value::Text(whole.unwrap_or(text)))
        }
        (false, None) => match (short_number(text), decimals == Decimals::Point) {
            (Some(Value::Signed(whole)), _) => cast.word(Value::Signed(whole)),
            (Some(Value::Decimal(float)), true) => cast.word(Value::Decimal(float)),
            (_, true) if !is_long_whole(text) => fraction(text, cast),
            _ => None,
        },
    };
    match quick {
        Some(word) => Ok(word),
        None => unusual_word(text, cast, decimals),
    }
}

/// Casts a finite decimal fraction to the nearest float.
#[inline(never)]
fn fraction(text: &[u8], cast: &Cast) -> Option<u64> {
    let text = str::from_utf8(text).ok()?;
    let float = match cast.target {
        Target::Whole { .. } => return None,
        Target::F32 => text.parse::<f32>().ok()?.into(),
        _ => text.parse::<f64>().ok()?,
    };
    cast.float(Some(float).filter(|float| float.is_finite())?, true)
}

#[inline(never)]
fn unusual_word(text: &[u8], cast: &Cast, decimals: Decimals) -> Result<u64, String> {
    if is_null(text) {
        return cast.null.ok_or_else(|| NULL.to_owned());
    }
    let value = number(text, decimals).unwrap_or(Value::Text(text));
    let word = match (value, cast.target) {
        // Beyond 2^53, the float is not the number that was written.
        (Value::Float(float), Target::Whole { .. }) if float.abs() >= (1u64 << 53) as f64 => None,
        (Value::Float(_), Target::Whole { .. }) => cast.word(value),
        (Value::Float(float), _) if float.is_infinite() && text.iter().any(u8::is_ascii_digit) => {
            return Err(format!("{} is beyond any float", Value::Text(text)));
        }
        (Value::Float(_), _) if is_long_whole(text) && !cast.is_rounded => {
            return Err(format!(
                "{} has too many digits; `rounded()` takes the nearest float",
                Value::Text(text)
            ));
        }
        (Value::Float(float), _) => cast.float(float, true),
        _ => cast.word(value),
    };
    word.ok_or_else(|| {
        let hint = decimals.hint(String::from_utf8_lossy(text).trim());
        cast.explain(value) + hint
    })
}

pub(super) fn is_number(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && cell.replacen(',', ".", 1).parse::<f64>().is_ok()
}
