//! Stands in for `cuda/` when its feature is off. No GPU can be opened.

use std::ops::Range;
use std::sync::Weak;
use std::task::{Context, Poll};

use super::failure::failure;
use crate::error::Result;
use crate::kernels::kernel::Kernel;
use crate::tensor::{Element, PinnedAllocator, Tensor};

#[derive(Clone, PartialEq)]
pub(super) enum Cuda {}

#[derive(Clone)]
pub(super) enum GpuEvent {}

pub(super) struct Block(Cuda);

pub(super) enum Queue {}

#[derive(Default)]
pub(super) struct Backlog(());

impl Backlog {
    pub(super) fn throttle(&self, _: usize) -> Result<()> {
        Ok(())
    }

    pub(super) fn end_batch(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct BufferSets(());

impl BufferSets {
    pub(super) fn fill_next(&self) -> Result<()> {
        Ok(())
    }
}

pub(super) enum FixedBuffer {}

impl FixedBuffer {
    pub(super) fn keep_only(_: &[Self]) {}
}

#[derive(Default)]
pub(super) struct Graphs(());

impl Graphs {
    pub(super) fn run(
        &mut self,
        cuda: &Cuda,
        _: &[FixedBuffer],
        _: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        match *cuda {}
    }
}

macro_rules! unreachable_methods {
    ($($name:ident $(<$t:ident>)? ($($argument:ty),*) -> $output:ty;)*) => {$(
        pub(super) fn $name$(<$t: Element>)?(&self, $(_: $argument),*) -> $output {
            match *self {}
        }
    )*};
}

impl Cuda {
    pub(super) fn count() -> Result<usize> {
        Ok(0)
    }

    pub(super) fn open(ordinal: usize) -> Result<Self> {
        Err(failure(format!(
            "cuda:{ordinal}: feedrail was built without its `cuda` feature"
        )))
    }

    unreachable_methods! {
        ordinal() -> usize;
        name() -> Result<String>;
        with_pinned_memory(usize) -> Result<Self>;
        pinned_bytes() -> usize;
        allocator() -> PinnedAllocator;
        record_event() -> Result<GpuEvent>;
        wait(&GpuEvent) -> Result<()>;
        zeros(usize) -> Result<Block>;
        upload<T>(Tensor<T>, bool) -> Result<Block>;
        write_part(&mut Block, usize, &[u8]) -> Result<()>;
        copy_queue(&Weak<Backlog>) -> Queue;
        assemble(&[(&Block, Range<usize>)]) -> Result<Block>;
        download<T>(&Block, &[usize]) -> Result<(Tensor<T>, GpuEvent)>;
    }

    #[cfg(feature = "vision")]
    unreachable_methods! {
        download_behind_writer<T>(&Block, &[usize]) -> Result<(Tensor<T>, GpuEvent)>;
    }
}

impl GpuEvent {
    unreachable_methods! {
        is_done() -> Result<bool>;
        poll(&mut Context<'_>) -> Poll<Result<()>>;
        keep(Box<dyn Send>) -> ();
    }
}

impl Queue {
    unreachable_methods! {
        make(usize, impl FnOnce(usize) -> Result<()>) -> Result<Block>;
        zeros(usize) -> Result<Block>;
        read(&Block) -> Result<usize>;
    }

    #[allow(unsafe_code, reason = "it has the signature of the real one")]
    pub(super) unsafe fn launch(&self, _: &impl Kernel) -> Result<()> {
        match *self {}
    }
}

impl Block {
    pub(super) fn queue(&self) -> Queue {
        self.0.copy_queue(&Weak::new())
    }

    pub(super) fn written(&self) -> Result<GpuEvent> {
        self.0.record_event()
    }

    #[cfg(feature = "dlpack")]
    #[allow(unsafe_code, reason = "it has the signature of the real one")]
    pub(super) unsafe fn export(&mut self, _: Option<usize>) -> Result<u64> {
        match self.0 {}
    }

    pub(super) fn fixed_buffer(&self) -> Option<FixedBuffer> {
        match self.0 {}
    }

    pub(super) fn counted_in(self, _: &Weak<Backlog>) -> Self {
        self
    }
}
