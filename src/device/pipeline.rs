//! The `Pipeline` methods that send batches to a device.

use super::collective::{NO_DEVICE, deal};
use super::stage::{Route, ToDevice};
use super::{Device, Transfer};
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
    /// Follow it with `pin_memory`, `depth` or `max_bytes`.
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
        let route: Route<S::Item, Out> = |mut batch, _, upload| batch.transfer(upload);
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
        self.require(!devices.is_empty(), || NO_DEVICE.to_owned())
            .then(|stage| ToDevice::new(stage, "scatter", devices, deal))
    }
}

/// # After `to_device` or `scatter`
impl<S: Stage, Out: Send + 'static> Pipeline<ToDevice<S, Out>> {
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
