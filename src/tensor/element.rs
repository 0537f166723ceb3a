//! The numbers that a tensor can hold.

use std::fmt::Debug;

/// A number that a [`Tensor`](crate::Tensor) can hold: any integer up to 64 bits, `f32` or `f64`,
/// and with the `half` feature `f16` or `bf16`.
///
/// This trait is sealed.
// For a field of a `sample!` that is not `Collate`, the compiler reports this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stacked into a tensor, as it is not a number",
    note = "a sample, or a field of one, must be `Collate`: a number, an array, a `Vec` of numbers, a `String`, a tuple of those, or a struct inside `feedrail::sample! {{ ... }}`"
)]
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
