#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

use std::any::{Any, type_name};

use candle_core::{Device, Tensor, WithDType};
use feedrail::half::{bf16, f16};
use feedrail::{DeviceTensor, Element, Error, ErrorKind, Framework, Result};

/// The [`Framework`] that turns each tensor of a batch into a candle tensor on one device.
///
/// | Type | In candle |
/// |---|---|
/// | `u8`, `u32`, `i16`, `i32`, `i64`, `f16`, `bf16`, `f32`, `f64` | the same |
/// | `u16` | `u32` |
/// | `i8`, `isize` | `i64` |
/// | `u64`, `usize` | `i64`, and a larger value is an error |
///
/// Types are changed where the tensor is. A GPU cannot report a value that does not fit, so there a
/// tensor of the last row is an error.
///
/// So `u16` tokens are uploaded as two bytes each, and samples for a GPU should be `u32` or `i64`
/// rather than `u64` or `usize`. candle cannot index with `i16` or `i32`.
///
/// - On CUDA, candle takes the device memory over, with no copy and no wait. Without `to_device`,
///   the upload starts only when the batch is delivered.
/// - On the CPU, the pipeline builds each tensor in a `Vec` and not in its pool. candle keeps that
///   `Vec`, so nothing is copied.
/// - On Metal, candle uploads that `Vec`.
#[derive(Clone, Debug)]
pub struct Candle {
    candle: Device,
    feedrail: feedrail::Device,
}

impl Candle {
    /// Makes tensors on `device`.
    ///
    /// # Errors
    ///
    /// If that is a CUDA device, and this package's `cuda` feature is off.
    pub fn new(device: &Device) -> Result<Self> {
        let feedrail = match device {
            #[cfg(feature = "cuda")]
            Device::Cuda(gpu) => feedrail::Device::from_stream(&gpu.cuda_stream())?,
            #[cfg(not(feature = "cuda"))]
            Device::Cuda(_) => {
                let message = "a CUDA device needs the `cuda` feature of feedrail-candle";
                return Err(Error::new(ErrorKind::Config, message));
            }
            Device::Cpu | Device::Metal(_) => feedrail::Device::host(),
        };
        let candle = device.clone();
        Ok(Self { candle, feedrail })
    }

    /// The same device as feedrail knows it, for `to_device` and `DeviceSink`. It computes on
    /// candle's stream. For Metal it is the host.
    pub fn device(&self) -> &feedrail::Device {
        &self.feedrail
    }

    /// Gives candle the tensor's memory.
    fn take<T: Native>(&self, tensor: DeviceTensor<T>) -> Result<Tensor> {
        let shape = tensor.shape().to_vec();
        #[cfg(feature = "cuda")]
        if let Device::Cuda(gpu) = &self.candle {
            use candle_core::op::BackpropOp;
            use candle_core::{CudaStorage, Storage};

            let tensor = match tensor.device().is_host() {
                true => self.feedrail.upload(tensor)?,
                false => tensor,
            };
            let slice = tensor.into_cuda(&gpu.cuda_stream())?;
            let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(slice, gpu.clone()));
            return Ok(Tensor::from_storage(
                storage,
                shape,
                BackpropOp::none(),
                false,
            ));
        }
        Tensor::from_vec(tensor.into_host()?.into_vec(), shape, &self.candle)
            .map_err(|cause| Error::new(ErrorKind::Device, cause))
    }

    /// Converts a type that candle lacks.
    fn widen<T: Element, Wide>(&self, tensor: DeviceTensor<T>) -> Result<Tensor>
    where
        Wide: Native + TryFrom<T>,
    {
        if !tensor.device().is_host() {
            return self.take(tensor.cast::<Wide>()?);
        }
        let (values, name, wide) = (tensor.host()?, type_name::<T>(), type_name::<Wide>());
        let mut widened = Vec::with_capacity(values.len());
        for &value in values.iter() {
            widened.push(Wide::try_from(value).map_err(|_| {
                let message = format!(
                    "candle has no {name}, and the value {value:?} does not fit {wide}; convert the samples, or leave this field out"
                );
                Error::new(ErrorKind::BadBatch, message)
            })?);
        }
        let widened = feedrail::Tensor::from_vec(widened, values.shape())?;
        self.take(feedrail::Device::host().upload(widened)?)
    }
}

impl Framework for Candle {
    type Tensor<T: Element> = Tensor;

    fn import<T: Element>(&self, tensor: DeviceTensor<T>) -> Result<Tensor> {
        let slot: &mut dyn Any = &mut Some(tensor);
        macro_rules! convert {
            ($method:ident $(::<$wide:ty>)?: $type:ty) => {
                if let Some(tensor) = slot.downcast_mut().and_then(Option::<DeviceTensor<$type>>::take) {
                    return self.$method::<$type $(, $wide)?>(tensor);
                }
            };
        }
        convert!(take: u8);
        convert!(take: u32);
        convert!(take: i16);
        convert!(take: i32);
        convert!(take: i64);
        convert!(take: f16);
        convert!(take: bf16);
        convert!(take: f32);
        convert!(take: f64);
        convert!(widen::<u32>: u16);
        // candle has `i16` too, but cannot index with it, or cast it on a GPU.
        convert!(widen::<i64>: i8);
        convert!(widen::<i64>: isize);
        convert!(widen::<i64>: u64);
        convert!(widen::<i64>: usize);
        let message = format!("candle has no {}", type_name::<T>());
        Err(Error::new(ErrorKind::Config, message))
    }

    fn keeps_vectors(&self) -> bool {
        self.feedrail.is_host()
    }
}

#[cfg(feature = "cuda")]
use candle_core::cuda::CudaDType as OnGpu;
#[cfg(not(feature = "cuda"))]
use std::marker::Sized as OnGpu;

/// An element that both libraries have.
trait Native: Element + WithDType + OnGpu {}

impl<T: Element + WithDType + OnGpu> Native for T {}
