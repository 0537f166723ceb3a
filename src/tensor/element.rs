//! The numbers that a tensor can hold.

use std::fmt::Debug;

/// A number that a [`Tensor`](crate::Tensor) can hold: any integer up to 64 bits, `f32` or `f64`,
/// and with the `half` feature `f16` or `bf16`.
///
/// This trait is sealed.
pub trait Element: Copy + Debug + PartialEq + Send + Sync + 'static + sealed::Plain {}

mod sealed {
    pub trait Plain: bytemuck::Pod {}
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl sealed::Plain for $number {}
        impl Element for $number {}
    )*};
}

numbers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);
#[cfg(feature = "half")]
numbers!(half::f16 half::bf16);
