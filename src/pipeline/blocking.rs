//! Turns a stream into an iterator.

use futures::{Stream, StreamExt};

use crate::exec::runtime;

/// A pipeline or a view, as an iterator that blocks. See
/// [`Pipeline::blocking`](crate::Pipeline::blocking).
#[derive(Debug)]
#[must_use = "iterators are lazy"]
pub struct Blocking<P>(pub(super) P);

impl<P: Stream + Unpin> Iterator for Blocking<P> {
    type Item = P::Item;

    fn next(&mut self) -> Option<P::Item> {
        runtime::block_on(self.0.next())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}
