//! The `Pipeline` methods that send batches to a device.

use std::sync::Arc;

use super::collective::{NO_DEVICE, deal};
use super::stage::{Route, ToDevice};
use super::{Device, Transfer, Upload};
use crate::error::{BoxError, Error};
use crate::exec::Depth;
use crate::pipeline::Pipeline;
use crate::protocol::Stage;

/// # Devices
// With the bounds on the `impl`, the compiler would not print the advice of `Transfer`.
impl<S: Stage> Pipeline<S> {
    /// Copies each batch to `device` ahead of time, on a stream of its own.
    ///
    /// A batch is delivered as soon as its copy is submitted, and the stream that reads it waits on
    /// the device. The stage holds two batches by default.
    ///
    /// A batch that was dropped or handed over may still be in use on the device. The stage waits
    /// while such batches take more than eight batches' memory and more than 64 MiB.
    ///
    /// Follow it with `map_on_device`, `pin_memory`, `depth` or `max_bytes`.
    ///
    /// # Checkpoints
    ///
    /// The position moves when a batch is delivered, not when its copy begins.
    /// The device may differ after a restore.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut batches = (0..4u32).pipeline().batch(2).collate().to_device(&Device::host());
    /// assert_eq!(**batches.blocking_next().unwrap()?.host()?, [0, 1]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn to_device<Out: Send + 'static>(self, device: &Device) -> Pipeline<ToDevice<S, Out>>
    where
        S::Item: Transfer<OnDevice = Out>,
    {
        let route: Route<S::Item, Out> = Arc::new(|mut batch, _, upload| batch.transfer(upload));
        self.then(|stage| ToDevice::new(stage, "to_device", device.as_ref(), route))
    }

    /// Like [`to_device`](Self::to_device), but [splits](crate::scatter) each batch's rows among
    /// several devices.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let devices = [Device::host(), Device::host()];
    /// let parts = (0..5u32).pipeline().batch(5).collate().scatter(&devices)
    ///     .blocking_next().unwrap()?;
    /// assert_eq!((parts[0].len(), parts[1].len()), (3, 2));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn scatter<Out: Send + 'static>(self, devices: &[Device]) -> Pipeline<ToDevice<S, Vec<Out>>>
    where
        S::Item: Transfer<OnDevice = Out>,
    {
        let route: Route<S::Item, Vec<Out>> = Arc::new(deal);
        self.require(!devices.is_empty(), || NO_DEVICE.to_owned())
            .then(|stage| ToDevice::new(stage, "scatter", devices, route))
    }
}

/// # After `to_device` or `scatter`
impl<S: Stage, Out: Send + 'static> Pipeline<ToDevice<S, Out>> {
    /// Works on each batch ahead of its step, straight after its copy has been submitted.
    ///
    /// `f` runs on the stage's thread, and submits work to the copy stream without waiting for it.
    /// That may be a [`cast`](crate::DeviceTensor::cast), or a kernel of your own on
    /// `upload.cuda_stream()`, with `cuda` and `cuda_mut` for its arguments and
    /// [`upload.zeros`](Upload::zeros) for its results. The step then waits for that work as it
    /// would for the copy. Later uploads wait for it too, so it must not read what a step writes.
    ///
    /// An error of `f` ends the pipeline. It cannot follow a `scatter`.
    ///
    /// On the host device there is no stream. Ask `upload.device().is_host()`, and work on
    /// [`host`](crate::DeviceTensor::host) and [`host_mut`](crate::DeviceTensor::host_mut) there.
    ///
    /// # Checkpoints
    ///
    /// It is no part of a checkpoint, so a restored run may do the same work in a `map`.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut batches = (0..4u16).pipeline().batch(2).collate().to_device(&Device::auto()?)
    ///     .map_on_device(|tokens, _upload| tokens.cast::<i64>());
    /// assert_eq!(*batches.blocking_next().unwrap()?.readback()?.blocking_wait()?, [0i64, 1]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn map_on_device<New, E, F>(self, f: F) -> Pipeline<ToDevice<S, New>>
    where
        F: Fn(Out, &mut Upload<'_>) -> Result<New, E> + Send + Sync + 'static,
        New: Send + 'static,
        E: Into<BoxError>,
    {
        let mut devices = 0;
        let finish =
            move |batch, upload: &mut Upload<'_>| Error::from_user_result(f(batch, upload));
        self.then(|stage| {
            devices = stage.devices.len();
            stage.followed_by(finish)
        })
        .require(devices <= 1, || {
            "`map_on_device` has one copy stream, so it cannot follow a `scatter`; `cast` each \
             part in a `try_map`, or launch your kernels in the step"
                .to_owned()
        })
    }

    /// Whether to copy from pinned memory, which is the default on a GPU.
    ///
    /// If so, `collate` writes straight into the device's
    /// [pool](Device::with_pinned_memory), and other tensors are staged through it.
    /// If not, the driver may block the stage's thread in each copy.
    pub fn pin_memory(self, pin: bool) -> Self {
        self.adjust(|stage| stage.pin = pin)
    }

    /// Holds up to `depth` batches on the device.
    pub fn depth(self, depth: usize) -> Self {
        self.nonzero(depth, "the depth of `to_device`")
            .adjust(|stage| stage.bounds.depth = Depth::Fixed(depth))
    }

    /// Also stops reading ahead while the batches held take `max` bytes or more. There is always
    /// room for one batch.
    pub fn max_bytes(self, max: usize) -> Self {
        self.nonzero(max, "the byte bound of `to_device`")
            .adjust(|stage| stage.bounds.max_bytes = Some(max))
    }
}
