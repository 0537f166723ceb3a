//! The numbers that a tensor can hold.

use std::fmt::Debug;

use crate::kernels::number::Kind;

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
    pub trait Plain: bytemuck::Pod {
        const KIND: crate::kernels::number::Kind;
    }
}

macro_rules! numbers {
    ($($number:ty: $kind:ident),*) => {$(
        impl sealed::Plain for $number {
            const KIND: Kind = Kind::$kind;
        }
        impl Element for $number {}
    )*};
}

numbers!(u8: U8, u16: U16, u32: U32, u64: U64, i8: I8, i16: I16, i32: I32, i64: I64, f32: F32, f64: F64);
#[cfg(target_pointer_width = "64")]
numbers!(usize: U64, isize: I64);
#[cfg(target_pointer_width = "32")]
numbers!(usize: U32, isize: I32);
#[cfg(feature = "half")]
numbers!(half::f16: F16, half::bf16: Bf16);
