//! Chooses the memory that the stages before it build their batches in.

use std::fmt;

use super::Device;
use super::cuda::Cuda;
use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::protocol::{Name, Properties, Remaining, Resume, Scope, Sealed, Stage};
use crate::tensor::PinnedAllocator;

pub(super) enum Memory {
    Pinned(PinnedAllocator),
    /// A new `Vec` for each tensor.
    Vectors,
}

/// It only changes the scope, so it has no run, and no name or statistics of its own.
pub struct Allocating<S> {
    upstream: S,
    memory: Option<Memory>,
}

impl<S> Allocating<S> {
    pub(super) fn new(upstream: S, memory: Option<Memory>) -> Self {
        Self { upstream, memory }
    }
}

impl<S> Sealed for Allocating<S> {}

impl<S: Stage> Stage for Allocating<S> {
    type Item = S::Item;
    type Position = S::Position;
    type Run = S::Run;

    fn name(&self) -> &Name {
        self.upstream.name()
    }

    fn rename(&mut self, name: Name) {
        self.upstream.rename(name);
    }

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn start_position(&self) -> S::Position {
        self.upstream.start_position()
    }

    fn remaining(&self, scope: &Scope, at: &S::Position) -> Remaining {
        self.upstream.remaining(scope, at)
    }

    fn advance(&self, scope: &Scope, at: &mut S::Position, items: u64) -> bool {
        self.upstream.advance(scope, at, items)
    }

    fn open(&self, mut scope: Scope, at: &S::Position) -> Result<S::Run> {
        scope.buffers = match &self.memory {
            Some(Memory::Pinned(allocator)) => scope.buffers.preferring(Some(allocator.clone())),
            Some(Memory::Vectors) => scope.buffers.unpooled(),
            None => scope.buffers,
        };
        self.upstream.open(scope, at)
    }
}

impl<S: Resume> Resume for Allocating<S> {}

impl<S> fmt::Debug for Allocating<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allocating").finish_non_exhaustive()
    }
}

/// # Pinned batches
impl<S: Stage> Pipeline<S> {
    /// Has the stages before it build their batches in `device`'s pinned memory, and leaves them on
    /// the host. It is for a framework that makes its own copy to the GPU, as burn does.
    ///
    /// It copies nothing, and is no part of a checkpoint. So a tensor that your own closure
    /// allocates is not pinned, and neither is one that finds the
    /// [pool](Device::with_pinned_memory) full; [`is_pinned`](crate::Tensor::is_pinned) tells.
    /// With the host device it changes nothing.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let device = Device::auto()?;
    /// let batch = (0..4u8).pipeline().batch(4).collate().pinned(&device).blocking_next().unwrap()?;
    /// assert_eq!(batch.is_pinned(), !device.is_host());
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn pinned(self, device: &Device) -> Pipeline<Allocating<S>> {
        let allocator = device.cuda.as_ref().map(Cuda::allocator);
        self.then(|stage| Allocating::new(stage, allocator.map(Memory::Pinned)))
    }
}
