//! feedrail's tensors as burn's.

use burn::tensor::{AllocationProperty, Bytes, DType, Device, Int, Tensor, TensorData};
use feedrail::{DeviceTensor, Element, Error, ErrorKind, Framework, Result};

use crate::number::{dtype_of, first_misfit};

/// The [`Framework`] that turns each tensor of a batch into an [`AnyTensor`] for one device.
///
/// burn gets the batch's own memory, which goes back to the pipeline when burn drops it. If that
/// memory is [pinned](feedrail::Pipeline::pinned), burn is told so, and does not stage it again.
///
/// burn takes no device memory, so batches stay on the host. Its GPU backends copy a buffer of
/// under 100 MiB into pinned memory before they upload it, unless it is pinned already. That was
/// read in the source of cubecl 0.11, and has not run on a GPU.
#[derive(Clone, Debug)]
pub struct Burn {
    device: Device,
}

impl Burn {
    /// Makes tensors on `device`.
    pub fn new(device: &Device) -> Self {
        let device = device.clone();
        Self { device }
    }
}

impl Framework for Burn {
    type Tensor<T: Element> = AnyTensor;

    fn import<T: Element>(&self, tensor: DeviceTensor<T>) -> Result<AnyTensor> {
        if !tensor.device().is_host() {
            let message = format!(
                "burn takes no device memory, and the batch is on {}; write `pinned` in place of `to_device`",
                tensor.device()
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        let tensor = tensor.into_host()?;
        let shape = match tensor.shape() {
            // Each of burn's tensors has a dimension.
            [] => vec![1],
            shape => shape.to_vec(),
        };
        let property = match tensor.is_pinned() {
            true => AllocationProperty::Pinned,
            false => AllocationProperty::Other,
        };
        let bytes = Bytes::from_shared(feedrail::Bytes::from_owner(AsBytes(tensor)), property);
        Ok(AnyTensor {
            data: TensorData::from_bytes(bytes, shape, dtype_of::<T>()?),
            device: self.device.clone(),
        })
    }
}

struct AsBytes<T>(feedrail::Tensor<T>);

impl<T: Element> AsRef<[u8]> for AsBytes<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// A tensor whose rank and kind are still to be named, as burn has both in its types.
///
/// [`float`](Self::float) and [`int`](Self::int) name them, and start the upload on the calling
/// thread's stream. So a field that the step does not use is never uploaded. The values travel in
/// their own type if the device has it, and are cast there. Clones share the memory.
///
/// A device's default float type is `f32`. Its default integer type is `i32` on `flex` and the
/// cubecl backends, and `i64` on `ndarray` and `tch`. A value that the cast would change is an
/// error that names it: an `i64` above 2³¹ − 1, say, or an `f64` that `f32` would round. burn's
/// `Device::configure` sets wider defaults.
#[derive(Clone, Debug)]
pub struct AnyTensor {
    data: TensorData,
    device: Device,
}

impl AnyTensor {
    /// The length of each dimension.
    pub fn shape(&self) -> &[usize] {
        self.data.shape().as_slice()
    }

    /// The values, as a tensor of the device's default float type. They may be integers, such as
    /// `u8` pixels.
    ///
    /// # Errors
    ///
    /// If the tensor does not have `D` dimensions, or a value would be rounded.
    pub fn float<const D: usize>(self) -> Result<Tensor<D>> {
        let wanted = self.device.settings().float_dtype;
        let sent = self.type_to_send(D, wanted.into())?;
        let options = (&self.device, sent);
        Ok(match sent.is_float() {
            true => Tensor::<D>::from_data(self.data, options).cast(wanted),
            false => Tensor::<D, Int>::from_data(self.data, options).float(),
        })
    }

    /// The values, as a tensor of the device's default integer type.
    ///
    /// # Errors
    ///
    /// If the tensor does not have `D` dimensions, or holds floats, or a value is out of range.
    pub fn int<const D: usize>(self) -> Result<Tensor<D, Int>> {
        let (own, wanted) = (self.data.dtype(), self.device.settings().int_dtype);
        if own.is_float() {
            let message = format!("the tensor holds {}, so call `float`", own.name());
            return Err(Error::new(ErrorKind::Config, message));
        }
        let sent = self.type_to_send(D, wanted.into())?;
        Ok(Tensor::<D, Int>::from_data(self.data, (&self.device, sent)).cast(wanted))
    }

    /// The values in their own type, for `Tensor::from_data` with options of your own. That call
    /// casts them with no check.
    pub fn into_data(self) -> TensorData {
        self.data
    }

    /// Checks that the tensor can become one of this rank and type, with every value unchanged.
    fn type_to_send(&self, rank: usize, wanted: DType) -> Result<DType> {
        let (shape, own) = (self.shape(), self.data.dtype());
        if shape.len() != rank {
            let message = format!("a tensor of shape {shape:?} does not have {rank} dimensions");
            return Err(Error::new(ErrorKind::Config, message));
        }
        if let Some(value) = first_misfit(self.data.as_bytes(), own, wanted) {
            let (own, wanted) = (own.name(), wanted.name());
            let message = format!(
                "the {own} value {value} does not fit {wanted}, the default type of burn's device; \
                 convert the samples, or choose a wider type with `Device::configure`, or cast \
                 `into_data()` yourself"
            );
            return Err(Error::new(ErrorKind::BadBatch, message));
        }
        Ok(match self.device.supports_dtype(own) {
            true => own,
            false => wanted,
        })
    }
}
