//! A CUDA stream, which is a queue of work on a GPU.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUresult, CUstream};

use super::driver::Handle;
use super::event::{Event, GpuEvent};
use super::exit::Permit;
use super::gpu::Gpu;
use super::reactor::Watched;
use crate::error::Result;

/// Keeps one of cudarc's streams alive. Dropping the last reference calls the driver, which may
/// happen on any of our threads, so the reference is leaked once the process is exiting.
#[derive(Clone)]
pub(super) struct SharedStream(ManuallyDrop<Arc<CudaStream>>);

impl SharedStream {
    pub(super) fn new(stream: &Arc<CudaStream>) -> Self {
        Self(ManuallyDrop::new(stream.clone()))
    }
}

impl Deref for SharedStream {
    type Target = Arc<CudaStream>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for SharedStream {
    fn drop(&mut self) {
        if let Ok(_permit) = Permit::new() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) };
        }
    }
}

#[derive(Clone)]
pub(super) struct Stream {
    pub(super) gpu: &'static Gpu,
    raw: Handle<CUstream>,
    _owner: Option<SharedStream>,
}

impl Stream {
    fn own(gpu: &'static Gpu, raw: Handle<CUstream>) -> Self {
        Self {
            gpu,
            raw,
            _owner: None,
        }
    }

    pub(super) fn of(stream: &Arc<CudaStream>) -> Result<Self> {
        /// `CU_STREAM_PER_THREAD` is a different stream on each thread, and tasks move between
        /// threads. So we use the legacy stream in its place, which is ordered with all of them.
        const PER_THREAD: usize = 2;
        let raw = Some(stream.cu_stream()).filter(|raw| raw.addr() != PER_THREAD);
        Ok(Self {
            gpu: Gpu::of(stream.context())?,
            raw: Handle(raw.unwrap_or(null_mut())),
            _owner: Some(SharedStream::new(stream)),
        })
    }

    /// A stream that the caller keeps alive. The handles 1 and 2 both give the legacy stream, as in
    /// `of`.
    #[cfg(feature = "dlpack")]
    pub(super) fn borrowed(gpu: &'static Gpu, handle: usize) -> Self {
        let handle = if handle > 2 { handle } else { 0 };
        Self::own(gpu, Handle(handle as CUstream))
    }

    /// Submits a driver call to this stream.
    pub(super) fn submit(&self, what: &str, call: impl FnOnce(CUstream) -> CUresult) -> Result<()> {
        self.gpu.driver.call(what, || call(self.raw.0))
    }

    /// Records a new event after the work submitted so far. Events are never reused, so one that
    /// was seen done stays done.
    pub(super) fn record_event(&self) -> Result<GpuEvent> {
        const WHAT: &str = "cannot record an event";
        let (mut raw, flags) = (null_mut(), sys::CUevent_flags::CU_EVENT_DISABLE_TIMING);
        // SAFETY: the pointer is to a local.
        self.submit(WHAT, |_| unsafe {
            sys::cuEventCreate(&mut raw, flags as _)
        })?;
        let event = Event {
            driver: &self.gpu.driver,
            reactor: &self.gpu.reactor,
            raw: Handle(raw),
        };
        // SAFETY: the event and the stream are alive, and of one context.
        self.submit(WHAT, |stream| unsafe { sys::cuEventRecord(raw, stream) })?;
        Ok(GpuEvent(Watched::new(event)))
    }

    /// Orders later work after `event`, which may be on any device. The host does not wait.
    pub(super) fn wait(&self, event: &GpuEvent) -> Result<()> {
        let raw = event.0.signal.raw.0;
        if !Arc::ptr_eq(event.reactor(), &self.gpu.reactor) {
            event.reactor().relay(&event.0, &self.gpu.reactor);
        }
        // SAFETY: both are alive, and an event may be destroyed while a stream waits for it.
        self.submit("cannot wait for an event", |stream| unsafe {
            sys::cuStreamWaitEvent(stream, raw, 0)
        })
    }
}

impl Gpu {
    pub(super) fn copy_stream(&'static self) -> Stream {
        Stream::own(self, self.copy)
    }

    pub(super) fn peer_stream(&'static self) -> Stream {
        Stream::own(self, self.peer)
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.gpu, other.gpu) && self.raw == other.raw
    }
}
