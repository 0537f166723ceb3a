//! Every call to the CUDA driver.
//!
//! cudarc's high-level calls either block the host or race, so these files own their memory and
//! events, and make raw driver calls. Only `edge` has cudarc's types in its public API.

#![allow(unsafe_code, reason = "the driver is a C library")]

mod allocation;
mod backlog;
mod block;
mod capture;
mod copy;
mod driver;
mod edge;
mod event;
mod exit;
#[cfg(feature = "dlpack")]
mod export;
mod gpu;
mod graph;
mod heap;
mod library;
#[cfg(all(test, loom))]
mod models;
mod pinned;
mod queue;
mod reactor;
mod sets;
mod slab;
mod staging;
mod stream;
mod uses;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

pub(super) use backlog::Backlog;
pub(super) use block::Block;
use cudarc::driver::{CudaContext, CudaStream};
pub use edge::{CudaMut, CudaRef};
pub(super) use event::GpuEvent;
use gpu::Gpu;
pub(super) use graph::{FixedBuffer, Graphs};
use library::Reason;
use pinned::Pool;
pub(super) use queue::Queue;
pub(super) use sets::BufferSets;
use stream::{SharedStream, Stream};

use super::failure::failure;
use crate::error::{Result, warning};
use crate::tensor::PinnedAllocator;

/// A GPU, the stream that the user computes on, and a pool of pinned memory.
#[derive(Clone)]
pub(super) struct Cuda {
    handle: SharedStream,
    compute: Stream,
    pool: Arc<Pool>,
}

impl Cuda {
    /// Counts the visible GPUs. The count is zero if there is no driver, or only its stub.
    pub(super) fn count() -> Result<usize> {
        match library::load() {
            Ok(library) => Ok(library.devices),
            Err(unusable) => match unusable.reason {
                Reason::NoGpu => Ok(0),
                Reason::OnlyStub => {
                    warning!("using the host and no GPU, because {}", unusable.cause);
                    Ok(0)
                }
                Reason::Broken => Err(failure(unusable.cause.clone())),
            },
        }
    }

    pub(super) fn open(ordinal: usize) -> Result<Self> {
        let refusal = |cause: &str| failure(format!("cuda:{ordinal}: {cause}"));
        let visible = library::load()
            .map_err(|unusable| refusal(&unusable.cause))?
            .devices;
        if ordinal >= visible {
            return Err(refusal(&format!(
                "there is no such GPU; the driver shows {visible}"
            )));
        }
        // Each GPU has one compute stream, however often it is opened. Otherwise a sink could
        // record its fences on a different stream from the one that uses its batches.
        static STREAMS: Mutex<BTreeMap<usize, Arc<CudaStream>>> = Mutex::new(BTreeMap::new());
        let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(stream) = streams.get(&ordinal) {
            return Self::on(stream);
        }
        let _permit = driver::permit(ordinal)?;
        // Unlike `new_stream`, `fork` does not synchronize the context.
        let stream = CudaContext::new(ordinal).and_then(|context| context.default_stream().fork());
        let stream =
            stream.map_err(|cause| driver::fault(ordinal, "cannot open the GPU", cause.0))?;
        Self::on(streams.entry(ordinal).or_insert(stream))
    }

    fn on(handle: &Arc<CudaStream>) -> Result<Self> {
        let compute = Stream::of(handle)?;
        Ok(Self {
            handle: SharedStream::new(handle),
            pool: Pool::growing(compute.gpu),
            compute,
        })
    }

    fn gpu(&self) -> &'static Gpu {
        self.compute.gpu
    }

    pub(super) fn ordinal(&self) -> usize {
        self.gpu().ordinal()
    }

    pub(super) fn name(&self) -> Result<String> {
        let _permit = driver::permit(self.ordinal())?;
        let name = self.handle.context().name();
        name.map_err(|cause| driver::fault(self.ordinal(), "cannot read the name", cause.0))
    }

    pub(super) fn with_pinned_memory(&self, bytes: usize) -> Result<Self> {
        let pool = Pool::fixed(self.gpu(), bytes)?;
        Ok(Self {
            pool,
            ..self.clone()
        })
    }

    pub(super) fn pinned_bytes(&self) -> usize {
        self.pool.pinned_bytes()
    }

    pub(super) fn allocator(&self) -> PinnedAllocator {
        self.pool.allocator(Pool::BATCHES)
    }

    pub(super) fn record_event(&self) -> Result<GpuEvent> {
        self.compute.record_event()
    }

    pub(super) fn wait(&self, event: &GpuEvent) -> Result<()> {
        self.compute.wait(event)
    }
}

impl PartialEq for Cuda {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.gpu(), other.gpu())
    }
}
