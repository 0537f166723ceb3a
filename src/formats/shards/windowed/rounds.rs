//! Orders a lane's blocks so that each window has some from all over the data.

use crate::rank::Deal;
use crate::rng::{Permutation, derive};

/// Divides `len` blocks into rounds, each of which has one block from every stretch of them.
#[derive(Clone, Copy)]
pub(super) struct Rounds {
    len: u64,
    rounds: u64,
    /// It is `None` if the blocks keep their order.
    key: Option<u64>,
    /// For one of several lanes: a key that all of them have, and how far it turns that key's orders.
    stagger: Option<(u64, u64)>,
}

impl Rounds {
    pub(super) fn new(len: u64, rounds: u64, key: Option<u64>) -> Self {
        let rounds = rounds.max(1);
        Self {
            len,
            rounds,
            key,
            stagger: None,
        }
    }

    /// Has the lanes take each round's blocks from evenly spaced parts of a stretch, so that
    /// together they cover the data as finely as one reader's window does.
    pub(super) fn staggered(self, deal: Option<Deal>) -> Self {
        let of_lane = |deal: Deal| (deal.key_of_pass(), deal.lane * self.rounds / deal.lanes);
        Self {
            stagger: deal.filter(|deal| deal.lanes > 1).map(of_lane),
            ..self
        }
    }

    /// The places in one round. Some may have no block.
    pub(super) fn width(&self) -> u64 {
        self.len.div_ceil(self.rounds).max(1)
    }

    pub(super) fn places(&self) -> u64 {
        self.width() * self.rounds
    }

    pub(super) fn get(&self, place: u64) -> Option<u64> {
        let shuffled = |key| {
            let (round, width) = (place / self.width(), self.width());
            let stretch = permute(width, derive(derive(key, 0), round), place % width);
            let (key, turn) = self.stagger.unwrap_or((key, 0));
            let within = permute(self.rounds, derive(derive(key, 1), stretch), round);
            stretch * self.rounds + (within + turn) % self.rounds
        };
        Some(self.key.map_or(place, shuffled)).filter(|&block| block < self.len)
    }
}

fn permute(len: u64, key: u64, place: u64) -> u64 {
    match len {
        1 => 0,
        _ => Permutation::new(len, key).get(place),
    }
}
