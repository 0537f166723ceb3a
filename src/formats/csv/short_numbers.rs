//! Parses the plainest numbers, which most cells hold, in one pass over their bytes.
//!
//! The standard library needs the text to be checked for UTF-8 first, and takes three times as long.

use crate::formats::tensors::Value;

/// A sum of this many digits cannot overflow.
const MOST_DIGITS: usize = 18;

const POWERS_OF_TEN: [u64; MOST_DIGITS + 1] = {
    let (mut powers, mut exponent) = ([1; MOST_DIGITS + 1], 1);
    while exponent <= MOST_DIGITS {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// Parses a whole number, or digits around a point. The latter give the nearest `f64`, whose nearest
/// `f32` is that of the text too. It is `None` for any other text, and for some long fractions.
#[inline(always)]
pub(super) fn short_number(text: &[u8]) -> Option<Value<'static>> {
    let is_negative = *text.first()? == b'-';
    let digits = &text[usize::from(is_negative)..];
    if digits.len() > MOST_DIGITS {
        return None;
    }
    let (whole, fraction) = match add_digits(0, digits) {
        (whole, []) if !digits.is_empty() => {
            return Some(Value::Signed(
                whole as i64 * (1 - 2 * i64::from(is_negative)),
            ));
        }
        (whole, [b'.', fraction @ ..]) if !fraction.is_empty() => (whole, fraction),
        _ => return None,
    };
    let last = text.last_chunk();
    let tail = last.map_or(0, |_| fraction.len().min(8));
    let (mut sum, []) = add_digits(whole, &fraction[..fraction.len() - tail]) else {
        return None;
    };
    if let Some(&last) = last {
        sum = sum * POWERS_OF_TEN[tail] + last_digits(last, tail)?;
    }
    // Both sides of the division are exact, so it rounds once.
    let nearest = sum as i64 as f64 / POWERS_OF_TEN[fraction.len()] as i64 as f64;
    let is_between_singles = nearest.to_bits() & 0x1fff_ffff == 0x1000_0000;
    let signed = f64::from_bits(nearest.to_bits() | u64::from(is_negative) << 63);
    (sum <= 1 << 53 && !is_between_singles).then_some(Value::Decimal(signed))
}

/// Appends the digits that `text` starts with to `sum`, and returns what follows them too.
#[inline(always)]
fn add_digits(mut sum: u64, mut text: &[u8]) -> (u64, &[u8]) {
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        (sum, text) = (10 * sum + u64::from(digit - b'0'), rest);
    }
    (sum, text)
}

/// The number in the last `count` of eight bytes, if they are digits. The length of fractions
/// cannot be predicted, so this has no loop.
#[inline(always)]
fn last_digits(bytes: [u8; 8], count: usize) -> Option<u64> {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let digits = (u64::from_le_bytes(bytes) ^ (ONES * u64::from(b'0'))) & (!0 << (64 - 8 * count));
    let has_others = (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES * 0x80) != 0;
    let join = |parts: u64, factor: u64, bits: u32| parts.wrapping_mul(factor << bits | 1) >> bits;
    let twos = join(digits, 10, 8) & 0x00ff_00ff_00ff_00ff;
    let fours = join(twos, 100, 16) & 0x0000_ffff_0000_ffff;
    (!has_others).then_some(join(fours, 10_000, 32))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    /// Checks what is parsed against the standard library, and returns whether anything was.
    fn is_parsed(text: &str) -> bool {
        match short_number(text.as_bytes()) {
            Some(Value::Signed(whole)) => assert_eq!(Ok(whole), text.parse(), "{text}"),
            Some(Value::Decimal(float)) => {
                assert_eq!(
                    Ok(float.to_bits()),
                    text.parse().map(f64::to_bits),
                    "{text}"
                );
                assert_eq!(Ok(float as f32), text.parse(), "{text}");
            }
            other => return other.is_some_and(|other| panic!("{text} gives {other}")),
        }
        true
    }

    #[test]
    fn numbers_are_those_of_the_standard_library() {
        let (mut rng, mut left_alone) = (Rng::new(0), 0);
        for _ in 0..200_000 {
            let len = rng.range(1..16usize);
            let mut text = String::from_iter((0..len).map(|_| char::from(rng.range(b'0'..=b'9'))));
            if rng.chance(0.9) {
                text.insert(rng.range(0..len), '.');
            }
            if rng.chance(0.5) {
                text.insert(0, '-');
            }
            left_alone += usize::from(!is_parsed(&text));
            let other = ["/", ":", ".", "e", " ", "é"][rng.range(0..6usize)];
            text.insert_str(rng.range(0..=text.len()), other);
            is_parsed(&text);
        }
        assert!(left_alone < 1000, "{left_alone}");
    }

    #[test]
    fn what_would_be_rounded_twice_is_left_alone() {
        // The nearest `f64` to the first lies halfway between two `f32`s.
        for text in ["8.000000476837158", "900719925474099.3", "", "-", ".", "1."] {
            assert!(!is_parsed(text), "{text}");
        }
    }
}
