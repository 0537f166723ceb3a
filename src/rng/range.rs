//! Uniform draws from ranges of integers and floats.

use std::ops::{Range, RangeInclusive};

use super::Rng;

impl Rng {
    /// Draws uniformly from a range of integers or floats.
    ///
    /// # Panics
    ///
    /// If the range is empty or not finite.
    #[inline]
    #[track_caller]
    pub fn range<T>(&mut self, range: impl UniformRange<T>) -> T {
        range.draw(self)
    }
}

/// A range that [`Rng::range`] can draw from: `a..b` or `a..=b`, of integers or floats.
///
/// This trait is sealed.
pub trait UniformRange<T>: sealed::Draw<T> {}

impl<T, R: sealed::Draw<T>> UniformRange<T> for R {}

mod sealed {
    use super::Rng;

    pub trait Draw<T> {
        #[track_caller]
        fn draw(self, rng: &mut Rng) -> T;
    }

    pub trait Number: Copy + PartialOrd {
        #[track_caller]
        fn between(low: Self, high: Self, inclusive: bool, rng: &mut Rng) -> Self;
    }
}

impl<T: sealed::Number> sealed::Draw<T> for Range<T> {
    #[inline]
    fn draw(self, rng: &mut Rng) -> T {
        assert!(!self.is_empty(), "cannot draw from an empty range");
        T::between(self.start, self.end, false, rng)
    }
}

impl<T: sealed::Number> sealed::Draw<T> for RangeInclusive<T> {
    #[inline]
    fn draw(self, rng: &mut Rng) -> T {
        assert!(!self.is_empty(), "cannot draw from an empty range");
        T::between(*self.start(), *self.end(), true, rng)
    }
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl sealed::Number for $int {
            #[inline]
            fn between(low: Self, high: Self, inclusive: bool, rng: &mut Rng) -> Self {
                let offset = match (high.abs_diff(low) as u64).checked_add(inclusive.into()) {
                    Some(count) => rng.below(count),
                    None => rng.next_u64(),
                };
                low.wrapping_add(offset as Self)
            }
        }
    )*};
}

macro_rules! floats {
    ($($float:ident)*) => {$(
        impl sealed::Number for $float {
            #[inline]
            fn between(low: Self, high: Self, inclusive: bool, rng: &mut Rng) -> Self {
                assert!((high - low).is_finite(), "cannot draw from an infinite range");
                loop {
                    // Rounding can land on the end of the range, or past it.
                    let value = low + (high - low) * rng.$float();
                    if value < high || (inclusive && value == high) {
                        return value;
                    }
                }
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
floats!(f32 f64);
