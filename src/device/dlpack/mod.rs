//! Exporting tensors through DLPack.

#![allow(unsafe_code, reason = "DLPack is a C interface")]

mod abi;

use std::ffi::c_void;
use std::fmt;
use std::ptr::{NonNull, null_mut};

use super::tensor::Data;
use super::{DeviceTensor, Fence, Framework};
use crate::error::{Error, Result};
use crate::tensor::Element;

/// The [`Framework`] that turns each tensor into a [`DlpackTensor`].
///
/// ```
/// use feedrail::Dlpack;
/// use feedrail::prelude::*;
///
/// let mut batches = (0..4u8).pipeline().batch(4).collate().map_tensors(Dlpack);
/// assert_eq!(batches.blocking_next().unwrap()?.device(), (1, 0));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Dlpack;

impl Framework for Dlpack {
    type Tensor<T: Element> = DlpackTensor;

    fn import<T: Element>(&self, tensor: DeviceTensor<T>) -> Result<DlpackTensor> {
        let too_large = || Error::config(format!("DLPack cannot describe a {tensor:?}"));
        let shape = tensor.shape.iter().map(|&len| i64::try_from(len).ok());
        let shape: Vec<i64> = shape.collect::<Option<_>>().ok_or_else(too_large)?;
        let cuda = tensor.device.cuda.as_ref();
        Ok(DlpackTensor {
            device: cuda.map_or([abi::CPU, 0], |cuda| [abi::CUDA, cuda.ordinal() as i32]),
            dtype: abi::DataType::of::<T>(),
            strides: row_major(&shape),
            shape,
            values: Box::new(tensor),
        })
    }
}

fn row_major(shape: &[i64]) -> Vec<i64> {
    let mut strides = vec![1i64; shape.len()];
    for axis in (1..shape.len()).rev() {
        // Only an empty tensor can saturate, and its strides are never used.
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis]);
    }
    strides
}

/// A tensor of any type that waits for its consumer. `device` and `export` answer Python's
/// `__dlpack_device__` and `__dlpack__`.
pub struct DlpackTensor {
    device: [i32; 2],
    dtype: abi::DataType,
    shape: Vec<i64>,
    strides: Vec<i64>,
    values: Box<dyn Values>,
}

impl DlpackTensor {
    /// The device's type and number: `(1, 0)` on the host, pinned or not, and `(2, ordinal)` on a
    /// GPU.
    pub fn device(&self) -> (i32, i32) {
        self.device.into()
    }

    /// The fence that a consumer with no stream must wait for. See [`DeviceTensor::fence`].
    pub fn fence(&self) -> Result<Fence> {
        self.values.fence()
    }

    /// Gives the memory to a consumer, as a pointer to a `DLManagedTensorVersioned`.
    ///
    /// For Python, put it in a capsule called `dltensor_versioned`. The struct from before DLPack
    /// 1.0 is not offered.
    ///
    /// The consumer may read and write the values, and must call the struct's deleter once, on any
    /// thread. Nothing is copied, unless host memory is shared with other parts of a
    /// [`scatter`](crate::scatter).
    ///
    /// `stream` is the one that the consumer will use, numbered as in the Python array API. It waits
    /// for the values on the device. After the deleter's call, the memory is kept until that stream
    /// has caught up. The host waits for neither.
    ///
    /// | `stream` | Means |
    /// |---|---|
    /// | `None`, or 1 | the legacy default stream. On the host, only `None` is allowed |
    /// | 2 | the per-thread default stream, of any thread |
    /// | above 2 | a `CUstream` |
    /// | -1 | no ordering. The consumer waits for the tensor's [fence](Self::fence) itself, and ends its work before it calls the deleter |
    ///
    /// For -1, take the fence before this call. feedrail knows only the one stream, so a consumer
    /// that uses the tensor on another must order the two before it lets the tensor go.
    ///
    /// # Errors
    ///
    /// If `stream` is anything else, such as 0, which is ambiguous, or if the device has failed.
    ///
    /// # Safety
    ///
    /// A `stream` above 2 must be a stream of the tensor's CUDA context, which lives until the deleter
    /// has returned.
    pub unsafe fn export(mut self, stream: Option<isize>) -> Result<NonNull<c_void>> {
        // SAFETY: the caller's promise.
        let data = unsafe { self.values.lend(stream) }?;
        let owner = Box::leak(Box::new(self));
        let tensor = abi::Tensor {
            data: if owner.shape.contains(&0) {
                null_mut()
            } else {
                data
            },
            device: owner.device,
            ndim: owner.shape.len() as i32,
            dtype: owner.dtype,
            shape: owner.shape.as_mut_ptr(),
            strides: owner.strides.as_mut_ptr(),
            byte_offset: 0,
        };
        let managed = Box::leak(Box::new(abi::ManagedTensor {
            version: abi::VERSION,
            manager_ctx: std::ptr::from_mut(owner).cast(),
            deleter: delete,
            flags: 0,
            tensor,
        }));
        Ok(NonNull::from(managed).cast())
    }
}

/// # Safety
///
/// `managed` must come from `export`, and is not used again.
unsafe extern "C" fn delete(managed: *mut abi::ManagedTensor) {
    // SAFETY: `export` leaked both boxes.
    unsafe {
        let managed = Box::from_raw(managed);
        drop(Box::from_raw(managed.manager_ctx.cast::<DlpackTensor>()));
    }
}

impl fmt::Debug for DlpackTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DlpackTensor").field(&self.values).finish()
    }
}

/// A `DeviceTensor` of any element.
trait Values: fmt::Debug + Send + Sync {
    fn fence(&self) -> Result<Fence>;

    /// Returns the address of the values, which `stream` may then read and write until they are
    /// dropped.
    ///
    /// # Safety
    ///
    /// As for [`DlpackTensor::export`].
    unsafe fn lend(&mut self, stream: Option<isize>) -> Result<*mut c_void>;
}

impl<T: Element> Values for DeviceTensor<T> {
    fn fence(&self) -> Result<Fence> {
        DeviceTensor::fence(self)
    }

    unsafe fn lend(&mut self, stream: Option<isize>) -> Result<*mut c_void> {
        let refusal = |stream: isize, allowed: &str| {
            let device = &self.device;
            Error::config(format!(
                "a tensor on {device} cannot be exported to the stream {stream}; give {allowed}"
            ))
        };
        let (block, handle) = match (&mut self.data, stream) {
            (Data::Host(tensor), None) => return Ok(tensor.as_mut_ptr().cast()),
            (Data::Host(_), Some(stream)) => return Err(refusal(stream, "none")),
            (Data::Gpu(block), Some(-1)) => (block, None),
            (Data::Gpu(block), None) => (block, Some(1)),
            (Data::Gpu(block), Some(handle @ 1..)) => (block, Some(handle.unsigned_abs())),
            (Data::Gpu(_), Some(stream)) => {
                return Err(refusal(
                    stream,
                    "1 for the legacy default stream, or 2 for the per-thread one",
                ));
            }
        };
        // SAFETY: the caller's promise.
        let address = unsafe { block.export(handle) }?;
        Ok(address as *mut c_void)
    }
}
