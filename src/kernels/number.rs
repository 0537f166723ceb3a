//! The types of numbers that kernels tell apart, and conversions between them.

use super::memory::{Bits, Input};

/// The type of a tensor's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

/// A value of any kind, in a type that holds it exactly.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Unsigned(u64),
    Signed(i64),
    Single(f32),
    Double(f64),
}

/// Converts a [`Number`] as `as` does.
macro_rules! convert {
    ($number:expr => $type:ty) => {
        match $number {
            Number::Unsigned(value) => value as $type,
            Number::Signed(value) => value as $type,
            Number::Single(value) => value as $type,
            Number::Double(value) => value as $type,
        }
    };
}

impl Number {
    #[inline(always)]
    pub(crate) fn read(values: Input<'_>, kind: Kind, at: usize) -> Self {
        match kind {
            Kind::U8 => Self::Unsigned(values.values::<u8>()[at].into()),
            Kind::U16 => Self::Unsigned(values.values::<u16>()[at].into()),
            Kind::U32 => Self::Unsigned(values.values::<u32>()[at].into()),
            Kind::U64 => Self::Unsigned(values.values::<u64>()[at]),
            Kind::I8 => Self::Signed(values.values::<i8>()[at].into()),
            Kind::I16 => Self::Signed(values.values::<i16>()[at].into()),
            Kind::I32 => Self::Signed(values.values::<i32>()[at].into()),
            Kind::I64 => Self::Signed(values.values::<i64>()[at]),
            Kind::F16 => Self::Single(F16::widen(values.values()[at])),
            Kind::Bf16 => Self::Single(Bf16::widen(values.values()[at])),
            Kind::F32 => Self::Single(values.values::<f32>()[at]),
            Kind::F64 => Self::Double(values.values::<f64>()[at]),
        }
    }

    /// The value of an integer. Floats are never cast to those.
    #[inline(always)]
    pub(crate) fn integer(self) -> i64 {
        match self {
            Self::Unsigned(value) => value as i64,
            Self::Signed(value) => value,
            Self::Single(_) | Self::Double(_) => unreachable!(),
        }
    }

    #[inline(always)]
    pub(crate) fn single(self) -> f32 {
        convert!(self => f32)
    }

    #[inline(always)]
    pub(crate) fn double(self) -> f64 {
        convert!(self => f64)
    }
}

/// A type that images are delivered as. They are computed on as `f32`.
pub(crate) trait Level {
    type Stored: Bits;

    fn widen(value: Self::Stored) -> f32;

    /// The nearest value, with ties to even.
    fn narrow(value: f32) -> Self::Stored;
}

/// Calls a generic method with the [`Level`] of a kind.
macro_rules! with_level {
    ($kind:expr, $kernel:ident.$method:ident($($argument:expr),*)) => {
        match $kind {
            Kind::U8 => $kernel.$method::<u8>($($argument),*),
            Kind::F16 => $kernel.$method::<super::number::F16>($($argument),*),
            Kind::Bf16 => $kernel.$method::<super::number::Bf16>($($argument),*),
            Kind::F32 => $kernel.$method::<f32>($($argument),*),
            _ => unreachable!(),
        }
    };
}
pub(crate) use with_level;

/// Adding this to a small float leaves the nearest whole number in its low bits. That vectorises,
/// where a cast does not.
pub(crate) const ROUNDER: f32 = (3 << 22) as f32;

/// The nearest byte, with ties to even.
#[inline(always)]
pub(crate) fn round(value: f32) -> u8 {
    let shifted = value.clamp(0.0, 255.0) + ROUNDER;
    if cfg!(target_arch = "nvptx64") {
        // Where the low byte of a float is stored, NVIDIA's assembler may convert the whole float
        // instead, which gives 255. So a GPU gets a cast.
        (shifted - ROUNDER) as u8
    } else {
        shifted.to_bits() as u8
    }
}

impl Level for u8 {
    type Stored = Self;

    #[inline(always)]
    fn widen(value: Self) -> f32 {
        value.into()
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        round(value)
    }
}

impl Level for f32 {
    type Stored = Self;

    #[inline(always)]
    fn widen(value: Self) -> f32 {
        value
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        value
    }
}

// The `half` crate cannot be built for a GPU without cargo, and GPUs before Ampere have no
// instruction for `bf16`. So both are converted here, and a test compares them with that crate.

const INFINITY: u32 = 0x7f80_0000;

/// Shifts `bits` to the right, and rounds to the nearest, with ties to even.
#[inline(always)]
fn shift_rounding(bits: u32, shift: u32) -> u32 {
    (bits + (1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift
}

/// The upper half of an `f32`.
pub(crate) enum Bf16 {}

impl Level for Bf16 {
    type Stored = u16;

    #[inline(always)]
    fn widen(bits: u16) -> f32 {
        f32::from_bits(u32::from(bits) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u16 {
        match value.to_bits() {
            nan if nan << 1 > INFINITY << 1 => (nan >> 16) as u16 | 0x40,
            bits => shift_rounding(bits, 16) as u16,
        }
    }
}

/// IEEE's half precision, with 5 bits of exponent and 10 of fraction.
pub(crate) enum F16 {}

impl F16 {
    /// By how much the biases of the two exponents differ, at its place in an `f32`.
    const BIAS: u32 = (127 - 15) << 23;
    /// The step between subnormal values, which is also that between the `f32`s from 0.5 to 1.
    const STEP: f32 = 1.0 / (1 << 24) as f32;
}

impl Level for F16 {
    type Stored = u16;

    #[inline(always)]
    fn widen(bits: u16) -> f32 {
        let magnitude = match u32::from(bits & 0x7fff) {
            subnormal @ ..0x400 => (subnormal as f32 * Self::STEP).to_bits(),
            normal @ ..0x7c00 => (normal << 13) + Self::BIAS,
            other => other << 13 | INFINITY,
        };
        f32::from_bits(u32::from(bits & 0x8000) << 16 | magnitude)
    }

    #[inline(always)]
    fn narrow(value: f32) -> u16 {
        const LEAST_NORMAL: u32 = F16::BIAS + (1 << 23);
        let magnitude = match value.to_bits() & !(1 << 31) {
            small @ ..LEAST_NORMAL => (f32::from_bits(small) + 0.5).to_bits() - 0.5f32.to_bits(),
            large @ ..=INFINITY => shift_rounding(large - Self::BIAS, 13).min(0x7c00),
            nan => 0x7e00 | nan >> 13 & 0x3ff,
        };
        (value.to_bits() >> 16 & 0x8000 | magnitude) as u16
    }
}

#[cfg(all(test, feature = "half"))]
mod tests {
    use half::{bf16, f16};

    use super::{Bf16, F16, Level};

    #[test]
    fn halves_are_converted_as_the_half_crate_does() {
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        for bits in 0..=u16::MAX {
            assert!(same(F16::widen(bits), f16::from_bits(bits).to_f32()));
            assert!(same(Bf16::widen(bits), bf16::from_bits(bits).to_f32()));
            // These are each tie of either type, and its neighbours.
            for low in (0..16).flat_map(|top| [0, 1, 0xfff].map(|rest| top << 12 | rest)) {
                let value = f32::from_bits(u32::from(bits) << 16 | low);
                assert_eq!(F16::narrow(value), f16::from_f32(value).to_bits());
                assert_eq!(Bf16::narrow(value), bf16::from_f32(value).to_bits());
            }
        }
    }
}
