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
}

impl Deal {
    /// The deal of the pass that `scope` is in. It is the same in every lane.
    pub(super) fn new(settings: &Settings, scope: &Scope) -> Self {
        match settings.lane {
            Some(_) => Self::of_pass(settings, scope.shared_seed, scope.epoch),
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
}

impl Rounds {
    pub(super) fn new(len: u64, rounds: u64, key: Option<u64>) -> Self {
        let rounds = rounds.max(1);
        Self { len, rounds, key }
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
            stretch * self.rounds + permute(self.rounds, derive(derive(key, 1), stretch), round)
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
