//! A `.npy` file that is in memory, such as a member of a tar sample.

use super::dtype::Number;
use super::header::{Header, fortran_position};
use crate::error::Result;
use crate::tensor::Tensor;

/// Converts the whole array, in C order.
pub(in crate::formats) fn tensor_of_npy<T: Number>(bytes: &[u8]) -> Result<Tensor<T>> {
    let (header, stored) = Header::split_npy(bytes)?;
    header.dtype.check_readable_as::<T>()?;
    header.check_bytes(stored.len() as u64)?;
    let len = stored.len() / header.dtype.size;
    let mut values: Vec<T> = bytemuck::zeroed_vec(len);
    header.dtype.convert(stored, &mut values)?;
    if header.is_fortran {
        let value = |index| values[fortran_position(index, &header.shape, len)];
        values = (0..len).map(value).collect();
    }
    Tensor::from_vec(values, &header.shape)
}
