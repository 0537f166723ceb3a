//! Blocks of memory that a run leaves behind, which wait a second for the next run.
//!
//! The allocator gives a large block back to the kernel. Faulting it in again takes longer than
//! filling it, and many programs make a pipeline for each epoch.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::huge_pages::prefer_huge_pages;
use crate::sync::PerProcess;

/// A block is made of 64-bit words, so that it is aligned for every `Element`.
pub(crate) type Block = Vec<u64>;

const PATIENCE: Duration = Duration::from_secs(1);
/// The allocator reuses a block of under 4 KiB well.
const LEAST_WORDS: usize = 512;
/// No more than 256 MiB wait.
const MOST_WORDS: usize = 32 << 20;

/// The lengths of the blocks that may be used for so many `words`.
pub(super) fn fitting(words: usize) -> RangeInclusive<usize> {
    words..=words.saturating_mul(2)
}

/// `len`, made up to a sixteenth larger, so that sizes that differ a little fit each other's memory.
#[cfg(feature = "formats")]
pub(crate) fn rounded(len: usize) -> usize {
    len.next_multiple_of((len.next_power_of_two() / 32).max(1))
}

#[derive(Default)]
struct Leftovers {
    /// Each by its number, so that the oldest comes first. It has the time at which it is freed.
    blocks: BTreeMap<u64, (Block, Instant)>,
    /// Their lengths and numbers. A wide table leaves thousands.
    lengths: BTreeSet<(usize, Reverse<u64>)>,
    added: u64,
    words: usize,
    /// How many words have been allocated for want of a block that fits, and not yet made up for.
    owed: usize,
    has_sweeper: bool,
}

impl Leftovers {
    fn add(&mut self, block: Block, until: Instant) {
        if self.words + block.len() <= MOST_WORDS {
            (self.words, self.added) = (self.words + block.len(), self.added + 1);
            self.lengths.insert((block.len(), Reverse(self.added)));
            self.blocks.insert(self.added, (block, until));
        }
    }

    fn remove(&mut self, number: u64) -> Option<Block> {
        let (block, _) = self.blocks.remove(&number)?;
        self.lengths.remove(&(block.len(), Reverse(number)));
        self.words -= block.len();
        Some(block)
    }

    /// If no block fits, old ones make up for what the caller is about to allocate. So leftovers add
    /// less than one block to the peak of memory.
    fn take(&mut self, words: usize) -> Option<Block> {
        if let Some(&(len, Reverse(number))) =
            self.lengths.range((words, Reverse(u64::MAX))..).next()
            && fitting(words).contains(&len)
        {
            return self.remove(number);
        }
        self.owed = self.owed.saturating_add(words).min(self.words);
        while let Some((&number, (oldest, _))) = self.blocks.first_key_value()
            && let Some(rest) = self.owed.checked_sub(oldest.len())
        {
            self.owed = rest;
            self.remove(number);
        }
        None
    }
}

fn leftovers() -> MutexGuard<'static, Leftovers> {
    static LEFTOVERS: PerProcess<Mutex<Leftovers>> = PerProcess::new();
    let locked = LEFTOVERS.get_or_init(Mutex::default).lock();
    locked.unwrap_or_else(PoisonError::into_inner)
}

/// A block of `words`, or of up to twice as many, with any content. It is `None` if there is no memory.
pub(crate) fn block(words: usize) -> Option<Block> {
    let left = (words >= LEAST_WORDS).then(|| leftovers().take(words));
    left.flatten().or_else(|| {
        let mut block = bytemuck::allocation::try_zeroed_vec(words).ok()?;
        prefer_huge_pages(&mut block);
        Some(block)
    })
}

pub(crate) fn leave(block: Block) {
    if block.len() < LEAST_WORDS {
        return;
    }
    let mut leftovers = leftovers();
    let sweeper = || std::thread::Builder::new().name("feedrail-sweep".into());
    if leftovers.has_sweeper || sweeper().spawn(sweep).is_ok() {
        leftovers.has_sweeper = true;
        leftovers.add(block, Instant::now() + PATIENCE);
    }
}

/// Frees each block in its time, and ends when none is left.
fn sweep() {
    loop {
        let mut leftovers = leftovers();
        let Some((&oldest, &(_, until))) = leftovers.blocks.first_key_value() else {
            leftovers.has_sweeper = false;
            return;
        };
        let left = until.saturating_duration_since(Instant::now());
        let expired = left.is_zero().then(|| leftovers.remove(oldest));
        drop((leftovers, expired));
        std::thread::sleep(left);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(sizes: &[usize]) -> Leftovers {
        let mut leftovers = Leftovers::default();
        for &words in sizes {
            leftovers.add(vec![0; words], Instant::now());
        }
        leftovers
    }

    fn sizes(leftovers: &Leftovers) -> Vec<usize> {
        Vec::from_iter(leftovers.blocks.values().map(|(block, _)| block.len()))
    }

    #[test]
    fn the_newest_of_the_smallest_blocks_that_fit_is_taken() {
        let mut leftovers = holding(&[120, 99, 120, 150, 201]);
        assert_eq!(leftovers.take(100).map(|block| block.len()), Some(120));
        assert_eq!(
            (sizes(&leftovers), leftovers.words),
            (vec![120, 99, 150, 201], 570)
        );
    }

    #[test]
    fn blocks_that_do_not_fit_make_room_for_a_new_one() {
        let mut leftovers = holding(&[40, 40, 40, 40]);
        assert_eq!(leftovers.take(100), None);
        assert_eq!(sizes(&leftovers), [40, 40]);
        assert_eq!(leftovers.take(10), None);
        assert_eq!(sizes(&leftovers), [40, 40]);
        assert_eq!(leftovers.take(10), None);
        assert_eq!(sizes(&leftovers), [40]);
        assert_eq!(leftovers.take(100), None);
        assert_eq!(leftovers.words, 0);
    }

    #[test]
    fn no_more_than_the_limit_waits() {
        assert_eq!(sizes(&holding(&[10, MOST_WORDS, 20])), [10, 20]);
    }
}
