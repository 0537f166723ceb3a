//! Turns a column's values into those of a tensor, and refuses to lose any of them.
//!
//! The result is a *word*: the bits of the tensor's element, in the low end of a `u64`. So the
//! decoders are compiled once, and not for each type of element.

use std::any::{TypeId, type_name};
use std::fmt::{self, Display};
use std::io::Write;

use half::{bf16, f16};
use num_traits::NumCast;
use twox_hash::XxHash3_64;

use crate::formats::Number;

/// A value as a file has it.
#[derive(Clone, Copy, Debug)]
pub(in crate::formats) enum Value<'a> {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    /// The nearest float to a decimal fraction, which may be rounded again.
    Decimal(f64),
    Text(&'a [u8]),
}

#[cfg(feature = "arrow")]
impl Value<'_> {
    /// The number `digits / 10^scale`.
    pub(in crate::formats) fn decimal(digits: i128, scale: i32) -> Self {
        let unit = u32::try_from(scale)
            .ok()
            .and_then(|scale| 10i128.checked_pow(scale));
        let whole = unit
            .filter(|unit| digits % unit == 0)
            .map(|unit| digits / unit);
        match whole.map(|whole| (i64::try_from(whole), u64::try_from(whole))) {
            Some((Ok(whole), _)) => Self::Signed(whole),
            Some((_, Ok(whole))) => Self::Unsigned(whole),
            _ => Self::Decimal(digits as f64 / 10f64.powi(scale)),
        }
    }
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Signed(number) => number.fmt(f),
            Self::Unsigned(number) => number.fmt(f),
            Self::Float(number) | Self::Decimal(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(
                f,
                "{:?}",
                String::from_utf8_lossy(&text[..text.len().min(40)])
            ),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::formats) enum Target {
    Whole {
        min: i64,
        max: u64,
    },
    F16,
    Bf16,
    F32,
    F64,
    /// Takes only nulls, for a column whose type does not fit.
    Nothing,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::formats) struct Cast {
    pub(in crate::formats) target: Target,
    /// The element's size in bytes, and its name.
    pub(super) size: usize,
    pub(super) name: &'static str,
    /// The word that stands for a null.
    pub(in crate::formats) null: Option<u64>,
    pub(in crate::formats) is_rounded: bool,
    /// The seed and the number of buckets.
    pub(in crate::formats) hash: Option<(u64, u64)>,
    /// For times in another unit than the first file's, the nanoseconds in each of the two.
    pub(in crate::formats) units: Option<(u64, u64)>,
}

pub(in crate::formats) const NULL: &str = "the value is null; give `nulls` one to stand for it";

impl Cast {
    pub(in crate::formats) fn to<T: Number>() -> Self {
        let floats = [
            (TypeId::of::<f16>(), Target::F16),
            (TypeId::of::<bf16>(), Target::Bf16),
            (TypeId::of::<f32>(), Target::F32),
            (TypeId::of::<f64>(), Target::F64),
        ];
        let max = u64::MAX >> (64 - 8 * size_of::<T>());
        let whole = match <T as NumCast>::from(-1) {
            Some(_) => Target::Whole {
                min: !(max / 2) as i64,
                max: max / 2,
            },
            None => Target::Whole { min: 0, max },
        };
        let float = floats.into_iter().find(|&(id, _)| id == TypeId::of::<T>());
        Self {
            target: float.map_or(whole, |(_, target)| target),
            size: size_of::<T>(),
            name: type_name::<T>().rsplit("::").next().unwrap_or_default(),
            null: None,
            is_rounded: false,
            hash: None,
            units: None,
        }
    }

    pub(super) fn word_of<T: Number>(element: T) -> u64 {
        match size_of::<T>() {
            1 => bytemuck::cast::<T, u8>(element).into(),
            2 => bytemuck::cast::<T, u16>(element).into(),
            4 => bytemuck::cast::<T, u32>(element).into(),
            _ => bytemuck::cast(element),
        }
    }

    /// Whether every number of the type `N` is its own element.
    #[cfg(feature = "arrow")]
    pub(in crate::formats) fn keeps<N>(&self) -> bool {
        (self.name, self.null, self.hash, self.units) == (type_name::<N>(), None, None, None)
            && self.target != Target::Nothing
    }

    /// A stored time, in the first file's unit.
    #[cfg(feature = "arrow")]
    pub(in crate::formats) fn time(&self, stored: i64) -> Value<'static> {
        let (from, to) = self.units.unwrap_or((1, 1));
        let (nanoseconds, to) = (stored as i128 * from as i128, to as i128);
        match i64::try_from((nanoseconds + to / 2).div_euclid(to)) {
            Ok(nearest) if self.is_rounded || nanoseconds % to == 0 => Value::Signed(nearest),
            _ => Value::Decimal(nanoseconds as f64 / to as f64),
        }
    }

    #[inline(always)]
    pub(in crate::formats) fn word(&self, value: Value<'_>) -> Option<u64> {
        if let Some((seed, buckets)) = self.hash {
            return match value {
                Value::Float(number) if number.is_nan() => self.null,
                // pandas turns whole numbers into floats if one is missing.
                Value::Float(number) => as_whole(number).map(|id| hash(seed, id) % buckets),
                Value::Decimal(_) => None,
                _ => Some(hash(seed, value) % buckets),
            };
        }
        match (value, self.target) {
            (Value::Signed(number), Target::Whole { min, max }) => {
                (number >= min && (number < 0 || number as u64 <= max)).then_some(number as u64)
            }
            (Value::Unsigned(number), Target::Whole { max, .. }) => {
                (number <= max).then_some(number)
            }
            (Value::Float(number), Target::Whole { min, max }) => {
                let whole = number as i128;
                let fits = whole as f64 == number && (min.into()..=max.into()).contains(&whole);
                match fits {
                    true => Some(whole as u64),
                    false => self.null.filter(|_| number.is_nan()),
                }
            }
            (Value::Decimal(_), Target::Whole { .. }) => None,
            (Value::Decimal(number), _) => self.float(number, true),
            (Value::Signed(number), _) => self.whole_as_float(number as f64, number.into()),
            (Value::Unsigned(number), _) => self.whole_as_float(number as f64, number.into()),
            (Value::Float(number), _) => self.float(number, self.is_rounded),
            (Value::Text(_), _) => None,
        }
    }

    /// Fills `out` with the words of `values`, and returns whether each has one. The usual targets
    /// get loops of their own, which need not ask what the target is.
    #[cfg(feature = "arrow")]
    #[inline(always)]
    pub(in crate::formats) fn fill<'a>(
        &self,
        out: &mut [u64],
        values: impl Iterator<Item = Value<'a>>,
    ) -> bool {
        macro_rules! fill_as {
            ($target:expr, $hash:expr) => {{
                let cast = Self {
                    target: $target,
                    hash: $hash,
                    ..*self
                };
                out.iter_mut()
                    .zip(values)
                    .fold(true, |all_fit, (out, value)| {
                        let word = cast.word(value);
                        *out = word.unwrap_or(0);
                        all_fit & word.is_some()
                    })
            }};
        }
        match (self.target, self.hash) {
            (Target::F32, None) => fill_as!(Target::F32, None),
            (Target::Whole { min, max }, None) => fill_as!(Target::Whole { min, max }, None),
            (target, hash) => fill_as!(target, hash),
        }
    }

    #[inline(always)]
    fn whole_as_float(&self, float: f64, whole: i128) -> Option<u64> {
        let is_exact = || whole.unsigned_abs() < 1 << 53 || float as i128 == whole;
        self.float(float, self.is_rounded)
            .filter(|_| self.is_rounded || is_exact())
    }

    /// Casts to a float. Even if it `may_round`, a finite number must stay finite.
    #[inline(always)]
    pub(in crate::formats) fn float(&self, number: f64, may_round: bool) -> Option<u64> {
        let (word, cast) = match self.target {
            Target::F16 => (
                f16::from_f64(number).to_bits().into(),
                f16::from_f64(number).into(),
            ),
            Target::Bf16 => (
                bf16::from_f64(number).to_bits().into(),
                bf16::from_f64(number).into(),
            ),
            Target::F32 => ((number as f32).to_bits().into(), (number as f32).into()),
            Target::F64 | Target::Whole { .. } => (number.to_bits(), number),
            Target::Nothing => return self.null.filter(|_| number.is_nan()),
        };
        match cast == number || (may_round && cast.is_finite()) {
            true => Some(word),
            false => number.is_nan().then(|| self.null.unwrap_or(word)),
        }
    }

    /// Says why `value` has no word.
    #[cold]
    pub(in crate::formats) fn explain(&self, value: Value<'_>) -> String {
        let (name, is_rounded) = (self.name, true);
        match value {
            Value::Float(number) if number.is_nan() => NULL.to_owned(),
            // The file is then refused as a whole.
            _ if self.target == Target::Nothing => String::new(),
            Value::Decimal(_) if self.units.is_some() => format!(
                "the time is {value} in the first file's unit, which is no {name}; `rounded()` \
                 takes the nearest that is in range"
            ),
            _ if self.hash.is_some() => {
                format!("{value} is no exact whole number, and so cannot be hashed")
            }
            Value::Text(_) => format!("{value} is not a valid {name}"),
            _ if (Self {
                is_rounded,
                ..*self
            })
            .word(value)
            .is_some() =>
            {
                format!("{value} is not exactly any {name}; `rounded()` takes the nearest")
            }
            _ => format!("{value} does not fit in {name}"),
        }
    }
}

/// From 2^53 on, a float may be another number than the one that it was made from.
fn as_whole(number: f64) -> Option<Value<'static>> {
    let whole = number as i64;
    (whole as f64 == number && whole.unsigned_abs() < 1 << 53).then_some(Value::Signed(whole))
}

/// A number is hashed as its decimal text, so that CSV and Parquet give the same ids.
fn hash(seed: u64, value: Value<'_>) -> u64 {
    if let Value::Text(text) = value {
        return XxHash3_64::oneshot_with_seed(seed, text);
    }
    let mut text = std::io::Cursor::new([0; 32]);
    let _ = write!(text, "{value}");
    XxHash3_64::oneshot_with_seed(seed, &text.get_ref()[..text.position() as usize])
}
