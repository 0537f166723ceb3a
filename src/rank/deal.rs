//! Gives each run of neighbouring blocks or samples to the lanes, one each, and anew in every pass.

use super::lane::Lane;
use crate::rng::{Purpose, Rng, derive};

/// One lane's part of a deal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deal {
    pub(crate) lanes: u64,
    pub(crate) lane: u64,
    mixing: Mixing,
    /// It is the same in every lane.
    key: u64,
    /// How far this pass turns each run.
    turn: u64,
}

/// What a deal's key does to each run.
#[derive(Clone, Copy, Debug)]
enum Mixing {
    None,
    Turns,
    #[cfg(feature = "formats")]
    Permutes,
}

impl Deal {
    /// The first pass gives a lane every `lanes`th item, and each later one turns that by about the
    /// golden ratio. So a lane that had more than its due, of items or of long ones, soon has less.
    pub(crate) fn in_order(lane: Lane, pass: u64) -> Self {
        let lanes = lane.count as u64;
        let mut steps = lanes * 618 / 1000..;
        let step = steps.find(|&step| common_divisor(step, lanes) == 1);
        Self {
            lanes,
            lane: lane.index as u64,
            mixing: Mixing::None,
            key: 0,
            turn: pass % lanes * step.unwrap_or(1) % lanes,
        }
    }

    /// The same, with each run turned at random, in a way that holds for as many passes as there are
    /// lanes. `seed` must be the same in every lane.
    pub(crate) fn turned(lane: Lane, seed: u64, pass: u64) -> Self {
        Self {
            mixing: Mixing::Turns,
            key: Purpose::Lane.key(seed, pass / lane.count as u64),
            ..Self::in_order(lane, pass)
        }
    }

    /// The same, with each run permuted. That is for blocks, as among few lanes it takes longer than
    /// loading a sample does.
    #[cfg(feature = "formats")]
    pub(crate) fn shuffled(lane: Lane, seed: u64, pass: u64) -> Self {
        Self {
            mixing: Mixing::Permutes,
            ..Self::turned(lane, seed, pass)
        }
    }

    /// The deal of the files that were appended from the one of this index on.
    #[cfg(feature = "formats")]
    pub(crate) fn starting_at(self, file: usize) -> Self {
        match self.mixing {
            Mixing::None => self,
            _ => Self {
                key: derive(self.key, file as u64),
                ..self
            },
        }
    }

    /// A key that all lanes have in this pass, and in no other.
    #[cfg(feature = "formats")]
    pub(crate) fn key_of_pass(&self) -> u64 {
        derive(self.key, self.turn)
    }

    /// Which item of the run of this number is the lane's.
    pub(crate) fn slot(&self, run: u64) -> u64 {
        let key = || derive(self.key, run);
        let slot = match self.mixing {
            Mixing::Turns => self.lane + Rng::new(key()).below(self.lanes),
            #[cfg(feature = "formats")]
            Mixing::Permutes if self.lanes > 1 => {
                crate::rng::Permutation::new(self.lanes, key()).get(self.lane)
            }
            _ => self.lane,
        };
        (slot + self.turn) % self.lanes
    }

    /// Where the lane's item of this number is among all items.
    pub(crate) fn index(&self, run: u64) -> u64 {
        run * self.lanes + self.slot(run)
    }

    /// How many of `len` items are the lane's.
    pub(crate) fn share_of(&self, len: u64) -> u64 {
        let whole = len / self.lanes;
        whole + u64::from(self.slot(whole) < len % self.lanes)
    }
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
