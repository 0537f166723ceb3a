//! Deals, splits and shuffles counted records as whole groups.
//!
//! A block has the groups that start in it. So its last group may run on past the block's end, and
//! into the next files.

use std::ops::Range;
use std::sync::Arc;

use super::counted::{Counted, Span};
use super::members::Members;
use super::spans::Schedule;
use crate::error::{Error, Result};
use crate::formats::shards::reading::Reading;
use crate::formats::shards::scale;
use crate::formats::shards::settings::Split;
use crate::rank::Deal;
use crate::rng::{Rng, derive};

pub(super) struct Groups {
    pub(super) counted: Arc<Counted>,
    /// The first record of each group, and then the number of all records.
    bounds: Arc<Vec<u64>>,
    /// The groups that this part of a split has.
    members: Members,
    /// A hash of the bounds, by which a restore notices another key.
    pub(super) digest: u32,
}

impl Groups {
    pub(super) fn new(
        counted: Arc<Counted>,
        bounds: Arc<Vec<u64>>,
        splits: &[Split],
    ) -> Result<Self> {
        let count = bounds.len() as u64 - 1;
        let members = Members::new(count, splits);
        let is_meant_to_be_empty = |split: &Split| split.fraction == f64::from(!split.is_first);
        if members.len() == 0 && count > 0 && !splits.iter().any(is_meant_to_be_empty) {
            return Err(Error::config(format!(
                "`split` leaves this part none of the {count} groups; give it a larger fraction"
            )));
        }
        Ok(Self {
            digest: bounds.iter().copied().fold(0, derive) as u32,
            counted,
            bounds,
            members,
        })
    }

    /// The number of the first group that starts at `record` or after it.
    fn first_from(&self, record: u64) -> usize {
        self.bounds.partition_point(|&start| start < record)
    }

    /// The records from the first to the last of these members.
    fn records_of(&self, members: Range<u64>) -> Range<u64> {
        let groups = self.members.records_of(members);
        self.bounds[groups.start as usize]..self.bounds[groups.end as usize]
    }

    /// The members that start among `records`, each as its own records.
    fn among(&self, records: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let groups = self.first_from(records.start)..self.first_from(records.end);
        let members = groups.filter(|&group| self.members.has(group as u64));
        members.map(|group| self.bounds[group]..self.bounds[group + 1])
    }

    /// One lane's members, by their numbers. Lanes differ by one group at most.
    fn share(&self, deal: Deal, block: u64) -> Vec<Range<u64>> {
        self.counted.share_of(self.members.len(), deal, block)
    }

    #[cfg(feature = "parquet")]
    pub(super) fn count_share(&self, deal: Deal, block: u64) -> u64 {
        let share = self.share(deal, block).into_iter();
        let groups = share.flat_map(|members| self.among(self.records_of(members)));
        groups.map(|records| records.end - records.start).sum()
    }

    /// Any record of any member.
    pub(super) fn draw(&self, rng: &mut Rng) -> u64 {
        let member = rng.below(self.members.len());
        rng.range(self.records_of(member..member + 1))
    }

    /// One lane's windows in one pass.
    pub(super) fn schedule(
        &self,
        reading: &Reading,
        deal: Deal,
        sources: u64,
        key: u64,
    ) -> Schedule {
        let (counted, settings) = (&self.counted, &reading.settings);
        let (sizes, mut spans) = (counted.sizes(reading, sources), Vec::new());
        counted.grain.warn_if_coarse(reading, counted.bytes, sizes);
        for members in self.share(deal, sizes.block) {
            let records = self.records_of(members);
            counted.cut(reading, records, sizes.block.min(sizes.window), &mut spans);
        }
        spans.retain_mut(|span| {
            let (cut, base) = (span.members(), counted.records_before(span.file));
            let [start, end] = [cut.start, cut.end].map(|at| self.bounds[self.first_from(at)]);
            span.bytes = scale(span.bytes, end - start, cut.end - cut.start);
            span.records = start - base..end - base;
            start < end
        });
        Schedule::new(spans, sizes, settings.shuffle.then_some(key))
            .staggered(settings.lane.and(Some(deal)))
    }

    /// What there is to read for a window of `blocks`, and where its groups lie once that has been
    /// laid end to end. A `key` shuffles them.
    pub(super) fn window(
        &self,
        reading: &Reading,
        blocks: &[Span],
        key: Option<u64>,
    ) -> (Vec<Span>, Vec<Range<usize>>) {
        let (mut spans, mut groups, mut before) = (Vec::new(), Vec::new(), 0);
        for records in blocks.iter().map(Span::members) {
            (self.counted).cut(reading, records.clone(), u64::MAX, &mut spans);
            let at = |record: u64| (before + record - records.start) as usize;
            groups
                .extend((self.among(records.clone())).map(|group| at(group.start)..at(group.end)));
            before += records.end - records.start;
        }
        key.inspect(|&key| Rng::new(key).shuffle(&mut groups));
        (spans, groups)
    }
}
