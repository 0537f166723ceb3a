//! The memory of one device tensor, and the two fences that guard it.
//!
//! The first makes each stream that uses the block wait for its last write. The second keeps the
//! memory allocated after a drop, until each of those streams has caught up.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use cudarc::driver::sys::CUdeviceptr;
use smallvec::SmallVec;

use super::Backlog;
use super::allocation::Allocation;
use super::event::GpuEvent;
use super::gpu::Gpu;
use super::stream::Stream;
use crate::error::Result;
use crate::sync::Mutex;

/// Device memory, with a record of the streams that use it.
pub(in crate::device) struct Block {
    pub(super) gpu: &'static Gpu,
    pub(super) address: CUdeviceptr,
    /// This is `None` once `disown` has handed the memory over to cudarc.
    memory: Option<Allocation>,
    uses: Mutex<Uses>,
    /// The backlog of the stage that made this block, if a stage did.
    backlog: Weak<Backlog>,
}

struct Uses {
    /// An event that follows the last write. It is out of date while there is a `writer`.
    ready: GpuEvent,
    /// The stream that may have submitted writes since `ready`. It is also in `streams`.
    writer: Option<Stream>,
    /// The streams that were given the block. Each is ordered after its last write.
    streams: SmallVec<[Stream; 2]>,
}

impl Uses {
    fn written(&mut self) -> Result<&GpuEvent> {
        if let Some(writer) = &self.writer {
            self.ready = writer.record_event()?;
            self.writer = None;
        }
        Ok(&self.ready)
    }
}

impl Block {
    /// Allocates on `stream`, and has `fill` submit the first writes to it.
    pub(super) fn new(
        stream: &Stream,
        bytes: usize,
        fill: impl FnOnce(CUdeviceptr) -> Result<()>,
    ) -> Result<Self> {
        let memory = Allocation::new(stream, bytes)?;
        let (gpu, address) = (memory.gpu, memory.address);
        let filled = fill(address);
        let ready = match stream.record_event() {
            Ok(ready) => ready,
            Err(error) => {
                std::mem::forget(memory);
                return filled.and(Err(error));
            }
        };
        let uses = Mutex::new(Uses {
            ready,
            writer: None,
            streams: SmallVec::new(),
        });
        let block = Self {
            gpu,
            address,
            memory: Some(memory),
            backlog: Weak::new(),
            uses,
        };
        filled.map(|()| block)
    }

    /// Makes the block count towards `backlog` once it is dropped or handed over.
    pub(in crate::device) fn counted_in(mut self, backlog: &Weak<Backlog>) -> Self {
        self.backlog = backlog.clone();
        self
    }

    /// Returns an event that follows every write submitted so far.
    pub(in crate::device) fn written(&self) -> Result<GpuEvent> {
        self.uses.lock().written().cloned()
    }

    /// Lets `stream` read the block, until it is next written or dropped.
    pub(super) fn read_on(&self, stream: &Stream) -> Result<()> {
        let mut uses = self.uses.lock();
        if !uses.streams.contains(stream) {
            stream.wait(uses.written()?)?;
            uses.streams.push(stream.clone());
        }
        Ok(())
    }

    /// Lets `stream` write the block, after all the work that its other streams have submitted.
    pub(super) fn write_on(&mut self, stream: &Stream) -> Result<()> {
        self.read_on(stream)?;
        let mut uses = self.uses.lock();
        for other in uses.streams.iter().filter(|other| *other != stream) {
            stream.wait(&other.record_event()?)?;
        }
        uses.streams.retain(|other| other == stream);
        uses.writer = Some(stream.clone());
        Ok(())
    }

    /// Gives up the memory without freeing it. The stream that may write the block must free it.
    pub(super) fn disown(mut self) {
        let bytes = self
            .memory
            .take()
            .map_or(0, |memory| ManuallyDrop::new(memory).bytes);
        // We will not see the block's last use, so count it until that stream has finished the work
        // that it holds now.
        if let (Some(backlog), Ok(behind)) = (self.backlog.upgrade(), self.written()) {
            backlog.push(behind, bytes);
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let Some(memory) = self.memory.take().map(Arc::new) else {
            return;
        };
        let uses = self.uses.lock();
        let hold_until = |event: GpuEvent| {
            event.keep(Box::new(memory.clone()));
            self.gpu.heap.retiring.push(event.clone(), memory.bytes);
            event
        };
        let mut last = hold_until(uses.ready.clone());
        for stream in &uses.streams {
            match stream.record_event() {
                Ok(released) => last = hold_until(released),
                Err(_) => return std::mem::forget(memory),
            }
        }
        if let Some(backlog) = self.backlog.upgrade() {
            backlog.push(last, memory.bytes);
        }
    }
}
