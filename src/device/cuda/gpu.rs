//! What all users of one CUDA context share. It lasts until the process ends.

use std::ffi::CString;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUcontext, CUfunction, CUstream};

use super::driver::{Caller, Handle};
use super::event::Event;
use super::heap::Heap;
use super::reactor::Reactor;
use super::{exit, library};
use crate::device::failure::failure;
use crate::error::Result;
use crate::sync;

pub(super) struct Gpu {
    pub(super) driver: Caller,
    pub(super) reactor: Arc<Reactor<Event>>,
    pub(super) heap: Heap,
    /// Pinned memory that no pool uses and that could not be freed, as addresses and sizes.
    pub(super) spare_slabs: sync::Mutex<Vec<(Handle<*mut u8>, usize)>>,
    /// This crate's kernels by name, once one of them has been needed.
    pub(super) entries: sync::Mutex<Vec<(CString, Handle<CUfunction>)>>,
    /// The stream for uploads, and for the kernels that finish them. We never have it wait for compute.
    pub(super) copy: Handle<CUstream>,
    /// The stream for copies between devices, which have to wait for their source.
    pub(super) peer: Handle<CUstream>,
    /// A capture locks this for writing, and a call on any stream but those two for reading.
    pub(super) capture: RwLock<()>,
}

impl Gpu {
    /// Returns the `Gpu` of `context`, and creates it on first use.
    ///
    /// It goes by the driver's handle, because a framework and this crate may each have their own
    /// `CudaContext` for the same context.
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
            heap: Heap::new(
                &driver,
                library.free_async.filter(|_| context.has_async_alloc()),
            ),
            spare_slabs: sync::Mutex::default(),
            entries: sync::Mutex::default(),
            copy: driver.new_stream()?,
            peer: driver.new_stream()?,
            capture: RwLock::default(),
            driver,
        };
        exit::register_handler();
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
}
