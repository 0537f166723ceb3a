//! GPU events, which tell when a stream has reached a given point in its work.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use cudarc::driver::sys::{self, CUevent, CUresult};

use super::driver::{Caller, Handle, fault};
use super::reactor::{Reactor, Signal, Watched};
use crate::error::{Error, Result};
use crate::sync;

/// Owns one of the driver's events, and destroys it when dropped.
pub(super) struct Event {
    pub(super) driver: &'static Caller,
    /// The reactor of the GPU whose stream it was recorded on.
    pub(super) reactor: &'static Arc<Reactor<Event>>,
    pub(super) raw: Handle<CUevent>,
}

impl Signal for Event {
    type Fault = CUresult;

    fn query(&self) -> Result<bool, CUresult> {
        // SAFETY: the event is alive.
        let query = || unsafe { sys::cuEventQuery(self.raw.0) };
        match self.driver.raw(query) {
            CUresult::CUDA_SUCCESS => Ok(true),
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            code => Err(code),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver defers the work if the event is pending.
        self.driver
            .raw(|| unsafe { sys::cuEventDestroy_v2(self.raw.0) });
    }
}

/// A point in one stream's work.
#[derive(Clone)]
pub(in crate::device) struct GpuEvent(pub(super) Arc<Watched<Event>>);

impl GpuEvent {
    pub(super) fn reactor(&self) -> &'static Arc<Reactor<Event>> {
        self.0.signal.reactor
    }

    fn failed(&self, code: CUresult) -> Error {
        fault(
            self.0.signal.driver.context.ordinal(),
            "the device, or one that it waits for, has failed",
            code,
        )
    }

    /// Like `is_done`, but answers from earlier checks, without asking the driver.
    pub(super) fn was_seen_done(&self) -> bool {
        self.0.was_seen_done()
    }

    pub(in crate::device) fn is_done(&self) -> Result<bool> {
        self.reactor()
            .check(&self.0)
            .map_err(|code| self.failed(code))
    }

    pub(in crate::device) fn poll(&self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.reactor()
            .poll(&self.0, cx)
            .map_err(|code| self.failed(code))
    }

    pub(super) fn blocking_wait(&self) -> Result<()> {
        sync::block_on(poll_fn(|cx| self.poll(cx)))
    }

    /// Blocks until the event is done, and the resources given to `keep` have been dropped.
    pub(super) fn settle(&self) -> Result<()> {
        self.blocking_wait()?;
        self.reactor().sweep(Vec::new());
        Ok(())
    }

    /// Keeps `resource` until the event is done, and then drops it. A device fault leaks it.
    pub(in crate::device) fn keep(&self, resource: Box<dyn Send>) {
        self.reactor().keep(&self.0, resource);
    }
}
