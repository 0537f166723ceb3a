//! Blocks of memory that go back to their pool when they are dropped.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::thread::ThreadId;

use super::leftovers::{self, Block};
use crate::sync::Mutex;

/// A lease starts at a cache line, as a copy into it is a fifth slower otherwise.
const LINE: usize = 64;

#[derive(Default)]
pub(super) struct FreeList {
    /// The blocks not in use, least recently used first, each with the thread that filled it.
    idle: VecDeque<(Block, ThreadId)>,
}

impl FreeList {
    /// The most idle blocks that are kept, as when a consumer drops many batches at once.
    const MAX_BLOCKS: usize = 1024;

    /// How many of the blocks that fit are looked at, for one that the thread has filled.
    const NEAREST: usize = 32;

    /// Takes the most recently used block that fits. It prefers one that this `thread` filled, as
    /// writing to what another core has cached is slow.
    fn take(&mut self, words: usize, thread: ThreadId) -> Option<Block> {
        let fits = |&at: &usize| leftovers::fitting(words).contains(&self.idle[at].0.len());
        let mut fitting = (0..self.idle.len()).rev().filter(fits);
        let mut nearest = fitting.clone().take(Self::NEAREST);
        let own = nearest.find(|&at| self.idle[at].1 == thread);
        let at = own.or_else(|| fitting.next())?;
        self.idle.remove(at).map(|(block, _)| block)
    }
}

impl Drop for FreeList {
    fn drop(&mut self) {
        (self.idle.drain(..)).for_each(|(block, _)| leftovers::leave(block));
    }
}

/// A block on loan.
pub(super) struct Lease {
    block: Block,
    /// The offset of the first byte that is lent.
    start: usize,
    bytes: usize,
    thread: ThreadId,
    home: Weak<Mutex<FreeList>>,
}

impl Lease {
    /// Borrows a block from `pool`, or allocates one. It is `None` if there is no memory.
    pub(super) fn new(pool: &Arc<Mutex<FreeList>>, bytes: usize) -> Option<Self> {
        let words = bytes.div_ceil(size_of::<u64>()) + LINE / size_of::<u64>() - 1;
        let (thread, mut free_list) = (std::thread::current().id(), pool.lock());
        let block = match free_list.take(words, thread) {
            Some(block) => {
                drop(free_list);
                block
            }
            None => {
                // Free an old block for each new one, so that sizes no longer in use do not pile
                // up.
                let stale = free_list.idle.pop_front();
                drop((free_list, stale));
                leftovers::block(words)?
            }
        };
        let home = Arc::downgrade(pool);
        Some(Self {
            start: block.as_ptr().addr().wrapping_neg() % LINE,
            block,
            bytes,
            thread,
            home,
        })
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.block)[self.start..][..self.bytes]
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.block)[self.start..][..self.bytes]
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let block = std::mem::take(&mut self.block);
        let Some(home) = self.home.upgrade() else {
            return leftovers::leave(block);
        };
        let mut free_list = home.lock();
        if free_list.idle.len() < FreeList::MAX_BLOCKS {
            return free_list.idle.push_back((block, self.thread));
        }
        drop(free_list);
        leftovers::leave(block);
    }
}
