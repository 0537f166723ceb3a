//! `Readback`, the future of a copy from a device to the host.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::Fence;
use super::cuda::GpuEvent;
use crate::error::{Error, Result};
use crate::sync;
use crate::tensor::{Element, Tensor};

/// A device's values, on their way to the host. See
/// [`DeviceTensor::readback`](crate::DeviceTensor::readback).
///
/// # Cancel safety
///
/// It can be dropped at any time, also in mid-copy.
///
/// # Examples
///
/// Logging a loss at every step, without ever waiting for it:
///
/// ```
/// use std::collections::VecDeque;
/// # let device = feedrail::Device::host();
///
/// let (mut pending, mut logged) = (VecDeque::new(), Vec::new());
/// for _step in 0..3 {
///     let loss = device.zeros::<f32>(&[1])?;
///     pending.push_back(loss.readback()?);
///     let arrived = pending.iter().take_while(|loss| loss.is_done()).count();
///     for loss in pending.drain(..arrived) {
///         logged.push(loss.blocking_wait()?[0]);
///     }
/// }
/// assert_eq!(logged, [0.0; 3]);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[must_use = "the values are lost unless this is awaited"]
pub struct Readback<T: Element> {
    /// The copy's destination, which must not be read before `copied` has been passed.
    values: Option<Tensor<T>>,
    copied: Fence,
}

impl<T: Element> Readback<T> {
    /// Results up to this size are copied out of the pinned pool, because a training loop may keep
    /// all of them.
    const SMALL: usize = 64 << 10;

    pub(super) fn new(values: Tensor<T>, copied: Option<GpuEvent>) -> Self {
        Self {
            values: Some(values),
            copied: Fence::at(copied),
        }
    }

    /// Whether the values, or an error, can be had without waiting.
    pub fn is_done(&self) -> bool {
        self.copied.is_done()
    }

    /// Blocks the thread until the values have arrived.
    pub fn blocking_wait(self) -> Result<Tensor<T>> {
        sync::block_on(self)
    }
}

impl<T: Element> Unpin for Readback<T> {}

impl<T: Element> Future for Readback<T> {
    type Output = Result<Tensor<T>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(Pin::new(&mut self.copied).poll(cx))?;
        let taken = || Error::config("a readback's values were already taken");
        let values = self.values.take().ok_or_else(taken)?;
        let leaves_pool = values.is_pinned() && size_of_val(&*values) <= Self::SMALL;
        Poll::Ready(Ok(if leaves_pool { values.clone() } else { values }))
    }
}

impl<T: Element> Drop for Readback<T> {
    fn drop(&mut self) {
        if let (Some(values), Some(event)) = (self.values.take(), self.copied.events().next()) {
            event.keep(Box::new(values));
        }
    }
}

impl<T: Element> fmt::Debug for Readback<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.values.as_ref().map(Tensor::shape);
        f.debug_struct("Readback")
            .field("shape", &shape)
            .finish_non_exhaustive()
    }
}
