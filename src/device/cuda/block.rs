//! The memory of one device tensor, and the two fences that guard it.
//!
//! The first makes each stream that uses the block wait for its last write. The second keeps the
//! memory allocated after a drop, until each of those streams has caught up.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use cudarc::driver::sys::{self, CUdeviceptr};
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
    uses: Arc<Mutex<Uses>>,
    /// The backlog of the stage that made this block, if a stage did.
    pub(super) backlog: Weak<Backlog>,
}

struct Uses {
    /// An event that follows the last write. It is out of date while `is_open`.
    ready: GpuEvent,
    /// The stream of the last write.
    writer: Stream,
    /// Whether the writer may have submitted writes since `ready`. It is in `streams` then.
    is_open: bool,
    /// The streams that were given the block. Each is ordered after its last write.
    streams: SmallVec<[Stream; 2]>,
}

impl Uses {
    fn written(&mut self) -> Result<&GpuEvent> {
        if self.is_open {
            self.ready = self.writer.record_event()?;
            self.is_open = false;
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
        let uses = Arc::new(Mutex::new(Uses {
            ready,
            writer: stream.clone(),
            is_open: false,
            streams: SmallVec::new(),
        }));
        let block = Self {
            gpu,
            address,
            memory: Some(memory),
            backlog: Weak::new(),
            uses,
        };
        filled.map(|()| block)
    }

    pub(super) fn zeros(stream: &Stream, bytes: usize) -> Result<Self> {
        Self::new(stream, bytes, |address| {
            // SAFETY: the block has that many bytes, and one at least.
            let clear = |stream| unsafe { sys::cuMemsetD8Async(address, 0, bytes.max(1), stream) };
            stream.submit("cannot clear memory", clear)
        })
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

    pub(super) fn last_writer(&self) -> Stream {
        self.uses.lock().writer.clone()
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
        (uses.writer, uses.is_open) = (stream.clone(), true);
        if *stream == self.gpu.copy_stream()
            && let Some(backlog) = self.backlog.upgrade()
        {
            let uses = self.uses.clone();
            backlog.at_end_of_batch(move || uses.lock().written().map(drop));
        }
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
