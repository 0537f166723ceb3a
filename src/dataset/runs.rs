//! Splits samples that overlap their neighbours, so that the two parts have no data in common.

use std::ops::Range;
use std::sync::Arc;

use crate::rng::Rng;

/// The smaller part has a run for each this many times the overlap, so that the gaps around its runs
/// take a tenth of its size.
const RUN_OVER_GAP: usize = 20;
const MOST_RUNS: usize = 1024;

/// Ascending runs of indices, each behind the number of indices in it and in those before it.
#[derive(Clone)]
pub(super) struct Runs(Arc<[(usize, Range<usize>)]>);

impl Runs {
    pub(super) fn new(runs: impl Iterator<Item = Range<usize>>) -> Self {
        let counted = runs.filter(|run| !run.is_empty()).scan(0, |count, run| {
            *count += run.len();
            Some((*count, run))
        });
        Self(counted.collect())
    }

    /// Takes `few` of `total` indices in runs, one from each stretch of the data. Returns those, and
    /// the indices that are more than `overlap` away from all of them.
    pub(super) fn split(total: usize, few: usize, overlap: usize, key: u64) -> [Self; 2] {
        let count = (few / overlap.saturating_mul(RUN_OVER_GAP)).clamp(1, MOST_RUNS);
        let share = |of: usize, run: usize| (of as u128 * run as u128 / count as u128) as usize;
        let (mut rng, many) = (Rng::new(key), total - few);
        let taken = (0..count).map(|run| {
            let others = rng.range(share(many, run)..=share(many, run + 1));
            others + share(few, run)..others + share(few, run + 1)
        });
        let taken = Self::new(taken);
        let runs = || taken.0.iter().map(|(_, run)| run);
        let starts = runs().map(|run| run.end.saturating_add(overlap));
        let ends = runs().map(|run| run.start.saturating_sub(overlap));
        let rest = [0].into_iter().chain(starts).zip(ends.chain([total]));
        let rest = Self::new(rest.map(|(start, end)| start..end));
        [taken, rest]
    }

    pub(super) fn len(&self) -> usize {
        self.0.last().map_or(0, |(count, _)| *count)
    }

    pub(super) fn get(&self, index: usize) -> usize {
        let (count, run) = &self.0[self.0.partition_point(|(count, _)| *count <= index)];
        run.end - (count - index)
    }
}
