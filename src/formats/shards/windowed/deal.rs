//! Gives each run of neighbouring blocks to the lanes, one each, and anew in every pass.

use crate::formats::shards::settings::Settings;
use crate::protocol::Scope;
use crate::rng::{Permutation, Purpose, derive};

#[derive(Clone, Copy)]
pub(super) struct Deal {
    pub(super) lanes: u64,
    lane: u64,
    key: u64,
    /// How far this pass turns each run's permutation.
    turn: u64,
    /// Whether the key is that of one pass, and so may order it.
    is_of_pass: bool,
}

impl Deal {
    /// The deal of the pass that `scope` is in. It is the same in every lane.
    pub(super) fn new(settings: &Settings, scope: &Scope) -> Self {
        match settings.lane {
            Some(_) => Self {
                is_of_pass: true,
                ..Self::of_pass(settings, scope.shared_seed, scope.epoch)
            },
            // A rank's share must not depend on a seed or an epoch, in which ranks may differ.
            None => Self::of_pass(settings, 0, 0),
        }
    }

    /// For as many passes as there are lanes, one permutation is turned by about the golden ratio.
    /// So a lane that had more than its due, of blocks or of long records, soon has less.
    pub(super) fn of_pass(settings: &Settings, seed: u64, pass: u64) -> Self {
        let (lane, lanes) = (settings.share().index as u64, settings.share().count as u64);
        let mut steps = lanes * 618 / 1000..;
        let step = steps.find(|&step| common_divisor(step, lanes) == 1);
        Self {
            lanes,
            lane,
            key: Purpose::Lane.key(seed, pass / lanes),
            turn: pass % lanes * step.unwrap_or(1) % lanes,
            is_of_pass: false,
        }
    }

    /// The deal of the files that were appended from the one of this index on.
    pub(super) fn starting_at(self, file: usize) -> Self {
        let key = derive(self.key, file as u64);
        Self { key, ..self }
    }

    /// Which block of the run of this number is the lane's.
    pub(super) fn slot(&self, run: u64) -> u64 {
        match self.lanes {
            1 => 0,
            lanes => {
                (Permutation::new(lanes, derive(self.key, run)).get(self.lane) + self.turn) % lanes
            }
        }
    }
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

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
    pub(super) fn staggered(self, deal: Deal) -> Self {
        let stagger = (
            derive(deal.key, deal.turn),
            deal.lane * self.rounds / deal.lanes,
        );
        Self {
            stagger: Some(stagger).filter(|_| deal.is_of_pass && deal.lanes > 1),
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
