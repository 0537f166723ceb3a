//! Which of the counted records a part of a split has.

use std::ops::Range;

use crate::formats::shards::settings::Split;
use crate::rng::{Permutation, Purpose};

pub(super) enum Members {
    All(u64),
    /// For each 64 records, a bit for each member, and the number of members before them. One more
    /// entry has the number of all.
    Some(Vec<(u64, u64)>),
}

impl Members {
    pub(super) fn new(records: u64, splits: &[Split]) -> Self {
        (splits.iter()).fold(Self::All(records), |whole, &split| {
            whole.part(records, split)
        })
    }

    /// It draws as `Dataset::split` does, but only the smaller side.
    fn part(
        &self,
        records: u64,
        Split {
            fraction,
            seed,
            is_first,
        }: Split,
    ) -> Self {
        let len = self.len();
        let cut = ((len as f64 * fraction).round() as u64).min(len);
        let (drawn, are_ours) = match cut <= len / 2 {
            true => (0..cut, is_first),
            false => (cut..len, !is_first),
        };
        let whole = |word: u64| match self {
            _ if are_ours => 0,
            Self::All(_) => {
                u64::MAX.unbounded_shr((64 * (word + 1)).saturating_sub(records) as u32)
            }
            Self::Some(words) => words[word as usize].0,
        };
        let mut words = Vec::from_iter((0..=records / 64).map(|word| (whole(word), 0)));
        let order = Permutation::new(len, Purpose::Split.key(seed, 0));
        for record in drawn.map(|place| self.nth(order.get(place))) {
            words[(record / 64) as usize].0 ^= 1 << (record % 64);
        }
        words.push((0, 0));
        let mut before = 0;
        for (bits, count) in &mut words {
            (*count, before) = (before, before + u64::from(bits.count_ones()));
        }
        Self::Some(words)
    }

    pub(super) fn len(&self) -> u64 {
        match self {
            Self::All(len) => *len,
            Self::Some(words) => words[words.len() - 1].1,
        }
    }

    #[inline]
    pub(super) fn has(&self, record: u64) -> bool {
        match self {
            Self::All(_) => true,
            Self::Some(words) => words[(record / 64) as usize].0 >> (record % 64) & 1 == 1,
        }
    }

    /// How many members come before `record`.
    pub(super) fn before(&self, record: u64) -> u64 {
        let Self::Some(words) = self else {
            return record;
        };
        let (bits, before) = words[(record / 64) as usize];
        before + u64::from((bits & ((1 << (record % 64)) - 1)).count_ones())
    }

    /// The record that is the member of this number.
    pub(super) fn nth(&self, number: u64) -> u64 {
        let Self::Some(words) = self else {
            return number;
        };
        let word = words.partition_point(|&(_, before)| before <= number) - 1;
        let (bits, before) = words[word];
        let rest = (before..number).fold(bits, |bits, _| bits & (bits - 1));
        64 * word as u64 + u64::from(rest.trailing_zeros())
    }

    /// The records from the first to the last of these members, which must not be none.
    pub(super) fn records_of(&self, numbers: Range<u64>) -> Range<u64> {
        self.nth(numbers.start)..self.nth(numbers.end - 1) + 1
    }
}
