//! The pinned buffers that data passes through when it gets no lease.

use std::ops::Range;
use std::sync::Arc;

use super::event::GpuEvent;
use super::slab::Slab;
use super::stream::Stream;
use crate::error::Result;

/// A range of a slab, which is neither touched nor freed while a copy may be using it.
pub(super) struct StagingBuffer {
    slab: Arc<Slab>,
    range: Range<usize>,
    last_copy: LastCopy,
}

enum LastCopy {
    Ended,
    /// It ends before this event.
    Before(GpuEvent),
    /// It may be running on this stream, and no event could be recorded after it yet.
    Unfenced(Stream),
}

impl StagingBuffer {
    /// Cuts two buffers of `bytes` each from `slab`, which nothing else may use.
    pub(super) fn pair(slab: &Arc<Slab>, bytes: usize) -> [Self; 2] {
        [0, bytes].map(|start| Self {
            slab: slab.clone(),
            range: start..start + bytes,
            last_copy: LastCopy::Ended,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.range.len()
    }

    /// Blocks until the last copy has ended, and returns the bytes.
    pub(super) fn wait(&mut self) -> Result<&mut [u8]> {
        if let Some(event) = self.fence()? {
            event.blocking_wait()?;
        }
        self.last_copy = LastCopy::Ended;
        // SAFETY: the range is initialised, inside the slab and this buffer's alone, and no copy
        // is using it.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.slab.at(self.range.start), self.len()) })
    }

    /// Waits for the last copy, and has `submit` start the next on `stream`. The bytes stay alive
    /// and untouched until that copy ends, even if this returns an error.
    pub(super) fn copy(
        &mut self,
        stream: &Stream,
        submit: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let submitted = submit(self.wait()?);
        self.last_copy = LastCopy::Unfenced(stream.clone());
        submitted.and_then(|()| self.fence().map(drop))
    }

    /// Returns an event that follows the last copy, unless that is known to have ended.
    fn fence(&mut self) -> Result<Option<GpuEvent>> {
        let event = match &self.last_copy {
            LastCopy::Ended => return Ok(None),
            LastCopy::Before(event) => event.clone(),
            LastCopy::Unfenced(stream) => stream.record_event()?,
        };
        self.last_copy = LastCopy::Before(event.clone());
        Ok(Some(event))
    }
}

impl Drop for StagingBuffer {
    fn drop(&mut self) {
        match self.fence() {
            Ok(Some(event)) => event.keep(Box::new(self.slab.clone())),
            Ok(None) => {}
            Err(_) => std::mem::forget(self.slab.clone()),
        }
    }
}
