//! The C structs of DLPack 1, as `dlpack.h` lays them out.

use std::ffi::c_void;

use crate::kernels::number::Kind;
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
        // These are `kDLInt`, `kDLUInt`, `kDLFloat` and `kDLBfloat`.
        let code = match T::KIND {
            Kind::I8 | Kind::I16 | Kind::I32 | Kind::I64 => 0,
            Kind::U8 | Kind::U16 | Kind::U32 | Kind::U64 => 1,
            Kind::F16 | Kind::F32 | Kind::F64 => 2,
            Kind::Bf16 => 4,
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
