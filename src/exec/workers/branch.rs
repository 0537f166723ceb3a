//! What the `BranchScheduler` runs, and the same without its type, so that it is compiled once.

use std::any::Any;
use std::task::{Context, Poll};

/// Makes chunks of items, one after another. It may block.
pub(crate) trait Branch: Send + 'static {
    type Chunk: Send + 'static;

    /// Whether its chunks need [`finish`](Self::finish).
    const FINISHES_APART: bool = false;

    /// Returns the next chunk, and whether another may follow.
    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<(Self::Chunk, bool)>;

    /// The size of a chunk, if it is known.
    fn bytes(_chunk: &Self::Chunk) -> usize {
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
    fn poll_boxed(&mut self, cx: &mut Context<'_>) -> Poll<(BoxChunk, bool)>;
}

/// A chunk of any type of [`Branch`].
pub(super) trait AnyChunk: Any + Send {
    fn bytes(&self) -> usize;
    fn finish(&mut self);
}

struct ChunkOf<B: Branch>(B::Chunk);

impl<B: Branch> AnyBranch for B {
    fn poll_boxed(&mut self, cx: &mut Context<'_>) -> Poll<(BoxChunk, bool)> {
        (self.poll_chunk(cx)).map(|(chunk, goes_on)| (Box::new(ChunkOf::<B>(chunk)) as _, goes_on))
    }
}

impl<B: Branch> AnyChunk for ChunkOf<B> {
    fn bytes(&self) -> usize {
        B::bytes(&self.0)
    }

    fn finish(&mut self) {
        B::finish(&mut self.0);
    }
}

/// Takes out a chunk that a `B` has made.
pub(super) fn unbox<B: Branch>(chunk: BoxChunk) -> B::Chunk {
    let chunk = (chunk as Box<dyn Any>).downcast::<ChunkOf<B>>();
    chunk.expect("a scheduler's branches are of one type").0
}
