//! Moving a batch of any type to a device, whole or in part.

use std::ops::Range;
use std::sync::Weak;

use super::columns::{Visit, not_a_table};
use super::cuda::Backlog;
use super::launcher::Launcher;
use super::tensor::{Data, not_on_host};
use super::{Device, DeviceTensor};
use crate::error::{Error, ErrorKind, Result};
use crate::tensor::{Buffers, Element, Shape, Tensor, select_rows};

/// A batch that can be sent to a [`Device`].
///
/// | Batch | On a device |
/// |---|---|
/// | a [`Tensor`] or a [`DeviceTensor`] | a `DeviceTensor` |
/// | a [`Jagged`](crate::Jagged) | the same, of `DeviceTensor`s |
/// | a `Vec`, such as of names | a `Vec`, still on the host |
/// | a tuple | a tuple |
///
/// The batch of a [`sample!`](crate::sample) has this already. For another struct, transfer each
/// field:
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::{Result, Upload};
///
/// struct Examples<T> { pixels: T, weights: T }
///
/// impl Transfer for Examples<Tensor<f32>> {
///     type OnDevice = Examples<DeviceTensor<f32>>;
///
///     fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
///         Ok(Examples { pixels: self.pixels.transfer(to)?, weights: self.weights.transfer(to)? })
///     }
/// }
///
/// let batch = Examples { pixels: vec![0.5; 4].into(), weights: vec![1.0; 4].into() };
/// let halves = feedrail::scatter(batch, &[Device::host(), Device::host()])?;
/// assert_eq!(halves[1].pixels.shape(), [2]);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a batch that can be sent to a device",
    label = "needs `Transfer`",
    note = "put `batch(n).collate()` before `to_device`",
    note = "for a struct of your own, define the sample inside `feedrail::sample! {{ ... }}`, or implement `Transfer`"
)]
pub trait Transfer {
    /// The batch, or some of its rows, on a device.
    type OnDevice;

    /// Starts the copy. It is called once for each device, and leaves the values as they are.
    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice>;
}

/// A batch's way to a device: where a [`Transfer`] goes, and which rows go there.
#[derive(Debug)]
pub struct Upload<'a> {
    pub(super) device: &'a Device,
    pin: bool,
    /// In a scatter, the index of this part and the number of parts.
    pub(super) part: Option<(usize, usize)>,
    /// In a scatter, the whole batch's number of rows. The first field sets it, and the others must
    /// agree.
    pub(super) rows: Option<usize>,
    /// How many bytes of tensors have been transferred so far.
    pub(super) bytes: usize,
    pub(super) backlog: Weak<Backlog>,
    /// The pipeline's pool, for what kernels make on the host.
    pub(super) buffers: Option<&'a Buffers>,
    /// What becomes of each tensor of a resident data set, in place of an upload.
    visit: Option<Visit<'a>>,
}

impl<'a> Upload<'a> {
    pub(super) fn new(device: &'a Device, pin: bool) -> Self {
        Self {
            device,
            pin,
            part: None,
            rows: None,
            bytes: 0,
            backlog: Weak::new(),
            buffers: None,
            visit: None,
        }
    }

    /// The device that the batch goes to.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// Like [`Device::zeros`], but on the copy stream, and within the stage's bounds on memory. It
    /// is for the results of [`map_on_device`](crate::Pipeline::map_on_device).
    pub fn zeros<T: Element>(&self, shape: &[usize]) -> Result<DeviceTensor<T>> {
        self.launcher().zeros(shape)
    }

    pub(crate) fn launcher(&self) -> Launcher<'a> {
        Launcher::on_copy_stream(self.device, &self.backlog, self.buffers)
    }

    /// Transfers `batch`, with `visit` in place of each upload.
    pub(super) fn visit<B: Transfer>(
        &self,
        batch: &mut B,
        visit: Visit<'_>,
    ) -> Result<B::OnDevice> {
        let mut visiting = Upload {
            backlog: self.backlog.clone(),
            buffers: self.buffers,
            visit: Some(visit),
            ..Upload::new(self.device, self.pin)
        };
        batch.transfer(&mut visiting)
    }

    /// The rows to send of a field that has `rows`, or `None` for the whole field.
    pub(crate) fn share_of(&mut self, rows: Option<usize>) -> Result<Option<Range<usize>>> {
        if self.visit.is_some() {
            return Err(not_a_table());
        }
        let Some((part, parts)) = self.part else {
            return Ok(None);
        };
        let refusal = |cause: String| Error::new(ErrorKind::BadBatch, cause);
        let rows = rows.ok_or_else(|| refusal("cannot scatter a tensor with no rows".into()))?;
        let known = *self.rows.get_or_insert(rows);
        if known != rows {
            return Err(refusal(format!(
                "cannot scatter a batch with {known} rows in one field and {rows} in another"
            )));
        }
        let start = |part: usize| part * (rows / parts) + part.min(rows % parts);
        Ok(Some(start(part)..start(part + 1)))
    }

    /// Sends all of `part`.
    pub(crate) fn send<T: Element>(&mut self, part: Tensor<T>) -> Result<DeviceTensor<T>> {
        self.bytes += size_of_val(&*part);
        let Some(cuda) = &self.device.cuda else {
            return Ok(DeviceTensor::on_host(part));
        };
        let shape = Shape::from_slice(part.shape());
        let remembered = DeviceTensor::<T>::is_worth_remembering(&shape).then(|| part.to_vec());
        let block = cuda.upload(part, self.pin)?.counted_in(&self.backlog);
        Ok(DeviceTensor {
            remembered,
            ..DeviceTensor::on_gpu(self.device, block, &shape)
        })
    }
}

impl Device {
    /// Starts copying one batch to this device. To copy every batch of a pipeline, use
    /// [`to_device`](crate::Pipeline::to_device).
    pub fn upload<B: Transfer>(&self, mut batch: B) -> Result<B::OnDevice> {
        batch.transfer(&mut Upload::new(self, true))
    }
}

impl<T: Element> Transfer for Tensor<T> {
    type OnDevice = DeviceTensor<T>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<DeviceTensor<T>> {
        if let Some(visit) = &mut to.visit {
            let launcher = Launcher::on_copy_stream(to.device, &to.backlog, to.buffers);
            return visit.visit(self, &launcher);
        }
        let part = self.share(to.share_of(self.shape().first().copied())?);
        to.send(part)
    }
}

impl<T: Element> Transfer for DeviceTensor<T> {
    type OnDevice = Self;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self> {
        let (block, cuda) = match (&mut self.data, &to.device.cuda) {
            (Data::Host(tensor), _) => return tensor.transfer(to),
            (Data::Gpu(_), None) => return Err(not_on_host(&self.device)),
            (Data::Gpu(block), Some(cuda)) => (&*block, cuda),
        };
        let (shape, values) = select_rows(&self.shape, to.share_of(self.shape.first().copied())?);
        let bytes = values.start * size_of::<T>()..values.end * size_of::<T>();
        to.bytes += bytes.len();
        Ok(Self::on_gpu(
            to.device,
            cuda.assemble(&[(block, bytes)])?.counted_in(&to.backlog),
            &shape,
        ))
    }
}

impl<T: Clone> Transfer for Vec<T> {
    type OnDevice = Self;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self> {
        let rows = to.share_of(Some(self.len()))?;
        Ok(self[rows.unwrap_or(0..self.len())].to_vec())
    }
}

/// Sends a copy, and keeps the original.
impl<B: Transfer> Transfer for &mut B {
    type OnDevice = B::OnDevice;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<B::OnDevice> {
        B::transfer(self, to)
    }
}

macro_rules! tuples {
    ($(($($field:tt $type:ident),*))*) => {$(
        impl<$($type: Transfer),*> Transfer for ($($type,)*) {
            type OnDevice = ($($type::OnDevice,)*);

            fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
                Ok(($(self.$field.transfer(to)?,)*))
            }
        }
    )*};
}

crate::tensor::for_each_tuple!(tuples);
