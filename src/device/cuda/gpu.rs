//! What all users of one CUDA context share. It lasts until the process ends.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUcontext, CUresult, CUstream, CUstreamCaptureMode};

use super::heap::Heap;
use super::library;
use super::reactor::Reactor;
use super::stream::{Event, Stream};
use crate::device::failure;
use crate::error::{Error, Result};

pub(super) fn fault(ordinal: usize, what: &str, code: CUresult) -> Error {
    failure(format!("cuda:{ordinal}: {what}: {code:?}"))
}

/// A pointer that the driver gave out, and that any thread may pass back to it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Handle<P>(pub(super) P);

// SAFETY: the driver's API is thread-safe, and only the driver reads through a handle.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}

/// Makes driver calls in one context.
pub(super) struct Caller {
    pub(super) context: Arc<CudaContext>,
    has_capture_modes: bool,
}

impl Caller {
    /// Runs `call` with the context bound, and then puts back the thread's own.
    ///
    /// It runs in relaxed capture mode, so that it cannot break a graph capture.
    pub(super) fn raw(&self, call: impl FnOnce() -> CUresult) -> CUresult {
        let (ours, mut theirs): (CUcontext, CUcontext) = (self.context.cu_ctx(), null_mut());
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: `self.context` keeps the context alive, and the pointers are to locals.
        unsafe {
            let mut code = sys::cuCtxGetCurrent(&mut theirs);
            if code == CUresult::CUDA_SUCCESS && theirs != ours {
                code = sys::cuCtxSetCurrent(ours);
            }
            if code != CUresult::CUDA_SUCCESS {
                return code;
            }
            let relaxed = self.has_capture_modes
                && sys::cuThreadExchangeStreamCaptureMode(&mut mode) == CUresult::CUDA_SUCCESS;
            let code = call();
            if relaxed {
                sys::cuThreadExchangeStreamCaptureMode(&mut mode);
            }
            if theirs != ours && !theirs.is_null() {
                sys::cuCtxSetCurrent(theirs);
            }
            code
        }
    }

    /// Like `raw`. An error starts with `what`, such as "cannot record an event".
    pub(super) fn call(&self, what: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        let code = self.raw(call);
        code.result()
            .map_err(|_| fault(self.context.ordinal(), what, code))
    }

    fn new_stream(&self) -> Result<Handle<CUstream>> {
        let (mut stream, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the pointer is to a local.
        self.call("cannot create a stream", || unsafe {
            sys::cuStreamCreate(&mut stream, flags as _)
        })?;
        Ok(Handle(stream))
    }
}

pub(super) struct Gpu {
    pub(super) driver: Caller,
    pub(super) reactor: Arc<Reactor<Event>>,
    pub(super) heap: Heap,
    /// For uploads. It never waits for another stream.
    copy: Handle<CUstream>,
    /// For copies between devices, which wait for their source.
    peer: Handle<CUstream>,
}

impl Gpu {
    /// Several of cudarc's objects may stand for one context, as a framework's and ours do.
    pub(super) fn of(context: &Arc<CudaContext>) -> Result<&'static Self> {
        static ALL: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = all.iter().find(|gpu| gpu.context() == context.cu_ctx()) {
            return Ok(known);
        }
        let gpu = Box::leak(Box::new(Self::new(context)?));
        all.push(gpu);
        Ok(gpu)
    }

    fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let library = library::load().map_err(|unusable| failure(unusable.cause.clone()))?;
        let driver = Caller {
            context: context.clone(),
            has_capture_modes: library.has_capture_modes,
        };
        let gpu = Self {
            reactor: Arc::default(),
            heap: Heap::new(&driver, library.has_pools && context.has_async_alloc()),
            copy: driver.new_stream()?,
            peer: driver.new_stream()?,
            driver,
        };
        let reactor = gpu.reactor.clone();
        thread::Builder::new()
            .name(format!("feedrail-cuda{}", gpu.ordinal()))
            .spawn(move || reactor.serve())
            .map_err(|cause| failure(format!("cannot start a thread for the GPU: {cause}")))?;
        Ok(gpu)
    }

    pub(super) fn ordinal(&self) -> usize {
        self.driver.context.ordinal()
    }

    pub(super) fn context(&self) -> CUcontext {
        self.driver.context.cu_ctx()
    }

    pub(super) fn copy_stream(&'static self) -> Stream {
        Stream::own(self, self.copy)
    }

    pub(super) fn peer_stream(&'static self) -> Stream {
        Stream::own(self, self.peer)
    }
}
