//! Learning from a live feed, through a replay buffer.

use super::Pipeline;
use crate::protocol::Stage;
use crate::stages::{Replay, ReplayBuffer};

/// # Replay
impl<S: Stage<Item: Clone>> Pipeline<S> {
    /// Inserts each item into `buffer`, and gives copies of items drawn uniformly from it.
    ///
    /// It draws once for each insert, unless [`ratio`](Pipeline::ratio) says otherwise, and holds
    /// back whichever side is ahead. A consumer that is ahead waits for the feed. A feed that is
    /// ahead is not read, so actors that send into a bounded channel wait. It ends when the feed
    /// has ended, and the draws that it owes are made.
    ///
    /// The output follows from the seed and the order of the input, and not from their timing. For
    /// that, give a buffer to one pipeline at a time. Put large items in an `Arc`, as each draw
    /// clones one.
    ///
    /// # Checkpoints
    ///
    /// It has none, as a checkpoint holds no items. Save the [`ReplayBuffer`] instead.
    ///
    /// ```
    /// use feedrail::ReplayBuffer;
    /// use feedrail::prelude::*;
    ///
    /// let buffer = ReplayBuffer::new(1000);
    /// let mut draws = (0..100).pipeline().replay(&buffer).min_len(51).ratio(4, 1).batch(8);
    /// assert_eq!(draws.blocking().count(), 50 * 4 / 8);
    /// assert_eq!(buffer.len(), 100);
    /// ```
    pub fn replay(self, buffer: &ReplayBuffer<S::Item>) -> Pipeline<Replay<S>> {
        self.then(|stage| Replay::new(stage, buffer.clone()))
    }
}

/// # After `replay`
impl<S: Stage<Item: Clone>> Pipeline<Replay<S>> {
    /// Draws `samples` items for every `inserts` that come in, spread as evenly as can be.
    pub fn ratio(self, samples: u32, inserts: u32) -> Self {
        self.nonzero(samples.min(inserts), "each side of a replay's ratio")
            .adjust(|replay| {
                replay.pacing.samples = samples.into();
                replay.pacing.inserts = inserts.into();
            })
    }

    /// Draws nothing until the buffer holds `len` items. The inserts before that earn no draws.
    pub fn min_len(self, len: usize) -> Self {
        self.adjust(|replay| replay.pacing.min_len = len)
    }
}
