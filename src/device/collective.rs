//! Spreads one batch over several devices, and brings the parts back together.
//!
//! Fences order every copy, so no device has to be synchronized.

use super::tensor::Data;
use super::{Device, DeviceTensor, Transfer, Upload};
use crate::error::{BoxError, Error, Result};
use crate::tensor::{Element, Shape, Tensor};

pub(super) const NO_DEVICE: &str = "the list of devices is empty";

/// Splits a batch's rows among `devices`, in order. To do so for every batch of a pipeline, use
/// [`Pipeline::scatter`](crate::Pipeline::scatter).
///
/// The parts differ in size by at most one row, and the larger ones come first. With fewer rows
/// than devices, the last devices get no part.
///
/// ```
/// use feedrail::prelude::*;
///
/// let devices = vec![Device::host(); 4];
/// let parts = feedrail::scatter(Tensor::from(Vec::from_iter(0..10)), &devices)?;
/// assert_eq!(Vec::from_iter(parts.iter().map(DeviceTensor::len)), [3, 3, 2, 2]);
/// assert_eq!(**devices[0].gather(&parts)?.host()?, Vec::from_iter(0..10));
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Errors
///
/// If there is no device, or the batch's fields differ in their number of rows.
pub fn scatter<B: Transfer>(batch: B, devices: &[Device]) -> Result<Vec<B::OnDevice>> {
    let first = devices.first().ok_or_else(|| Error::config(NO_DEVICE))?;
    deal(batch, devices, &mut Upload::new(first, true))
}

/// Transfers one part of `batch` to each device in turn, and stops early if the rows run out.
pub(super) fn deal<'a, B: Transfer>(
    mut batch: B,
    devices: &'a [Device],
    upload: &mut Upload<'a>,
) -> Result<Vec<B::OnDevice>> {
    let mut parts = Vec::with_capacity(devices.len());
    for (part, device) in devices.iter().enumerate() {
        if upload.rows.is_some_and(|rows| part >= rows) {
            break;
        }
        (upload.device, upload.part) = (device, Some((part, devices.len())));
        parts.push(batch.transfer(upload)?);
    }
    Ok(parts)
}

/// Gives each device all of `batch`, such as a model's weights. Pass `&mut batch` to keep it.
pub fn broadcast<B: Transfer>(mut batch: B, devices: &[Device]) -> Result<Vec<B::OnDevice>> {
    devices
        .iter()
        .map(|device| device.upload(&mut batch))
        .collect()
}

impl Device {
    /// Joins the rows of `parts` on this device, in order. It undoes a [`scatter`].
    ///
    /// # Errors
    ///
    /// If there is no part, their rows differ in shape, or the host is mixed with GPUs.
    pub fn gather<T: Element>(&self, parts: &[DeviceTensor<T>]) -> Result<DeviceTensor<T>> {
        let mut shape = common_shape("gather", parts, 1)?;
        let Some(rows) = shape.first_mut() else {
            return Err(Error::config(
                "gather: a tensor with no dimensions has no rows",
            ));
        };
        *rows = parts.iter().map(|part| part.shape[0]).sum();
        let Some(cuda) = &self.cuda else {
            let parts: Result<Vec<&[T]>> = parts.iter().map(|part| Ok(&**part.host()?)).collect();
            return Ok(DeviceTensor::on_host(Tensor::from_vec(
                parts?.concat(),
                &shape,
            )?));
        };
        let pieces = parts.iter().map(|part| match &part.data {
            Data::Gpu(block) => Ok((block, 0..part.len() * size_of::<T>())),
            Data::Host(_) => Err(Error::config(
                "gather: a part is on the host; `upload` it first",
            )),
        });
        let block = cuda.assemble(&pieces.collect::<Result<Vec<_>>>()?)?;
        Ok(DeviceTensor::on_gpu(self, block, &shape))
    }

    /// Brings `parts` to this device, and folds them into the first, in order.
    ///
    /// `combine` gets the total so far and the next part. On a GPU it launches a
    /// kernel, which is ordered after that part's copy; all copies start at once.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let devices = vec![Device::host(); 3];
    /// let gradients = feedrail::broadcast(Tensor::from(vec![1.0, 2.0]), &devices)?;
    /// let sum = devices[0].reduce(gradients, |sum, part| {
    ///     sum.host_mut()?.iter_mut().zip(&**part.host()?).for_each(|(sum, x)| *sum += x);
    ///     feedrail::ok(())
    /// })?;
    /// assert_eq!(**sum.host()?, [3.0, 6.0]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no part, they differ in shape, or `combine` fails.
    pub fn reduce<T: Element, E: Into<BoxError>>(
        &self,
        parts: Vec<DeviceTensor<T>>,
        mut combine: impl FnMut(&mut DeviceTensor<T>, &DeviceTensor<T>) -> Result<(), E>,
    ) -> Result<DeviceTensor<T>> {
        common_shape("reduce", &parts, 0)?;
        let bring = |part: DeviceTensor<T>| match part.device == *self {
            true => Ok(part),
            false => self.upload(part),
        };
        let mut parts = parts.into_iter().map(bring).collect::<Result<Vec<_>>>()?;
        let mut total = parts.remove(0);
        for part in parts {
            let combined = Error::from_user_result(combine(&mut total, &part));
            combined.map_err(|error| error.for_whole_batch().context("reduce"))?;
        }
        Ok(total)
    }
}

/// The first part's shape, if the others match it from dimension `from` on.
fn common_shape<T>(what: &str, parts: &[DeviceTensor<T>], from: usize) -> Result<Shape> {
    let none = || Error::config(format!("{what}: there are no parts"));
    let first = &parts.first().ok_or_else(none)?.shape;
    match parts
        .iter()
        .position(|part| part.shape.get(from..) != first.get(from..))
    {
        None => Ok(first.clone()),
        Some(odd) => Err(Error::config(format!(
            "{what}: part {odd} has shape {:?}, but part 0 has {first:?}",
            parts[odd].shape
        ))),
    }
}
