//! The C structs of DLPack 1, as `dlpack.h` lays them out.

use std::any::TypeId;
use std::ffi::c_void;

use crate::tensor::Element;

/// All that is exported here was in 1.0, so any consumer of version 1 can read it.
pub(super) const VERSION: [u32; 2] = [1, 0];

/// `kDLCPU` and `kDLCUDA`.
pub(super) const CPU: i32 = 1;
pub(super) const CUDA: i32 = 2;

/// `DLDataType`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

impl DataType {
    pub(super) fn of<T: Element>() -> Self {
        macro_rules! is_among {
            ($($type:ty),*) => { [$(TypeId::of::<$type>()),*].contains(&TypeId::of::<T>()) };
        }
        // These are `kDLInt`, `kDLUInt`, `kDLBfloat` and `kDLFloat`.
        let code = match () {
            () if is_among!(i8, i16, i32, i64, isize) => 0,
            () if is_among!(u8, u16, u32, u64, usize) => 1,
            #[cfg(feature = "half")]
            () if is_among!(half::bf16) => 4,
            () => 2,
        };
        Self {
            code,
            bits: 8 * size_of::<T>() as u8,
            lanes: 1,
        }
    }
}

/// `DLTensor`.
#[repr(C)]
pub(super) struct Tensor {
    pub(super) data: *mut c_void,
    /// The device's type and its number.
    pub(super) device: [i32; 2],
    pub(super) ndim: i32,
    pub(super) dtype: DataType,
    pub(super) shape: *mut i64,
    /// In elements.
    pub(super) strides: *mut i64,
    pub(super) byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub(super) struct ManagedTensor {
    pub(super) version: [u32; 2],
    pub(super) manager_ctx: *mut c_void,
    pub(super) deleter: unsafe extern "C" fn(*mut Self),
    pub(super) flags: u64,
    pub(super) tensor: Tensor,
}
