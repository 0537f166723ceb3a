//! What the `BranchScheduler` runs, and the same without its type, so that it is compiled once.

use std::any::Any;
use std::task::{Context, Poll, ready};

use crate::exec::window::typed;

/// Makes chunks of items, one after another. It may block.
pub(crate) trait Branch: Send + 'static {
    type Chunk: Send + 'static;

    /// Whether its chunks need [`finish`](Self::finish).
    const FINISHES_APART: bool = false;

    /// Whether the consumer can do that work too, for any chunk and at any time.
    const LETS_CONSUMER_FINISH: bool = false;

    /// Returns the next chunk, and whether another may follow.
    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<(Self::Chunk, bool)>;

    /// The size of a chunk, if it is known.
    fn bytes(_chunk: &Self::Chunk) -> usize {
        0
    }

    /// How many items of an unfinished chunk will own memory, if the consumer can finish it.
    fn owning_items(_chunk: &Self::Chunk) -> usize {
        0
    }

    /// Does the part of a chunk's work that needs no branch, while another worker makes the next
    /// chunk. The worker that made the chunk calls this at once. An inline branch never does.
    fn finish(_chunk: &mut Self::Chunk) {}
}

pub(super) type BoxBranch = Box<dyn AnyBranch>;
pub(super) type BoxChunk = Box<dyn AnyChunk>;

/// A [`Branch`] of any type.
pub(super) trait AnyBranch: Send {
    /// A box for this branch's chunks, which is used again and again.
    fn new_box(&self) -> BoxChunk;

    /// Puts the next chunk into such a box, and returns whether another may follow.
    fn poll_into(&mut self, cx: &mut Context<'_>, into: &mut dyn AnyChunk) -> Poll<bool>;
}

/// Holds a chunk of any type of [`Branch`], or none.
pub(super) trait AnyChunk: Any + Send {
    fn bytes(&self) -> usize;
    fn owning_items(&self) -> usize;
    fn finish(&mut self);
}

struct ChunkOf<B: Branch>(Option<B::Chunk>);

/// What a box of `B`'s holds.
pub(super) fn contents<B: Branch>(chunk: &mut dyn AnyChunk) -> &mut Option<B::Chunk> {
    &mut typed::<ChunkOf<B>>(chunk).0
}

impl<B: Branch> AnyBranch for B {
    fn new_box(&self) -> BoxChunk {
        Box::new(ChunkOf::<B>(None))
    }

    fn poll_into(&mut self, cx: &mut Context<'_>, into: &mut dyn AnyChunk) -> Poll<bool> {
        let (chunk, goes_on) = ready!(self.poll_chunk(cx));
        *contents::<B>(into) = Some(chunk);
        Poll::Ready(goes_on)
    }
}

impl<B: Branch> AnyChunk for ChunkOf<B> {
    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, B::bytes)
    }

    fn owning_items(&self) -> usize {
        self.0.as_ref().map_or(0, B::owning_items)
    }

    fn finish(&mut self) {
        self.0.iter_mut().for_each(B::finish);
    }
}
