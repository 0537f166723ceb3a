//! Chooses each epoch's indices.

use std::sync::Arc;

use crate::checkpoint::Part;
use crate::error::{Error, Result, catch_panic};
use crate::rank::Deal;
use crate::rng::{Permutation, Rng, Tabulated, derive};

type Sampler = dyn Fn(u64, &mut Rng) -> Vec<usize> + Send + Sync;

/// How each epoch's indices are chosen.
#[derive(Clone)]
pub(crate) enum Order {
    Sequential,
    Shuffled,
    Sampler(Arc<Sampler>),
    /// The running total of the weights, and a digest of them.
    Weighted(Arc<[f64]>, u64),
    /// The start of another order, with each place taken so many times.
    Repeated(Box<Order>, u64),
}

impl Order {
    pub(super) fn weighted(weights: impl Iterator<Item = f64>, len: usize) -> Result<Self> {
        let (mut totals, mut total, mut digest) = (Vec::new(), 0.0, 0);
        let refuse = |cause: String| Err(Error::config(format!("weighted: {cause}")));
        for weight in weights.take(len.saturating_add(1)) {
            if !(0.0..f64::INFINITY).contains(&weight) {
                return refuse(format!("the weight of sample {} is {weight}", totals.len()));
            }
            (total, digest) = (total + weight, derive(digest, weight.to_bits()));
            totals.push(total);
        }
        match totals.len() == len {
            false => refuse(format!("each of the {len} samples needs one weight")),
            true if !total.is_normal() => refuse(format!("the weights add up to {total}")),
            true => Ok(Self::Weighted(totals.into(), digest)),
        }
    }

    /// The order's name in checkpoints. A number in it is the version of its algorithm.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Sequential => "sequential",
            Self::Shuffled => "shuffled (1)",
            Self::Sampler(_) => "sampler",
            Self::Weighted(..) => "weighted (1)",
            Self::Repeated(order, _) => order.name(),
        }
    }

    pub(crate) fn describe(&self, part: Part) -> Part {
        match self {
            Self::Weighted(_, digest) => part.with("weighting", format!("{digest:016x}")),
            Self::Repeated(order, times) => return order.describe(part).with("repeats", times),
            _ => part,
        }
        .with("order", self.name())
    }

    /// Whether the order fits any samples, as it has no weights or indices of the program's own.
    pub(crate) fn takes_any_samples(&self) -> bool {
        match self {
            Self::Sequential | Self::Shuffled => true,
            Self::Sampler(_) | Self::Weighted(..) => false,
            Self::Repeated(order, _) => order.takes_any_samples(),
        }
    }

    /// The length of every epoch over `len` samples, if it is known beforehand.
    pub(crate) fn epoch_len(&self, len: u64) -> Option<u64> {
        (!matches!(self, Self::Sampler(_))).then_some(len)
    }

    /// The indices of one epoch over `len` samples.
    pub(crate) fn schedule(&self, len: u64, epoch: u64, key: u64) -> Result<Schedule> {
        match self {
            Self::Sequential => Ok(Schedule::Sequential(len)),
            Self::Shuffled => Ok(Schedule::Shuffled(len, Tabulated::new(len, key))),
            Self::Weighted(totals, _) => Ok(Schedule::Weighted(totals.clone(), key)),
            Self::Repeated(_, 0) => {
                Err(Error::config("`repeat_samples` needs more than zero times"))
            }
            Self::Repeated(order, times) => match **order {
                Self::Shuffled | Self::Weighted(..) => Ok(Schedule::Repeated(
                    Box::new(order.schedule(len, epoch, key)?),
                    *times,
                    key,
                )),
                _ => Err(Error::config(
                    "`repeat_samples` must come once, after `shuffle` or `weighted`; otherwise most samples would never be seen",
                )),
            },
            Self::Sampler(choose) => {
                let indices = catch_panic(|| Ok(choose(epoch, &mut Rng::new(key))))?;
                match indices.iter().find(|&&index| index as u64 >= len) {
                    Some(&index) => Err(out_of_bounds(index, len as usize)),
                    None => Ok(Schedule::Listed(Arc::new(indices))),
                }
            }
        }
    }
}

/// One epoch's indices, by place.
#[derive(Debug)]
pub(crate) enum Schedule {
    Sequential(u64),
    Shuffled(u64, Tabulated),
    Listed(Arc<Vec<usize>>),
    Weighted(Arc<[f64]>, u64),
    /// How many times each sample comes, and the key that orders each round of copies.
    Repeated(Box<Schedule>, u64, u64),
    /// Each sample's copies side by side, for a restored run that began so.
    Adjacent(Box<Schedule>, u64),
    /// A schedule, and then one of the samples that were appended during the epoch.
    Joined(Box<[Schedule; 2]>),
    /// A schedule of a lane's samples, as indices of the data set that the lanes share.
    Dealt(Box<Schedule>, Deal),
}

impl Schedule {
    pub(crate) fn dealt(self, deal: Option<Deal>) -> Self {
        match deal {
            Some(deal) => Self::Dealt(Box::new(self), deal),
            None => self,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Sequential(len) | Self::Shuffled(len, _) => *len,
            Self::Listed(indices) => indices.len() as u64,
            Self::Weighted(totals, _) => totals.len() as u64,
            Self::Repeated(schedule, ..)
            | Self::Adjacent(schedule, _)
            | Self::Dealt(schedule, _) => schedule.len(),
            Self::Joined(both) => both[0].len() + both[1].len(),
        }
    }

    /// Replaces each place with its index.
    pub(crate) fn index_all(&self, places: &mut [u64]) {
        match self {
            Self::Shuffled(_, order) => order.get_all(places),
            Self::Dealt(schedule, deal) => {
                schedule.index_all(places);
                places.iter_mut().for_each(|at| *at = deal.index(*at));
            }
            _ => places.iter_mut().for_each(|at| *at = self.index(*at)),
        }
    }

    #[inline]
    pub(crate) fn index(&self, place: u64) -> u64 {
        match self {
            Self::Sequential(_) => place,
            Self::Shuffled(_, order) => order.get(place),
            Self::Listed(indices) => indices[place as usize] as u64,
            Self::Repeated(schedule, times, key) => {
                schedule.index(original_of(place, schedule.len(), *times, *key))
            }
            Self::Adjacent(schedule, times) => schedule.index(place / times),
            Self::Dealt(schedule, deal) => deal.index(schedule.index(place)),
            Self::Joined(both) => match place.checked_sub(both[0].len()) {
                None => both[0].index(place),
                Some(later) => both[0].len() + both[1].index(later),
            },
            Self::Weighted(totals, key) => {
                let all = totals[totals.len() - 1];
                let drawn = (Rng::new(derive(*key, place)).f64() * all).min(all.next_down());
                totals.partition_point(|&total| total <= drawn) as u64
            }
        }
    }
}

/// Which place of the plain order has its copy at `place`, in an epoch of `len`.
///
/// Each round has a random order of its own. So two places at any distance, such as a rank's
/// neighbours, hold the same sample at most once in `ROUND` times.
fn original_of(place: u64, len: u64, times: u64, key: u64) -> u64 {
    const ROUND: u64 = 128;
    let group_len = ROUND.saturating_mul(times);
    // The last group takes the epoch's end too, as a short one would bring copies close.
    let last = (len / group_len).saturating_sub(1);
    let group = (place / group_len).min(last);
    let start = group * group_len;
    let round_len = match group == last {
        true => (len - start).div_ceil(times),
        false => ROUND,
    };
    let (round, slot) = ((place - start) / round_len, (place - start) % round_len);
    group * ROUND + Permutation::new(round_len, derive(derive(key, group), round)).get(slot)
}

pub(crate) fn out_of_bounds(index: usize, len: usize) -> Error {
    Error::config(format!("index {index} is out of bounds for {len} samples"))
}
