//! A number that is really several, so that one FFT transforms several frames at once.
//!
//! RustFFT's own vector code fuses and orders its sums by the instruction set, so its results differ
//! between machines. On this type it runs its plain code, in which each lane gets the same roundings
//! everywhere. `rubato` takes only plain floats, so it cannot be run in this way.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use realfft::num_traits::{FromPrimitive, Num, One, Signed, Zero};
use wide::f32x4;

pub(super) const LANES: usize = 4;
/// Why an FFT cannot fail.
pub(super) const SIZES: &str = "the plan has made the buffers";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Lanes(f32x4);

impl Lanes {
    #[inline]
    pub(super) fn splat(value: f32) -> Self {
        Self(f32x4::splat(value))
    }

    #[inline]
    pub(super) fn to_array(self) -> [f32; LANES] {
        self.0.to_array()
    }

    #[inline]
    pub(super) fn map(self, each: impl Fn(f32) -> f32) -> Self {
        Self(self.to_array().map(each).into())
    }

    /// Gives each of the `rows` a lane of `out`. They must be as long as it is.
    pub(super) fn gather(rows: [&[f32]; LANES], out: &mut [Self]) {
        let (squares, rest) = out.as_chunks_mut::<LANES>();
        let (whole, parts) = (
            squares.len(),
            rows.map(|row| &row.as_chunks().0[..squares.len()]),
        );
        for (at, square) in squares.iter_mut().enumerate() {
            *square =
                f32x4::transpose(parts.map(|part: &[[f32; LANES]]| part[at].into())).map(Self);
        }
        for (at, out) in (whole * LANES..).zip(rest) {
            *out = Self(rows.map(|row| row[at]).into());
        }
    }
}

/// The `len` samples from `start` on. If some lie outside, it makes them all in `edge`, by `sample`.
pub(super) fn part<'a>(
    samples: &'a [f32],
    start: isize,
    len: usize,
    edge: &'a mut Vec<f32>,
    sample: impl Fn(isize) -> f32,
) -> &'a [f32] {
    let inside = usize::try_from(start)
        .ok()
        .and_then(|at| samples.get(at..at + len));
    inside.unwrap_or_else(|| {
        edge.clear();
        edge.extend((start..start + len as isize).map(sample));
        edge
    })
}

macro_rules! operators {
    ($($name:ident $method:ident,)*) => {$(
        impl $name for Lanes {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div,);

impl Neg for Lanes {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

// The FFT's bounds ask for all that follows, and it uses little of it.

impl Rem for Lanes {
    type Output = Self;

    fn rem(self, other: Self) -> Self {
        self - (self / other).map(f32::trunc) * other
    }
}

impl Zero for Lanes {
    #[inline]
    fn zero() -> Self {
        Self::default()
    }

    #[inline]
    fn is_zero(&self) -> bool {
        self.to_array() == [0.0; LANES]
    }
}

impl One for Lanes {
    #[inline]
    fn one() -> Self {
        Self::splat(1.0)
    }
}

impl Num for Lanes {
    type FromStrRadixErr = <f32 as Num>::FromStrRadixErr;

    fn from_str_radix(text: &str, radix: u32) -> Result<Self, Self::FromStrRadixErr> {
        f32::from_str_radix(text, radix).map(Self::splat)
    }
}

impl Signed for Lanes {
    fn abs(&self) -> Self {
        self.map(f32::abs)
    }

    fn abs_sub(&self, other: &Self) -> Self {
        (*self - *other).map(|value| value.max(0.0))
    }

    fn signum(&self) -> Self {
        self.map(f32::signum)
    }

    fn is_positive(&self) -> bool {
        self.to_array().iter().all(|&value| value > 0.0)
    }

    fn is_negative(&self) -> bool {
        (-*self).is_positive()
    }
}

impl FromPrimitive for Lanes {
    #[inline]
    fn from_i64(value: i64) -> Option<Self> {
        Self::from_f64(value as f64)
    }

    #[inline]
    fn from_u64(value: u64) -> Option<Self> {
        Self::from_f64(value as f64)
    }

    #[inline]
    fn from_f64(value: f64) -> Option<Self> {
        Some(Self::splat(value as f32))
    }
}
