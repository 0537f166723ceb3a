//! The types that images are delivered as.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::kernels::image;
use crate::kernels::number::round;
use crate::tensor::Element;

/// A type that images can be delivered as: `u8` from 0 to 255, or `f32`, `f16` or `bf16`
/// from 0 to 1 before normalising. This trait is sealed.
pub trait Channel: Element + sealed::Convert {}

mod sealed {
    pub trait Convert: Sized {
        const IS_FLOAT: bool = true;

        /// Writes `gain * byte + bias`, if this is a float.
        fn convert(bytes: &[u8], affine: [f32; 2], out: &mut [Self]);

        /// The nearest value.
        fn from_float(value: f32) -> Self;

        /// Converts values to as many floats.
        fn widen(values: &[Self], out: &mut [f32]);

        /// Converts floats to their nearest values.
        #[inline(always)]
        fn narrow(floats: &[f32], out: &mut [Self]) {
            for (out, &float) in out.iter_mut().zip(floats) {
                *out = Self::from_float(float);
            }
        }
    }
}

impl Channel for u8 {}
impl sealed::Convert for u8 {
    const IS_FLOAT: bool = false;

    #[inline(always)]
    fn convert(bytes: &[u8], _: [f32; 2], out: &mut [u8]) {
        out.copy_from_slice(bytes);
    }

    #[inline(always)]
    fn from_float(value: f32) -> Self {
        round(value)
    }

    #[inline(always)]
    fn widen(values: &[u8], out: &mut [f32]) {
        scale(values, [1.0, 0.0], out);
    }
}

impl Channel for f32 {}
impl sealed::Convert for f32 {
    #[inline(always)]
    fn convert(bytes: &[u8], affine: [f32; 2], out: &mut [f32]) {
        scale(bytes, affine, out);
    }

    #[inline(always)]
    fn from_float(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn widen(values: &[f32], out: &mut [f32]) {
        out.copy_from_slice(values);
    }
}

macro_rules! halves {
    ($($half:ty)*) => {$(
        impl Channel for $half {}
        impl sealed::Convert for $half {
            #[inline(always)]
            fn convert(bytes: &[u8], affine: [f32; 2], out: &mut [Self]) {
                let mut floats = [0.0; 256];
                for (bytes, out) in bytes.chunks(256).zip(out.chunks_mut(256)) {
                    scale(bytes, affine, &mut floats);
                    out.convert_from_f32_slice(&floats[..bytes.len()]);
                }
            }

            #[inline(always)]
            fn from_float(value: f32) -> Self {
                Self::from_f32(value)
            }

            #[inline(always)]
            fn widen(values: &[Self], out: &mut [f32]) {
                values.convert_to_f32_slice(out);
            }

            #[inline(always)]
            fn narrow(floats: &[f32], out: &mut [Self]) {
                out.convert_from_f32_slice(floats);
            }
        }
    )*};
}

halves!(f16 bf16);

#[inline(always)]
fn scale(bytes: &[u8], affine: [f32; 2], out: &mut [f32]) {
    for (out, &byte) in out.iter_mut().zip(bytes) {
        *out = image::scale(byte, affine);
    }
}
