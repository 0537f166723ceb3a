//! `DeviceTensor`, an array whose values are on the host or on a GPU.

use std::fmt;

use super::cuda::Block;
use super::failure::failure;
use super::{Device, Fence, Readback};
use crate::error::{Error, Result};
use crate::tensor::{Element, Shape, Tensor, volume};

/// A contiguous, row-major array on a [`Device`].
///
/// Its copy to the device may still be under way, but whatever reads it is ordered after that copy.
/// It can be dropped at any time, and its memory is used again only when every stream that was
/// given it has caught up. Its shape and length are kept on the host.
///
/// On a GPU, `cuda`, `cuda_mut` and `into_cuda` give it to kernels and frameworks.
///
/// It is the host that sees a stream catch up, and only then frees the memory. If the device did
/// that waiting, later uploads would stall behind compute.
///
/// To copy it to another GPU, use [`Device::upload`] or [`Device::gather`], because cudarc's own
/// peer copy does not keep its source alive. feedrail does not enable peer access, so the driver
/// may route the copy through the host.
///
/// To capture a graph, use a [`GraphStep`](crate::GraphStep). In a capture of your own, do not use
/// or drop a tensor on the capturing stream.
///
/// ```
/// use feedrail::prelude::*;
///
/// let ones = Device::auto()?.upload(Tensor::from(vec![1.0f32; 3]))?;
/// assert_eq!(*ones.readback()?.blocking_wait()?, [1.0; 3]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
pub struct DeviceTensor<T> {
    pub(super) device: Device,
    pub(super) shape: Shape,
    pub(super) data: Data<T>,
    /// The host's copy of a short list on a GPU, until something may have written to it.
    pub(super) remembered: Option<Vec<T>>,
}

pub(super) enum Data<T> {
    Host(Tensor<T>),
    Gpu(Block),
}

impl<T: Element> DeviceTensor<T> {
    pub(super) fn on_host(tensor: Tensor<T>) -> Self {
        Self {
            device: Device::host(),
            shape: tensor.shape().into(),
            data: Data::Host(tensor),
            remembered: None,
        }
    }

    pub(super) fn on_gpu(device: &Device, block: Block, shape: &[usize]) -> Self {
        Self {
            device: device.clone(),
            shape: shape.into(),
            data: Data::Gpu(block),
            remembered: None,
        }
    }

    /// Whether a tensor of this shape may be a batch's labels, and is cheap to remember.
    pub(super) fn is_worth_remembering(shape: &[usize]) -> bool {
        matches!(shape, [..=16_384])
    }

    /// The values, for a check that no kernel can report. Labels that were uploaded are known. For
    /// any others, this waits for the stream that wrote them.
    #[cfg(feature = "vision")]
    pub(crate) fn values_on_host(&self) -> Result<Vec<T>> {
        match (&self.remembered, &self.data, &self.device.cuda) {
            (Some(values), ..) => Ok(values.clone()),
            (_, Data::Gpu(block), Some(cuda)) => {
                let (values, copied) = cuda.download_behind_writer(block, &self.shape)?;
                Ok(Readback::new(values, Some(copied))
                    .blocking_wait()?
                    .into_vec())
            }
            _ => Ok(self.host()?.to_vec()),
        }
    }

    /// Where the values are.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The length of each dimension. In a batch, the first counts the samples.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values of a tensor on the host device.
    ///
    /// # Errors
    ///
    /// If it is on a GPU. The same goes for `host_mut` and `into_host`.
    pub fn host(&self) -> Result<&Tensor<T>> {
        match &self.data {
            Data::Host(tensor) => Ok(tensor),
            Data::Gpu(_) => Err(not_on_host(&self.device)),
        }
    }

    /// Like [`host`](Self::host), but for writing. Memory that is shared with other parts of a
    /// [`scatter`](crate::scatter) is copied first.
    pub fn host_mut(&mut self) -> Result<&mut [T]> {
        match &mut self.data {
            Data::Host(tensor) => Ok(tensor),
            Data::Gpu(_) => Err(not_on_host(&self.device)),
        }
    }

    /// Like [`host`](Self::host), but returns the tensor by value.
    pub fn into_host(self) -> Result<Tensor<T>> {
        match self.data {
            Data::Host(tensor) => Ok(tensor),
            Data::Gpu(_) => Err(not_on_host(&self.device)),
        }
    }

    /// Returns a fence that is passed once the copy, and all writes submitted so far, have ended.
    pub fn fence(&self) -> Result<Fence> {
        Ok(Fence::at(self.block().map(Block::written).transpose()?))
    }

    /// Starts copying the values to the host, after the work submitted to the device so far.
    ///
    /// It returns at once, unless the values do not fit in what is left of the pinned pool.
    pub fn readback(&self) -> Result<Readback<T>> {
        match (&self.data, &self.device.cuda) {
            (Data::Gpu(block), Some(cuda)) => {
                let (values, copied) = cuda.download(block, &self.shape)?;
                Ok(Readback::new(values, Some(copied)))
            }
            _ => Ok(Readback::new(self.host()?.clone(), None)),
        }
    }
}

impl<T> DeviceTensor<T> {
    /// Its memory, if that is on a GPU.
    pub(super) fn block(&self) -> Option<&Block> {
        match &self.data {
            Data::Gpu(block) => Some(block),
            Data::Host(_) => None,
        }
    }
}

impl Device {
    /// A tensor of zeros, for a step's results.
    pub fn zeros<T: Element>(&self, shape: &[usize]) -> Result<DeviceTensor<T>> {
        let bytes = self.bytes_of::<T>(shape)?;
        Ok(match &self.cuda {
            Some(cuda) => DeviceTensor::on_gpu(self, cuda.zeros(bytes)?, shape),
            None => {
                let zeros = bytemuck::allocation::try_zeroed_vec(bytes / size_of::<T>());
                let zeros = zeros.map_err(|()| self.too_large(shape))?;
                DeviceTensor::on_host(Tensor::from_vec(zeros, shape)?)
            }
        })
    }

    pub(super) fn bytes_of<T>(&self, shape: &[usize]) -> Result<usize> {
        let bytes = volume(shape).and_then(|len| len.checked_mul(size_of::<T>()));
        bytes.ok_or_else(|| self.too_large(shape))
    }

    fn too_large(&self, shape: &[usize]) -> Error {
        failure(format!("{self}: out of memory for the shape {shape:?}"))
    }
}

pub(super) fn not_on_host(device: &Device) -> Error {
    Error::config(format!(
        "the tensor is on {device}; `readback` copies it to the host"
    ))
}

impl<T> fmt::Debug for DeviceTensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceTensor{:?} on {}", self.shape, self.device)
    }
}
