//! The memory of one device tensor, and the two fences that guard it.
//!
//! The first makes each stream that uses the block wait for its last write. The second keeps the
//! memory allocated after a drop, until each of those streams has caught up.

use std::sync::{Arc, Weak};

use cudarc::driver::sys::{self, CUdeviceptr};

use super::Backlog;
use super::allocation::Allocation;
use super::event::GpuEvent;
use super::gpu::Gpu;
use super::sets::Set;
use super::stream::{Stream, refuse_under_capture};
use super::uses::{Loan, Uses};
use crate::error::Result;
use crate::sync::Mutex;

/// Device memory, with a record of the streams that use it.
pub(in crate::device) struct Block {
    pub(super) gpu: &'static Gpu,
    pub(super) address: CUdeviceptr,
    /// This is `None` once `disown` has handed the memory over to cudarc.
    pub(super) memory: Option<Arc<Allocation>>,
    /// The fixed buffers that the memory is one of, if any.
    pub(super) set: Option<Arc<Set>>,
    uses: Arc<Mutex<Uses>>,
    /// The backlog of the stage that made this block, if a stage did.
    pub(super) backlog: Weak<Backlog>,
}

impl Block {
    /// Allocates on `stream`, and has `fill` submit the first writes to it.
    pub(super) fn new(
        stream: &Stream,
        bytes: usize,
        fill: impl FnOnce(CUdeviceptr) -> Result<()>,
    ) -> Result<Self> {
        refuse_under_capture()?;
        let set = Set::filling();
        let memory = match &set {
            Some(set) => set.allocate(stream, bytes)?,
            None => Arc::new(Allocation::new(stream, bytes)?),
        };
        let (gpu, address) = (memory.gpu, memory.address);
        let filled = fill(address);
        let ready = match stream.record_event() {
            Ok(ready) => ready,
            Err(error) => {
                memory.give_up();
                return filled.and(Err(error));
            }
        };
        let uses = Arc::new(Mutex::new(Uses::new(ready, stream)));
        let block = Self {
            gpu,
            address,
            memory: Some(memory),
            set,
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

    pub(super) fn loan(&self, writes: bool) -> Loan {
        Loan::new(&self.uses, writes)
    }

    /// Lets `stream` read the block, until it is next written or dropped.
    pub(super) fn read_on(&self, stream: &Stream) -> Result<()> {
        self.loan(false).make(stream)
    }

    /// Lets `stream` write the block, after all the work that its other streams have submitted.
    pub(super) fn write_on(&mut self, stream: &Stream) -> Result<()> {
        self.loan(true).make(stream)?;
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
        let memory = self.memory.take().inspect(|memory| memory.give_up());
        let bytes = memory.map_or(0, |memory| memory.bytes);
        // We will not see the block's last use, so count it until that stream has finished the work
        // that it holds now.
        if let (Some(backlog), Ok(behind)) = (self.backlog.upgrade(), self.written()) {
            backlog.push(behind, bytes);
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let Some(memory) = self.memory.take() else {
            return;
        };
        let uses = self.uses.lock();
        let hold_until = |event: GpuEvent| {
            event.keep(Box::new(memory.clone()));
            self.gpu.heap.retiring.push(event.clone(), memory.bytes);
            if let Some(set) = &self.set {
                set.release_after(&event);
            }
            event
        };
        let mut last = hold_until(uses.ready.clone());
        for stream in &uses.streams {
            match stream.record_event() {
                Ok(released) => last = hold_until(released),
                Err(_) => return memory.give_up(),
            }
        }
        if let Some(backlog) = self.backlog.upgrade() {
            backlog.push(last, memory.bytes);
        }
    }
}
