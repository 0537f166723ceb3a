//! Finds the records that come twice in a split, and those that two splits share.

use std::collections::BTreeMap;

use feedrail::Result;
use serde::Serialize;

use super::ledger::{Entry, Ledger};
use crate::spot::Spot;

/// How many repeated records are named, for a split or for two.
const EXAMPLES: usize = 5;

/// The records of one split that an earlier record equals.
pub struct Repeats {
    pub count: u64,
    /// The first few, in the order of the data.
    pub examples: Vec<Example>,
}

#[derive(Serialize)]
pub struct Example {
    pub record: Spot,
    pub first: Spot,
}

/// They are keyed by the number of the earlier record's split, and that of the later one's.
pub type RepeatsBySplits = BTreeMap<(usize, usize), Repeats>;

pub fn find(mut ledger: Ledger) -> Result<RepeatsBySplits> {
    let mut found = BTreeMap::<_, (u64, Vec<(Entry, Entry)>)>::new();
    // For the current digest, the first record of each split that has it.
    let mut firsts = Vec::<(Entry, usize)>::new();
    ledger.for_each_sorted(|entry, split| {
        firsts.retain(|(first, _)| first.digest == entry.digest);
        for &(first, earlier_split) in &firsts {
            let (count, examples) = found.entry((earlier_split, split)).or_default();
            *count += 1;
            let at = examples.partition_point(|(other, _)| other.place() < entry.place());
            examples.insert(at, (entry, first));
            examples.truncate(EXAMPLES);
        }
        if firsts.last().is_none_or(|&(_, last)| last != split) {
            firsts.push((entry, split));
        }
    })?;
    let mut all = RepeatsBySplits::new();
    for (splits, (count, entries)) in found {
        let example = |(record, first)| {
            Ok(Example {
                record: ledger.spot_of(record)?,
                first: ledger.spot_of(first)?,
            })
        };
        let examples = entries.into_iter().map(example).collect::<Result<_>>()?;
        all.insert(splits, Repeats { count, examples });
    }
    Ok(all)
}
