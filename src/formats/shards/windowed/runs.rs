//! Which of a window's records stand at a rank's places.
//!
//! The order must be the same at any world size, and yet a rank should read only its own part. So
//! the window's blocks are laid end to end and cut into runs, and place `p` takes a random record
//! of the run whose number is `p` with its lowest bits reversed. Of `W` ranks, one takes every `W`th
//! place. If `W` is a power of two, those places end in the same bits, and so their runs lie side by
//! side. Neighbouring places are served from far apart, so every batch spans the window.

use std::ops::Range;

use super::task::Pick;
use crate::rng::{Rng, derive};

/// A large window has `1 << BITS` runs, which is the most ranks that read no record twice.
pub(super) const BITS: u32 = 10;

pub(super) struct Runs {
    bits: u32,
    /// The window's places, the first of them that this rank takes, and the number of ranks.
    places: Range<u64>,
    first: u64,
    ranks: u64,
    /// The number of records before each run, and of all.
    starts: Vec<u64>,
    /// The runs that serve this rank.
    ours: Range<usize>,
    /// It is `None` if the records keep their order.
    key: Option<u64>,
}

impl Runs {
    pub(super) fn new(
        bits: u32,
        places: Range<u64>,
        first: u64,
        ranks: u64,
        key: Option<u64>,
    ) -> Self {
        let (count, mut starts) = (1u64 << bits, vec![0]);
        for run in 0..count {
            let ending = reverse(run, bits) as u64;
            let before = |place: u64| (place + count - 1 - ending) >> bits;
            starts.push(starts[run as usize] + before(places.end) - before(places.start));
        }
        let shared = ranks.trailing_zeros().min(bits);
        let start = reverse(first % (1 << shared), bits);
        Self {
            bits,
            places,
            first,
            ranks,
            starts,
            ours: start..start + (1 << (bits - shared)),
            key,
        }
    }

    /// The records that this rank has to read, by their numbers in the window.
    pub(super) fn needed(&self) -> Range<u64> {
        self.starts[self.ours.start]..self.starts[self.ours.end]
    }

    /// Takes the records that were [`needed`](Self::needed), and returns those at this rank's places.
    pub(super) fn arrange(&self, mut picks: Vec<Pick>) -> Vec<Pick> {
        let start = |run: usize| (self.starts[run] - self.starts[self.ours.start]) as usize;
        if let Some(key) = self.key {
            for run in self.ours.clone() {
                Rng::new(derive(key, run as u64)).shuffle(&mut picks[start(run)..start(run + 1)]);
            }
        }
        let pick = |place: u64| {
            let earlier = (place - self.places.start) >> self.bits;
            picks[start(reverse(place, self.bits)) + earlier as usize]
        };
        let ours = (self.first..self.places.end).step_by(self.ranks as usize);
        ours.map(pick).collect()
    }
}

/// The lowest `bits` of `number`, in reverse.
#[inline]
fn reverse(number: u64, bits: u32) -> usize {
    number.reverse_bits().unbounded_shr(64 - bits) as usize
}
