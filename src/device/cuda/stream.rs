//! A CUDA stream, which is a queue of work on a GPU.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::{Arc, PoisonError, RwLockWriteGuard};

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUresult, CUstream};

use super::driver::Handle;
use super::event::{Event, GpuEvent};
use super::exit::Permit;
use super::gpu::Gpu;
use super::reactor::Watched;
use crate::error::{Error, Result};

thread_local! {
    static IS_CAPTURING: Cell<bool> = const { Cell::new(false) };
}

/// Refuses work that a graph would not repeat, or whose event would never be recorded.
pub(super) fn refuse_under_capture() -> Result<()> {
    match IS_CAPTURING.get() {
        false => Ok(()),
        true => Err(Error::config(
            "a captured step cannot allocate, upload, cast, read back or fence; give the \
             `GraphStep` its tensors as state, and do the rest in `map_on_device` or between steps",
        )),
    }
}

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
        refuse_under_capture()?;
        let may_be_captured = ![self.gpu.copy, self.gpu.peer].contains(&self.raw);
        let _turn = may_be_captured.then(|| self.gpu.capture.read());
        self.gpu.driver.call(what, || call(self.raw.0))
    }

    pub(super) fn is_legacy(&self) -> bool {
        self.raw.0.addr() <= 1
    }

    /// Holds back other threads' calls on this GPU's compute streams, as a capture would swallow them.
    pub(super) fn reserve(&self) -> Result<Capturing<'_>> {
        refuse_under_capture()?;
        let turn = self
            .gpu
            .capture
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        IS_CAPTURING.set(true);
        Ok(Capturing {
            stream: self,
            _turn: turn,
        })
    }

    /// Fails unless a capture takes this stream's work.
    pub(super) fn require_capture(&self) -> Result<()> {
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let none = status;
        // SAFETY: the stream is alive, and the pointer is to a local.
        let ask = || unsafe { sys::cuStreamIsCapturing(self.raw.0, &mut status) };
        self.gpu.driver.call("cannot ask about a capture", ask)?;
        match status == none {
            false => Ok(()),
            true => Err(Error::config(
                "the step uses a stream that its graph would leave out; launch on the `cuda_stream` \
                 of the batch's device, or on a stream that the step forks from it and joins",
            )),
        }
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

/// A stream that this thread has reserved for a capture.
pub(super) struct Capturing<'a> {
    stream: &'a Stream,
    _turn: RwLockWriteGuard<'a, ()>,
}

impl Capturing<'_> {
    pub(super) fn submit(&self, what: &str, call: impl FnOnce(CUstream) -> CUresult) -> Result<()> {
        let Stream { gpu, raw, .. } = self.stream;
        gpu.driver.call(what, || call(raw.0))
    }
}

impl Drop for Capturing<'_> {
    fn drop(&mut self) {
        IS_CAPTURING.set(false);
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
