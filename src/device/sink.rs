//! `DeviceSink`, which runs training steps and bounds how many of them are unfinished.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::{FutureExt, Sink, SinkExt, StreamExt};

use super::collective::NO_DEVICE;
use super::{Device, Fence};
use crate::control::Status;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::exec::runtime;
use crate::pipeline::View;
use crate::protocol::Stage;

/// Runs a training step on each batch, and keeps the host a bounded way ahead of the device.
///
/// The step submits work to the devices' streams and returns. The sink then records a [`Fence`] on
/// each device. It awaits the oldest step's fences to make room for another step, and all of them
/// to flush. Work on any other stream counts once a device [waits](Device::wait) for it.
///
/// Use [`run`](Self::run) to feed it a pipeline. `forward` loses a batch if it is
/// cancelled, and `send` flushes each time, which leaves the device idle.
///
/// # Checkpoints
///
/// A batch counts as delivered once its step is submitted, which is before the step ends. So save a
/// model and its checkpoint only after `run` or a flush has succeeded. Once a step or a device has
/// failed, neither succeeds again.
///
/// ```
/// use feedrail::prelude::*;
///
/// # #[tokio::main] async fn main() -> feedrail::Result<()> {
/// let device = Device::host();
/// let mut train = (0..10u32).pipeline().batch(2).collate().to_device(&device);
/// let mut sum = 0;
/// let mut sink = DeviceSink::new(&device, |batch: DeviceTensor<u32>| {
///     sum += batch.host()?.iter().sum::<u32>();
///     feedrail::ok(())
/// });
/// train.controller().limit(3);
/// assert_eq!(sink.run(&mut train).await?, Status::LimitReached);
/// assert_eq!(sum, 15);
/// # Ok(()) }
/// ```
#[must_use = "a sink does nothing until it is fed"]
pub struct DeviceSink<B, F> {
    devices: Vec<Device>,
    step: F,
    depth: usize,
    /// A fence for each step that may still be running, oldest first.
    running: VecDeque<Fence>,
    /// The kind and message of the first failure, which every later call repeats.
    failure: Option<(ErrorKind, String)>,
    /// The pipeline's error. It is kept here during the flush, so that cancelling `run` cannot lose
    /// it.
    unreported: Option<Error>,
    batch: PhantomData<fn(B)>,
}

impl<B, F, E> DeviceSink<B, F>
where
    F: FnMut(B) -> Result<(), E>,
    E: Into<BoxError>,
{
    /// Creates a sink for one device or a list of them, with a depth of 2.
    pub fn new(devices: impl AsRef<[Device]>, step: F) -> Self {
        let devices = devices.as_ref().to_vec();
        Self {
            failure: devices
                .is_empty()
                .then(|| (ErrorKind::Config, NO_DEVICE.into())),
            devices,
            step,
            depth: 2,
            running: VecDeque::new(),
            unreported: None,
            batch: PhantomData,
        }
    }

    /// Sets how many steps may be unfinished. At 1, the device idles between steps.
    pub fn depth(mut self, depth: usize) -> Self {
        if depth == 0 {
            self.fail(Error::config("a sink's depth must be more than zero"));
        }
        self.depth = depth;
        self
    }

    /// Runs a step for each batch of `&mut pipeline` or of a [`View`], up to its next `None`. Then
    /// it flushes, and returns the pipeline's status, which says why the batches ended.
    ///
    /// # Cancel safety
    ///
    /// A batch is pulled only when there is room for its step, so none is lost.
    ///
    /// # Errors
    ///
    /// If the pipeline, a step or a device fails.
    pub async fn run<'a, S>(&mut self, batches: impl Into<View<'a, S>>) -> Result<Status>
    where
        S: Stage<Item = B>,
    {
        let mut batches = batches.into();
        poll_fn(|cx| self.poll_feed(cx, &mut batches)).await?;
        let status = batches.status();
        self.flush().await?;
        self.unreported.take().map_or(Ok(status), Err)
    }

    /// Like [`run`](Self::run), but blocks the thread.
    pub fn blocking_run<'a, S>(&mut self, batches: impl Into<View<'a, S>>) -> Result<Status>
    where
        S: Stage<Item = B>,
    {
        runtime::block_on(self.run(batches))
    }

    fn poll_feed<S>(&mut self, cx: &mut Context<'_>, batches: &mut View<'_, S>) -> Poll<Result<()>>
    where
        S: Stage<Item = B>,
    {
        ready!(self.poll_ready_unpin(cx))?;
        if self.unreported.is_some() {
            return Poll::Ready(Ok(()));
        }
        match batches.poll_next_unpin(cx) {
            Poll::Ready(Some(Ok(batch))) => {
                self.start_send_unpin(batch)?;
                // Yield after each step, so that a `select!` or a time-out around us gets its turn.
                cx.waker().wake_by_ref();
            }
            Poll::Ready(end) => {
                self.unreported = end.and_then(Result::err);
                return Poll::Ready(Ok(()));
            }
            // Watch the running steps, so that a fault is reported without waiting for a batch.
            Poll::Pending => _ = self.poll_until(cx, 0)?,
        }
        Poll::Pending
    }

    /// Waits until at most `left` steps are unfinished.
    fn poll_until(&mut self, cx: &mut Context<'_>, left: usize) -> Poll<Result<()>> {
        self.check()?;
        while self.running.len() > left {
            if let Poll::Ready(outcome) = self.running[0].poll_unpin(cx) {
                outcome.map_err(|fault| self.fail(fault))?;
                self.running.pop_front();
                continue;
            }
            // A device that has passed the oldest fence may fail in a later step.
            let newest = self.running.back_mut().map(|fence| fence.poll_unpin(cx));
            return match newest {
                Some(Poll::Ready(Err(fault))) => Poll::Ready(Err(self.fail(fault))),
                _ => Poll::Pending,
            };
        }
        Poll::Ready(Ok(()))
    }

    fn check(&self) -> Result<()> {
        let failure = self.failure.clone();
        failure.map_or(Ok(()), |(kind, message)| Err(Error::new(kind, message)))
    }

    fn fail(&mut self, error: Error) -> Error {
        self.failure
            .get_or_insert_with(|| (error.kind(), error.to_string()));
        error
    }
}

impl<B, F> Unpin for DeviceSink<B, F> {}

impl<B, F, E> Sink<B> for DeviceSink<B, F>
where
    F: FnMut(B) -> Result<(), E>,
    E: Into<BoxError>,
{
    type Error = Error;

    fn poll_ready(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let left = self.depth.saturating_sub(1);
        self.poll_until(cx, left)
    }

    fn start_send(mut self: Pin<&mut Self>, batch: B) -> Result<()> {
        self.check()?;
        let stepped = (self.step)(batch).map_err(|cause| match cause.into().downcast::<Error>() {
            Ok(ours) => ours.context("step"),
            Err(cause) => Error::new(ErrorKind::Sink, cause).context("step"),
        });
        let fence = stepped.and_then(|()| self.devices.iter().map(Device::fence).collect());
        let fence = fence.map_err(|error| self.fail(error))?;
        self.running.push_back(fence);
        Ok(())
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.poll_until(cx, 0)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.poll_flush(cx)
    }
}

impl<B, F> fmt::Debug for DeviceSink<B, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceSink")
            .field("devices", &self.devices)
            .field("depth", &self.depth)
            .finish_non_exhaustive()
    }
}
