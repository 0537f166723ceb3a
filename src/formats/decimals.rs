//! Tells a number's decimal mark from its separators of thousands.

use std::borrow::Cow;

/// How numbers are spelt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decimals {
    Point,
    /// Either mark is taken, except in a number such as `1,250`, where it may separate thousands.
    Unknown,
    /// The column has decimal commas. A point might or might not separate thousands, so it is
    /// refused.
    Comma,
    /// The program has named the mark, so the other one separates thousands.
    Stated(char),
}

impl Decimals {
    /// Spells a number with a decimal point and no other separator, or says why that is unclear.
    #[inline]
    pub(super) fn plain(self, number: &str) -> Result<Cow<'_, str>, &'static str> {
        match self {
            Self::Point => Ok(number.into()),
            _ => self.respell(number),
        }
    }

    fn respell(self, number: &str) -> Result<Cow<'_, str>, &'static str> {
        let (mark, other) = match self {
            Self::Stated('.') => ('.', ','),
            _ => (',', '.'),
        };
        match self {
            Self::Unknown if is_grouped(number, ',') || is_grouped(number, '.') => Err(THOUSANDS),
            Self::Comma if number.contains('.') => Err(
                " in a column with decimal commas; if points separate thousands, use `decimal_mark(b',')`",
            ),
            Self::Stated(_) if number.contains(other) => {
                let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
                match is_grouped(whole, other) && !fraction.contains(other) {
                    true => Ok(number.replace(other, "").replace(mark, ".").into()),
                    false => Err(" with this `decimal_mark`"),
                }
            }
            _ if number.contains(',') => Ok(number.replacen(',', ".", 1).into()),
            _ => Ok(number.into()),
        }
    }

    /// What to add to the error of a number that does not parse.
    pub(super) fn hint(self, number: &str) -> &'static str {
        let is_part = |c: char| c.is_ascii_digit() || "+-.,".contains(c);
        let has_comma = number.contains(',') && number.chars().all(is_part);
        match self.plain(number) {
            Err(hint) => hint,
            Ok(_) if has_comma && matches!(self, Self::Point | Self::Unknown) => THOUSANDS,
            Ok(_) => "",
        }
    }
}

const THOUSANDS: &str =
    "; its separator may be one of thousands or of decimals, which a CSV's `decimal_mark` settles";

/// Whether a whole number has `separator` between its thousands, as `-12,400` has.
fn is_grouped(number: &str, separator: char) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let digits = number.strip_prefix(['+', '-']).unwrap_or(number);
    digits.split_once(separator).is_some_and(|(first, rest)| {
        matches!(first.as_bytes(), [b'1'..=b'9', more @ ..] if more.len() < 3)
            && is_digits(first)
            && (rest.split(separator)).all(|group| group.len() == 3 && is_digits(group))
    })
}
