//! Counts the memory that the host has let go of, but that a device may still be using.

use std::collections::VecDeque;

use super::event::GpuEvent;
use crate::error::Result;
use crate::sync::Mutex;

type Chore = Box<dyn FnOnce() -> Result<()> + Send>;

#[derive(Default)]
pub(in crate::device) struct Backlog {
    /// The size in bytes of each such block, with the event that follows its last use, oldest first.
    entries: Mutex<VecDeque<(GpuEvent, usize)>>,
    chores: Mutex<Vec<Chore>>,
}

impl Backlog {
    /// A small block counts as this many bytes, so that the bound on bytes also limits the number
    /// of blocks.
    const LEAST: usize = 64 << 10;

    pub(super) fn push(&self, released: GpuEvent, bytes: usize) {
        self.entries
            .lock()
            .push_back((released, bytes.max(Self::LEAST)));
    }

    /// Forgets the oldest entries, up to the first whose event is not known to be done.
    pub(super) fn prune(&self) {
        let mut entries = self.entries.lock();
        while entries
            .front()
            .is_some_and(|(event, _)| event.was_seen_done())
        {
            entries.pop_front();
        }
    }

    /// Blocks the thread while the backlog is larger than both eight batches and 64 MiB.
    ///
    /// This is needed because a consumer with no `DeviceSink` can run a thousand kernel launches
    /// ahead of the device.
    pub(in crate::device) fn throttle(&self, batch_bytes: usize) -> Result<()> {
        loop {
            let mut entries = self.entries.lock();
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

    /// Has the stage call `chore` once it has submitted the batch that it is at.
    ///
    /// A write on the copy stream is fenced so. If its fence were recorded only when the batch is
    /// read, the reader would also wait for the uploads of later batches.
    pub(super) fn at_end_of_batch(&self, chore: impl FnOnce() -> Result<()> + Send + 'static) {
        self.chores.lock().push(Box::new(chore));
    }

    pub(in crate::device) fn end_batch(&self) -> Result<()> {
        let chores = std::mem::take(&mut *self.chores.lock());
        chores.into_iter().try_for_each(|chore| chore())
    }

    /// Blocks the thread until every block in the backlog has been freed.
    pub(super) fn drain(&self) -> Result<()> {
        let entries = self.entries.lock().clone();
        entries.iter().try_for_each(|(event, _)| event.settle())
    }
}
