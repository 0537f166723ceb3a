//! Sets of device buffers that are used again as a whole, so that a batch's addresses recur.
//!
//! While a stage makes a batch, its thread allocates from one set. That takes in whatever the batch's
//! `Transfer` and the stage's kernels allocate, and they need not know of it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::allocation::Allocation;
use super::event::GpuEvent;
use super::stream::Stream;
use crate::error::Result;
use crate::sync::Mutex;

thread_local! {
    static FILLING: RefCell<Option<Arc<Set>>> = const { RefCell::new(None) };
}

/// One stage's sets, from the one that was filled longest ago.
#[derive(Default)]
pub(in crate::device) struct BufferSets(Mutex<VecDeque<Arc<Set>>>);

/// Each block that lies in a set holds on to it.
#[derive(Default)]
pub(super) struct Set {
    buffers: Mutex<Vec<Buffer>>,
    /// The events that follow the last uses of its dropped blocks.
    released: Mutex<Vec<GpuEvent>>,
}

struct Buffer {
    memory: Arc<Allocation>,
    /// The size that was asked for.
    bytes: usize,
    is_taken: bool,
}

/// The thread allocates from a set until this is dropped.
pub(in crate::device) struct Filling {
    outer: Option<Arc<Set>>,
}

impl Drop for Filling {
    fn drop(&mut self) {
        FILLING.set(self.outer.take());
    }
}

impl BufferSets {
    /// Picks a set for the next batch, and blocks the thread until no stream uses it.
    ///
    /// It waits only if two sets have been dropped, so that the device has a step to go on with. It
    /// never waits for a set that the host still holds, as that might be a deadlock.
    pub(in crate::device) fn fill_next(&self) -> Result<Filling> {
        let mut sets = self.0.lock();
        let mut dropped = (0..sets.len()).filter(|&index| Arc::get_mut(&mut sets[index]).is_some());
        let oldest = dropped.next().filter(|_| dropped.next().is_some());
        let set = oldest
            .and_then(|index| sets.remove(index))
            .unwrap_or_default();
        sets.push_back(set.clone());
        drop(sets);

        let released = set.released.lock().clone();
        released.iter().try_for_each(GpuEvent::blocking_wait)?;
        set.released.lock().clear();
        set.buffers.lock().retain_mut(|buffer| {
            buffer.is_taken = false;
            !buffer.memory.is_given_up()
        });
        let outer = FILLING.replace(Some(set));
        Ok(Filling { outer })
    }
}

impl Set {
    /// The set that this thread allocates from.
    pub(super) fn filling() -> Option<Arc<Self>> {
        FILLING.try_with(|set| set.borrow().clone()).ok()?
    }

    /// Takes the first free buffer of this size, or adds one.
    pub(super) fn allocate(&self, stream: &Stream, bytes: usize) -> Result<Arc<Allocation>> {
        let mut buffers = self.buffers.lock();
        let fits = |buffer: &&mut Buffer| {
            !buffer.is_taken && buffer.bytes == bytes && std::ptr::eq(buffer.memory.gpu, stream.gpu)
        };
        if let Some(buffer) = buffers.iter_mut().find(fits) {
            buffer.is_taken = true;
            return Ok(buffer.memory.clone());
        }
        let memory = Arc::new(Allocation::new(stream, bytes)?);
        buffers.push(Buffer {
            memory: memory.clone(),
            bytes,
            is_taken: true,
        });
        Ok(memory)
    }

    /// Frees the buffers that held only steps on the way to the batch, whose sizes may vary. One with
    /// the size of a field stays, or the next batch's step would take the field's place.
    pub(super) fn trim(&self, is_field: impl Fn(&Arc<Allocation>) -> bool) {
        let mut buffers = self.buffers.lock();
        let fields = buffers.iter().filter(|buffer| is_field(&buffer.memory));
        let sizes: Vec<_> = fields.map(|field| field.bytes).collect();
        buffers.retain(|buffer| sizes.contains(&buffer.bytes));
    }

    /// The set must not be filled again before `event`.
    pub(super) fn release_after(&self, event: &GpuEvent) {
        self.released.lock().push(event.clone());
    }
}
