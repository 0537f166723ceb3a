//! Memory that the host has let go of, and that a device may still be using.

use std::collections::VecDeque;

use super::event::GpuEvent;
use crate::error::Result;
use crate::sync::Mutex;

/// Sizes in bytes, each with the event after its last use. The oldest is first.
#[derive(Default)]
pub(in crate::device) struct Backlog(Mutex<VecDeque<(GpuEvent, usize)>>);

impl Backlog {
    /// Small blocks count as this much, which bounds their number too.
    const LEAST: usize = 64 << 10;

    pub(super) fn push(&self, released: GpuEvent, bytes: usize) {
        self.0.lock().push_back((released, bytes.max(Self::LEAST)));
    }

    pub(super) fn prune(&self) {
        let mut entries = self.0.lock();
        while entries
            .front()
            .is_some_and(|(event, _)| event.was_seen_done())
        {
            entries.pop_front();
        }
    }

    /// Blocks while there is more than eight batches' worth, and more than 64 MiB.
    ///
    /// A consumer with no sink can run a thousand launches ahead of the device.
    pub(in crate::device) fn throttle(&self, batch_bytes: usize) -> Result<()> {
        loop {
            let mut entries = self.0.lock();
            entries.retain(|(event, _)| !event.was_seen_done());
            let bytes: usize = entries.iter().map(|(_, bytes)| bytes).sum();
            if bytes <= batch_bytes.saturating_mul(8).max(64 << 20) {
                return Ok(());
            }
            let oldest = entries[0].0.clone();
            drop(entries);
            oldest.blocking_wait()?;
        }
    }

    /// Blocks until all of it has been freed.
    pub(super) fn drain(&self) -> Result<()> {
        let entries = self.0.lock().clone();
        entries.iter().try_for_each(|(event, _)| event.settle())
    }
}
