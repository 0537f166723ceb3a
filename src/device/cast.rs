//! `DeviceTensor::cast`, and the casts that it allows.

use std::any::type_name;

use super::DeviceTensor;
use super::launcher::Launcher;
use crate::error::{Error, Result};
use crate::kernels::cast::Cast;
use crate::kernels::number::Kind;
use crate::tensor::Element;

impl<T: Element> DeviceTensor<T> {
    /// Converts the values to another type, on the device. So narrow values can be uploaded, such
    /// as `u16` tokens that a model takes as `i64`.
    ///
    /// It runs on the stream that wrote the tensor last, which for a batch is the copy stream.
    ///
    /// | From | To |
    /// |---|---|
    /// | an integer | an integer that holds all its values; `f32` or `f64` |
    /// | `u8`, `i8`, `f16`, `bf16` or `f32` | any float |
    /// | `f64` | `f32` or `f64` |
    ///
    /// A float is the nearest one, as with `as`, and is infinite past its type's range.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let tokens = Device::auto()?.upload(Tensor::from(vec![7u16, 50_256]))?;
    /// assert_eq!(*tokens.cast::<i64>()?.readback()?.blocking_wait()?, [7, 50_256]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// For any other pair of types, as a kernel cannot report a value that does not fit.
    pub fn cast<U: Element>(&self) -> Result<DeviceTensor<U>> {
        if !is_allowed(T::KIND, U::KIND) {
            return Err(Error::config(format!(
                "a device cannot cast {} to {}, as it could not report a value that does not fit; \
                 convert the samples on the host, in a `try_map`",
                type_name::<T>(),
                type_name::<U>()
            )));
        }
        let launcher = Launcher::after(self);
        launcher.make(&self.shape, |out| {
            launcher.run(Cast {
                values: launcher.input(self)?,
                out,
                len: self.len(),
                from: T::KIND,
                to: U::KIND,
            })
        })
    }
}

fn is_allowed(from: Kind, to: Kind) -> bool {
    use Kind::*;
    from == to
        || matches!(
            (from, to),
            (_, F32 | F64)
                | (U8 | I8 | F16 | Bf16 | F32, F16 | Bf16)
                | (U8, U16 | U32 | U64 | I16 | I32 | I64)
                | (U16, U32 | U64 | I32 | I64)
                | (U32, U64 | I64)
                | (I8, I16 | I32 | I64)
                | (I16, I32 | I64)
                | (I32, I64)
        )
}
