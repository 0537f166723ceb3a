//! The public methods that take or return cudarc's types.

#![cfg_attr(docsrs, doc(cfg(feature = "cuda")))]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, LaunchArgs, PushKernelArg,
    SyncOnDrop,
};

use super::driver::{fault, permit};
use super::{Cuda, Stream};
use crate::device::tensor::Data;
use crate::device::{Device, DeviceTensor, Fence, Readback, Upload};
use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::tensor::Element;

/// # With the `cuda` feature
impl Device {
    /// Creates a device that computes on a framework's own stream, on that stream's GPU.
    ///
    /// cudarc's `per_thread_stream`, which candle uses, is a different stream on each thread.
    /// Fences for it are recorded on the legacy stream, which is ordered with all of them.
    ///
    /// # With tch
    ///
    /// tch's `from_blob` wraps device memory, but takes no deleter and no stream. So compute on
    /// torch's stream, which is the legacy default one unless you change it, and keep the batch
    /// until the step's last kernel has been launched. No view of `x` may outlive `batch`, and
    /// autograd keeps one until `backward`. To keep the values for longer, call `x.copy()`.
    ///
    /// This program was type-checked against tch 0.22, and has not run.
    ///
    /// ```no_run
    /// # mod tch {
    /// #     pub struct Tensor; pub enum Kind { Float } pub enum Device { Cuda(usize) }
    /// #     impl Tensor { pub unsafe fn from_blob(_: *const u8, _: &[i64], _: &[i64], _: Kind, _: Device) -> Self { Self } }
    /// # }
    /// # fn learn(_: &tch::Tensor) {}
    /// use feedrail::cudarc::driver::{CudaContext, DevicePtr};
    /// use feedrail::prelude::*;
    ///
    /// let stream = CudaContext::new(0)?.default_stream();
    /// let device = Device::from_stream(&stream)?;
    /// for batch in InMemory::new(vec![[0.5f32; 64]; 100]).shuffle().batches(20).to_device(&device) {
    ///     let batch = batch?;
    ///     // The stream now waits for the upload, and the memory will wait for the stream.
    ///     let (address, _) = batch.cuda(&stream)?.device_ptr(&stream);
    ///     let shape = Vec::from_iter(batch.shape().iter().map(|&len| len as i64));
    ///     // SAFETY: `batch` outlives `x`, and the graph that `learn` builds and frees.
    ///     let x = unsafe { tch::Tensor::from_blob(address as *const u8, &shape, &[], tch::Kind::Float, tch::Device::Cuda(0)) };
    ///     learn(&x);
    /// }
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn from_stream(stream: &Arc<CudaStream>) -> Result<Self> {
        let cuda = Some(Cuda::on(stream)?);
        Ok(Self { cuda })
    }

    /// The stream to compute on.
    ///
    /// # Errors
    ///
    /// If this is the host device.
    pub fn cuda_stream(&self) -> Result<&Arc<CudaStream>> {
        Ok(&self.gpu()?.handle)
    }

    /// Like [`DeviceTensor::readback`], for a slice that cudarc or a framework owns.
    ///
    /// The copy goes on the slice's own stream, and the result has one dimension.
    pub fn readback<T: Element>(&self, slice: &impl DevicePtr<T>) -> Result<Readback<T>> {
        let (cuda, handle) = (self.gpu()?, slice.stream());
        let _permit = permit(cuda.ordinal())?;
        let (address, _read) = slice.device_ptr(handle);
        // SAFETY: the slice has that length, and is freed after this copy, on the same stream.
        let copy = unsafe { cuda.download_from(&Stream::of(handle)?, address, &[slice.len()]) };
        copy.map(|(values, copied)| Readback::new(values, Some(copied)))
    }

    fn gpu(&self) -> Result<&Cuda> {
        self.cuda
            .as_ref()
            .ok_or_else(|| Error::config("the host device has no CUDA stream"))
    }
}

/// # With the `cuda` feature
impl Upload<'_> {
    /// The copy stream, for the kernels of [`map_on_device`](crate::Pipeline::map_on_device).
    ///
    /// ```no_run
    /// use feedrail::cudarc::driver::{CudaFunction, LaunchConfig, PushKernelArg};
    /// use feedrail::prelude::*;
    ///
    /// # fn run(device: Device, spectrum: CudaFunction, clips: InMemory<[f32; 400]>) {
    /// let train = clips.shuffle().batches(64).to_device(&device).map_on_device(move |clips, upload| {
    ///     let (stream, mut bins) = (upload.cuda_stream()?, upload.zeros::<f32>(&[clips.shape()[0], 201])?);
    ///     let config = LaunchConfig::for_num_elems(bins.len() as u32);
    ///     let (input, mut output) = (clips.cuda(&stream)?, bins.cuda_mut(&stream)?);
    ///     // SAFETY: the kernel takes these two pointers, and stays within them.
    ///     unsafe { stream.launch_builder(&spectrum).arg(&input).arg(&mut output).launch(config) }?;
    ///     feedrail::ok(bins)
    /// });
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If this is the host device.
    pub fn cuda_stream(&self) -> Result<Arc<CudaStream>> {
        let cuda = self.device().gpu()?;
        // SAFETY: the stream is of that context, and is never destroyed.
        Ok(unsafe { (cuda.handle.context()).wrap_borrowed_stream(cuda.gpu().copy.0) })
    }
}

/// # With the `cuda` feature
impl Fence {
    /// Records a fence after the work submitted to `stream` so far. It may be any stream.
    pub fn record(stream: &Arc<CudaStream>) -> Result<Self> {
        Ok(Self::at(Some(Stream::of(stream)?.record_event()?)))
    }

    /// Makes later work on `stream`, which may be any stream, wait for this fence. It returns at
    /// once.
    pub fn order(&self, stream: &Arc<CudaStream>) -> Result<()> {
        let stream = Stream::of(stream)?;
        self.events().try_for_each(|event| stream.wait(event))
    }
}

/// # With the `cuda` feature
impl<T: Element> DeviceTensor<T> {
    /// Lends the tensor to `stream`, for cudarc's copies and kernel launches.
    ///
    /// The stream waits for the values on the device, and the memory is not used
    /// again until the stream has caught up with the tensor's drop. Call this for
    /// each stream that reads the tensor.
    ///
    /// # Errors
    ///
    /// If the tensor is not on the stream's GPU. The same goes for `cuda_mut` and `into_cuda`.
    pub fn cuda<'a>(&'a self, stream: &'a Arc<CudaStream>) -> Result<CudaRef<'a, T>> {
        match &self.data {
            Data::Gpu(block) if block.gpu.context() == stream.context().cu_ctx() => {
                block.read_on(&Stream::of(stream)?)?;
                Ok(CudaRef {
                    address: block.address,
                    len: self.len(),
                    stream,
                    element: PhantomData,
                })
            }
            _ => Err(Error::config(format!(
                "the tensor is on {}, and not in the context of this stream on cuda:{}; send it there with `to_device` or `upload`",
                self.device,
                stream.context().ordinal()
            ))),
        }
    }

    /// Like [`cuda`](Self::cuda), but for writing. The stream also waits for earlier readers.
    pub fn cuda_mut<'a>(&'a mut self, stream: &'a Arc<CudaStream>) -> Result<CudaMut<'a, T>> {
        let CudaRef { address, len, .. } = self.cuda(stream)?;
        self.remembered = None;
        if let Data::Gpu(block) = &mut self.data {
            block.write_on(&Stream::of(stream)?)?;
        }
        Ok(CudaMut(CudaRef {
            address,
            len,
            stream,
            element: PhantomData,
        }))
    }

    /// Hands the memory over, without a copy, as a slice that `stream` owns and frees.
    ///
    /// candle takes it with `CudaStorage::wrap_cuda_slice`. On a GPU with no memory
    /// pools, cudarc synchronizes when it drops a slice.
    pub fn into_cuda(mut self, stream: &Arc<CudaStream>) -> Result<CudaSlice<T>> {
        let CudaRef { address, len, .. } = self.cuda_mut(stream)?.0;
        let context = stream.context();
        let _permit = permit(context.ordinal())?;
        // This also reports an error that cudarc has stored, which it would unwrap below.
        let bound = context.bind_to_thread();
        bound.map_err(|cause| fault(context.ordinal(), "cannot hand a tensor over", cause.0))?;
        // SAFETY: the block holds `len` values and is disowned below. It came from the
        // allocator that cudarc frees with, and the stream is ordered after all its uses.
        let slice = catch_panic(|| Ok(unsafe { stream.upgrade_device_ptr(address, len) }));
        let mut slice = slice.map_err(|panic| panic.with_kind(ErrorKind::Device))?;
        if let Data::Gpu(block) = self.data {
            block.disown();
        }
        // This records cudarc's own write event, which cudarc makes other streams wait for.
        drop(slice.device_ptr_mut(stream));
        Ok(slice)
    }
}

/// A tensor on loan to one stream. See [`DeviceTensor::cuda`].
///
/// Pass a reference to it to cudarc's copies or to a launch's `arg`, on that stream only.
pub struct CudaRef<'a, T> {
    address: CUdeviceptr,
    len: usize,
    stream: &'a Arc<CudaStream>,
    element: PhantomData<&'a [T]>,
}

/// A tensor on loan to one stream, to write. See [`DeviceTensor::cuda_mut`].
///
/// Pass a mutable reference to it to cudarc's copies or to a launch's `arg`, on that stream only.
#[derive(Debug)]
pub struct CudaMut<'a, T>(CudaRef<'a, T>);

impl<T> DeviceSlice<T> for CudaRef<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.stream
    }
}

impl<T> DevicePtr<T> for CudaRef<'_, T> {
    /// # Panics
    ///
    /// If `stream` is not the one that the tensor was lent to, as nothing would order its work.
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        assert!(
            *stream == **self.stream,
            "the tensor was lent to another stream"
        );
        (self.address, SyncOnDrop::Record(None))
    }
}

impl<T> DeviceSlice<T> for CudaMut<'_, T> {
    fn len(&self) -> usize {
        self.0.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.0.stream
    }
}

impl<T> DevicePtrMut<T> for CudaMut<'_, T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}

// SAFETY: a kernel's pointer argument is the address, which outlives the launch's arguments.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b CudaRef<'_, T>> for LaunchArgs<'a> {
    fn arg(&mut self, tensor: &'b CudaRef<'_, T>) -> &mut Self {
        self.arg(&tensor.address)
    }
}

// SAFETY: as above.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b mut CudaMut<'_, T>> for LaunchArgs<'a> {
    fn arg(&mut self, tensor: &'b mut CudaMut<'_, T>) -> &mut Self {
        self.arg(&tensor.0.address)
    }
}

impl<T> fmt::Debug for CudaRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} values at {:#x}", self.len, self.address)
    }
}
