//! Makes one call to the driver, in the right context.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUcontext, CUresult, CUstream, CUstreamCaptureMode};

use super::exit::Permit;
use crate::device::failure::failure;
use crate::error::{Error, Result};

pub(super) fn fault(ordinal: usize, what: &str, code: CUresult) -> Error {
    failure(format!("cuda:{ordinal}: {what}: {code:?}"))
}

/// Holds back the exit of the process, for calls that cudarc makes on our behalf.
pub(super) fn permit(ordinal: usize) -> Result<Permit> {
    Permit::new().map_err(|code| fault(ordinal, "the process is exiting", code))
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
    pub(super) has_capture_modes: bool,
}

impl Caller {
    /// Runs `call` with our context bound, and then restores the context that the thread had.
    ///
    /// It runs in relaxed capture mode, so that it cannot break a graph capture. It does not run
    /// at all once the process is exiting.
    pub(super) fn raw(&self, call: impl FnOnce() -> CUresult) -> CUresult {
        let _permit = match Permit::new() {
            Ok(permit) => permit,
            Err(code) => return code,
        };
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

    /// Like `raw`, but turns a failure into an error whose message has `what`, such as "cannot
    /// record an event".
    pub(super) fn call(&self, what: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        let code = self.raw(call);
        code.result()
            .map_err(|_| fault(self.context.ordinal(), what, code))
    }

    pub(super) fn new_stream(&self) -> Result<Handle<CUstream>> {
        let (mut stream, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the pointer is to a local.
        self.call("cannot create a stream", || unsafe {
            sys::cuStreamCreate(&mut stream, flags as _)
        })?;
        Ok(Handle(stream))
    }
}
