//! Turns feedrail's tensors into candle's. This is the part to copy into a trainer of your own.

use candle_core::{Tensor, WithDType};
use feedrail::{DeviceTensor, Element};

use crate::Result;

/// One device, as each library knows it.
pub struct Handover {
    pub candle: candle_core::Device,
    pub feedrail: feedrail::Device,
}

#[cfg(not(feature = "cuda"))]
impl Handover {
    pub fn new() -> Result<Self> {
        Ok(Self {
            candle: candle_core::Device::Cpu,
            feedrail: feedrail::Device::host(),
        })
    }

    /// Copies the values, so that the batch's memory goes back to the pipeline's pool.
    pub fn tensor<T: Element + WithDType>(&self, batch: DeviceTensor<T>) -> Result<Tensor> {
        Ok(Tensor::from_slice(
            batch.host()?,
            batch.shape(),
            &self.candle,
        )?)
    }
}

#[cfg(feature = "cuda")]
impl Handover {
    /// With candle's stream, feedrail's fences order its copies against candle's kernels.
    pub fn new() -> Result<Self> {
        let candle = candle_core::Device::new_cuda_with_stream(0)?;
        let feedrail = feedrail::Device::from_stream(&candle.as_cuda_device()?.cuda_stream())?;
        Ok(Self { candle, feedrail })
    }

    /// Copies nothing, and does not wait: candle takes the memory over, and frees it.
    pub fn tensor<T>(&self, batch: DeviceTensor<T>) -> Result<Tensor>
    where
        T: Element + WithDType + candle_core::cuda::CudaDType,
    {
        use candle_core::op::BackpropOp;
        use candle_core::{CudaStorage, Storage};

        let (device, shape) = (self.candle.as_cuda_device()?, batch.shape().to_vec());
        let slice = batch.into_cuda(&device.cuda_stream())?;
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(slice, device.clone()));
        Ok(Tensor::from_storage(
            storage,
            shape,
            BackpropOp::none(),
            false,
        ))
    }
}
