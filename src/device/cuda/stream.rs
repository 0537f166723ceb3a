//! Streams, and the events that mark a point in one.

use std::future::poll_fn;
use std::ptr::null_mut;
use std::sync::Arc;
use std::task::{Context, Poll};

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUevent, CUresult, CUstream};

use super::gpu::{Gpu, Handle, fault};
use super::reactor::{Signal, Watched};
use crate::error::{Error, Result};
use crate::park;

#[derive(Clone)]
pub(super) struct Stream {
    pub(super) gpu: &'static Gpu,
    raw: Handle<CUstream>,
    _owner: Option<Arc<CudaStream>>,
}

impl Stream {
    pub(super) fn own(gpu: &'static Gpu, raw: Handle<CUstream>) -> Self {
        Self {
            gpu,
            raw,
            _owner: None,
        }
    }

    pub(super) fn of(stream: &Arc<CudaStream>) -> Result<Self> {
        /// `CU_STREAM_PER_THREAD` is another stream on each thread, and tasks move
        /// between threads. The legacy stream is ordered with all of those.
        const PER_THREAD: usize = 2;
        let raw = Some(stream.cu_stream()).filter(|raw| raw.addr() != PER_THREAD);
        Ok(Self {
            gpu: Gpu::of(stream.context())?,
            raw: Handle(raw.unwrap_or(null_mut())),
            _owner: Some(stream.clone()),
        })
    }

    /// Submits a driver call to this stream.
    pub(super) fn submit(&self, what: &str, call: impl FnOnce(CUstream) -> CUresult) -> Result<()> {
        self.gpu.driver.call(what, || call(self.raw.0))
    }

    /// Each event is recorded once, so that no one who watches it can be misled.
    pub(super) fn mark(&self) -> Result<Mark> {
        const WHAT: &str = "cannot record an event";
        let (mut raw, flags) = (null_mut(), sys::CUevent_flags::CU_EVENT_DISABLE_TIMING);
        // SAFETY: the pointer is to a local.
        self.submit(WHAT, |_| unsafe {
            sys::cuEventCreate(&mut raw, flags as _)
        })?;
        let event = Event {
            gpu: self.gpu,
            raw: Handle(raw),
        };
        // SAFETY: the event and the stream are alive, and of one context.
        self.submit(WHAT, |stream| unsafe { sys::cuEventRecord(raw, stream) })?;
        Ok(Mark(Watched::new(event)))
    }

    /// Orders later work after `mark`, which may be on any device. The host does not wait.
    pub(super) fn wait(&self, mark: &Mark) -> Result<()> {
        let event = mark.0.signal.raw.0;
        if !std::ptr::eq(mark.gpu(), self.gpu) {
            mark.gpu().reactor.relay(&mark.0, &self.gpu.reactor);
        }
        // SAFETY: both are alive, and an event may be destroyed while a stream waits for it.
        self.submit("cannot wait for an event", |stream| unsafe {
            sys::cuStreamWaitEvent(stream, event, 0)
        })
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.gpu, other.gpu) && self.raw == other.raw
    }
}

pub(super) struct Event {
    gpu: &'static Gpu,
    raw: Handle<CUevent>,
}

impl Signal for Event {
    type Fault = CUresult;

    fn query(&self) -> Result<bool, CUresult> {
        // SAFETY: the event is alive.
        let query = || unsafe { sys::cuEventQuery(self.raw.0) };
        match self.gpu.driver.raw(query) {
            CUresult::CUDA_SUCCESS => Ok(true),
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            code => Err(code),
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver defers the work if the event is pending.
        self.gpu
            .driver
            .raw(|| unsafe { sys::cuEventDestroy_v2(self.raw.0) });
    }
}

/// A point in one stream's work.
#[derive(Clone)]
pub(in crate::device) struct Mark(Arc<Watched<Event>>);

impl Mark {
    fn gpu(&self) -> &'static Gpu {
        self.0.signal.gpu
    }

    fn failed(&self, code: CUresult) -> Error {
        fault(
            self.gpu().ordinal(),
            "the device, or one that it waits for, has failed",
            code,
        )
    }

    /// Like `is_done`, from what is known already.
    pub(super) fn was_seen_done(&self) -> bool {
        self.0.was_seen_done()
    }

    pub(in crate::device) fn is_done(&self) -> Result<bool> {
        self.gpu()
            .reactor
            .check(&self.0)
            .map_err(|code| self.failed(code))
    }

    pub(in crate::device) fn poll(&self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.gpu()
            .reactor
            .poll(&self.0, cx)
            .map_err(|code| self.failed(code))
    }

    pub(super) fn blocking_wait(&self) -> Result<()> {
        park::block_on(poll_fn(|cx| self.poll(cx)))
    }

    /// Blocks until this point has been passed, and what was kept for it has been dropped.
    pub(super) fn settle(&self) -> Result<()> {
        self.blocking_wait()?;
        self.gpu().reactor.sweep(Vec::new());
        Ok(())
    }

    /// Drops `cargo` once this point has been passed. After a fault, it leaks.
    pub(in crate::device) fn keep(&self, cargo: Box<dyn Send>) {
        self.gpu().reactor.keep(&self.0, cargo);
    }
}
