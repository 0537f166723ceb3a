//! Counts how often each text comes, in bounded memory.

use std::collections::HashMap;

use serde::Serialize;
use twox_hash::XxHash3_64;

/// Counts are exact for up to twice this many different texts. Beyond that, only so many are kept.
const KEPT: usize = 4096;
/// How many characters of a text are kept to show it.
const SHOWN: usize = 60;

#[derive(Default)]
pub struct Tally {
    by_hash: HashMap<u64, Counted>,
    /// Each count may be too low by this much, as rare texts have been forgotten.
    slack: u64,
}

#[derive(Clone, Serialize)]
pub struct Counted {
    pub value: String,
    pub count: u64,
}

impl Tally {
    pub fn add(&mut self, text: &str) {
        let shown = || match text.char_indices().nth(SHOWN) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.to_owned(),
        };
        self.count(XxHash3_64::oneshot(text.as_bytes()), 1, shown);
        self.forget_the_rare();
    }

    pub fn merge(&mut self, other: Self) {
        self.slack += other.slack;
        for (hash, Counted { value, count }) in other.by_hash {
            self.count(hash, count, || value);
        }
        self.forget_the_rare();
    }

    fn count(&mut self, hash: u64, count: u64, value: impl FnOnce() -> String) {
        let new = || Counted {
            value: value(),
            count: 0,
        };
        self.by_hash.entry(hash).or_insert_with(new).count += count;
    }

    fn forget_the_rare(&mut self) {
        if self.by_hash.len() > 2 * KEPT {
            let mut counts = Vec::from_iter(self.counts());
            let (_, &mut rare, _) = counts.select_nth_unstable_by(KEPT, |a, b| b.cmp(a));
            self.by_hash.retain(|_, counted| counted.count > rare);
            self.slack += rare;
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = u64> {
        self.by_hash.values().map(|counted| counted.count)
    }

    /// The number of different texts, unless some have been forgotten.
    pub fn distinct(&self) -> Option<u64> {
        (self.slack == 0).then_some(self.by_hash.len() as u64)
    }

    pub fn slack(&self) -> u64 {
        self.slack
    }

    pub fn commonest(&self, most: usize) -> Vec<Counted> {
        let mut all = Vec::from_iter(self.by_hash.values());
        all.sort_unstable_by(|a, b| (b.count, &a.value).cmp(&(a.count, &b.value)));
        all.into_iter().take(most).cloned().collect()
    }
}
