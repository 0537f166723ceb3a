//! Chooses who finishes a chunk: the worker that made it, or the consumer.
//!
//! What a thread allocates for itself is much cheaper to free than what another thread has. So for
//! small records, a worker's help can cost the consumer more than it saves. The choice rests on
//! timing, and never changes an item or the order.

use std::time::Duration;

/// A consumer that has had to wait is left one chunk, if that takes less than this.
const LIGHT_CHUNK: Duration = Duration::from_millis(1);
/// It is left no chunk that is larger.
const MOST_BYTES: usize = 1 << 20;
/// To make an item in less than this costs about as much as to free one that a worker has made.
const LIGHT_ITEM: Duration = Duration::from_nanos(450);
/// How many chunks of such items the consumer is left, before a worker times one again.
const BETWEEN_TIMINGS: u32 = 31;

#[derive(Default)]
pub(super) struct Finisher {
    /// Whether the consumer has had to wait since it was last left a chunk.
    has_waited: bool,
    /// Whether the last chunk that a worker finished was quick to do.
    are_chunks_light: bool,
    /// How many more chunks the consumer is left, even if it has not waited.
    owed: u32,
}

impl Finisher {
    pub(super) fn note_wait(&mut self) {
        self.has_waited = true;
    }

    /// Notes how long a worker took for a chunk, and how many of its items own memory.
    pub(super) fn note_finished(&mut self, took: Duration, owning_items: usize) {
        self.are_chunks_light = took < LIGHT_CHUNK;
        let is_no_help = took.as_nanos() < LIGHT_ITEM.as_nanos() * owning_items as u128;
        self.owed = if is_no_help { BETWEEN_TIMINGS } else { 0 };
    }

    /// Whether the consumer is to finish the next chunk, which has this many bytes.
    pub(super) fn leaves_to_consumer(&mut self, bytes: usize) -> bool {
        if !self.are_chunks_light || bytes > MOST_BYTES {
            return false;
        }
        let is_left = std::mem::take(&mut self.has_waited) || self.owed > 0;
        self.owed = self.owed.saturating_sub(1);
        is_left
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunks_left(took_micros: u64, owning_items: usize, has_waited: bool, bytes: usize) -> usize {
        let mut finisher = Finisher::default();
        finisher.note_finished(Duration::from_micros(took_micros), owning_items);
        if has_waited {
            finisher.note_wait();
        }
        (0..100)
            .filter(|_| finisher.leaves_to_consumer(bytes))
            .count()
    }

    #[test]
    fn the_consumer_gets_only_light_work() {
        assert_eq!(chunks_left(300, 1000, false, 1000), 31);
        assert_eq!(chunks_left(300, 0, false, 1000), 0);
        assert_eq!(chunks_left(900, 1000, false, 1000), 0);
        assert_eq!(chunks_left(900, 1000, true, 1000), 1);
        assert_eq!(chunks_left(1100, 1000, true, 1000), 0);
        assert_eq!(chunks_left(300, 1000, true, 2 << 20), 0);
    }
}
