//! How the sources of a mix divide the cores, the threads and the read-ahead.
//!
//! A source may count on a few times its share of the cores. If that is less than one core, and the
//! sources are many, it works as a lane among many does: its stages run inline, a few items ahead, on
//! threads that all such sources share.

use super::recipe::{Entry, Recipe};
use crate::exec::{SharedThreads, cores_for};
use crate::protocol::{LaneThreads, Scope, Threads};

/// A source's items may cost this many times the average, and still get the cores that they need.
const SLACK: f64 = 4.0;
/// So many sources can each have threads of their own.
const FEW: usize = 16;

/// How many items each of `count` sources reads ahead on the shared threads.
pub(super) fn depth(count: usize) -> usize {
    (4096 / count.max(1)).clamp(4, 32)
}

pub(super) struct Crowd {
    count: usize,
    cores: usize,
    /// The least sum of the weights, at which a source's share is greatest.
    total: f64,
    threads: Option<LaneThreads>,
}

impl Crowd {
    pub(super) fn new<T>(recipe: &Recipe<T>, scope: &Scope) -> Self {
        let (count, cores) = (recipe.entries.len(), cores_for(scope));
        let totals = recipe.totals().map(|(_, total)| total);
        Self {
            count,
            cores,
            total: totals.fold(f64::MAX, f64::min),
            threads: (count > FEW && !scope.threads.are_inline()).then(|| LaneThreads {
                drivers: SharedThreads::new(cores),
                futures: SharedThreads::new(cores),
            }),
        }
    }

    /// Narrows a source's scope to its share. Returns whether it is one that shares the threads.
    pub(super) fn divide(&self, source: &Entry, scope: &mut Scope) -> bool {
        let parts = (self.total / (SLACK * source.weight.peak())) as usize;
        scope.copies.lanes = scope
            .copies
            .lanes
            .saturating_mul(parts.clamp(1, self.count));
        let shared = self.threads.as_ref().filter(|_| parts >= self.cores.max(2));
        if let Some(shared) = shared {
            scope.threads = Threads::Shared(shared.clone());
        }
        shared.is_some()
    }
}
