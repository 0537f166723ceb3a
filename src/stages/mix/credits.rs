//! How a mix chooses the source of each item, by weights that count items or their sizes.
//!
//! Each source has a credit, which is what its weights have promised it, less what it has given.
//! A source is drawn at random, with a chance that grows with its credit. So the shares are exact
//! in the long run, whatever the sizes, and yet lanes do not all choose alike.

use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::recipe::{Entry, Recipe, Size, Weights};
use super::weight::Weight;
use crate::checkpoint::{History, OwnState, Record};
use crate::error::Result;
use crate::protocol::{Name, Scope, Tag};
use crate::rng::{Purpose, Rng, derive};

/// The totals that say how many items came from each source of a mix. A mix by name puts their sizes
/// first.
pub(crate) const MIXED: &str = "mixed";

/// A source that is this many of its average items ahead is not drawn.
const SLACK: f64 = 2.0;

/// A source that has not run out.
#[derive(Clone, Copy)]
pub(super) struct Live {
    pub(super) source: usize,
    /// How many items it has given, over all epochs.
    pub(super) count: u64,
}

/// What one source has given, over all epochs.
#[derive(Clone, Copy, Default)]
struct Account {
    credit: f64,
    size: u64,
}

pub(super) struct Accounts {
    entries: Arc<Vec<Entry>>,
    accounts: SmallVec<[Account; 8]>,
    /// It ticks with each item, and each epoch's end.
    history: History<Weights>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    #[serde(rename = "names")]
    names: Vec<String>,
    #[serde(rename = "credits")]
    credits: Vec<f64>,
}

impl Clone for Accounts {
    fn clone(&self) -> Self {
        Self {
            entries: self.entries.clone(),
            accounts: self.accounts.clone(),
            history: self.history.clone(),
        }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        if !Arc::ptr_eq(&self.entries, &source.entries) {
            self.entries = source.entries.clone();
        }
        match self.accounts.len() == source.accounts.len() {
            true => self.accounts.copy_from_slice(&source.accounts),
            false => self.accounts.clone_from(&source.accounts),
        }
        self.history.clone_from(&source.history);
    }
}

impl Accounts {
    pub(super) fn new(entries: &Arc<Vec<Entry>>) -> Self {
        Self {
            entries: entries.clone(),
            accounts: SmallVec::from_elem(Account::default(), entries.len()),
            history: History::default(),
        }
    }

    pub(super) fn end_epoch(&mut self) {
        self.history.tick();
    }

    /// A source's place in the program's list, which is its place in the stored lists.
    pub(super) fn listed(&self, source: usize) -> usize {
        self.entries[source].listed
    }

    pub(super) fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        let mut listed = Vec::from_iter(self.entries.iter().zip(&self.accounts));
        listed.sort_by_key(|(entry, _)| entry.listed);
        // These go with the counts, which outlast a pass of a stage after this one.
        let sizes = listed.iter().map(|(_, account)| account.size);
        record.push_total(MIXED, Vec::from_iter(sizes));
        self.history.store(record, false)?;
        let stored = Stored {
            names: listed.iter().map(|(entry, _)| entry.name.clone()).collect(),
            credits: listed.iter().map(|(_, account)| account.credit).collect(),
        };
        stored.store(record)
    }

    /// Returns the place of each source in the stored lists, or `None` for a new one.
    pub(super) fn fetch(&mut self, record: &mut Record) -> serde_json::Result<Vec<Option<usize>>> {
        let Stored { names, credits } = Stored::fetch(record)?;
        self.history = History::fetch(record, false)?;
        let sizes: Vec<u64> = record.pop_total(MIXED).unwrap_or_default();
        if [credits.len(), sizes.len()] != [names.len(); 2] {
            return Err(serde_json::Error::custom("a mix lacks some of its counts"));
        }
        let find = |entry: &Entry| names.iter().position(|name| *name == entry.name);
        let slots = Vec::from_iter(self.entries.iter().map(find));
        for (account, slot) in self.accounts.iter_mut().zip(&slots) {
            let (credit, size) = slot.map_or((0.0, 0), |slot| (credits[slot], sizes[slot]));
            *account = Account { credit, size };
        }
        Ok(slots)
    }
}

/// The factor on the chance of a source that is this many times its slack behind.
#[inline]
fn eagerness(behind: f64) -> f64 {
    (1.0 + behind).clamp(1e-9, 1e6)
}

/// Draws the sources of one epoch.
pub(super) struct Credits<T> {
    entries: Arc<Vec<Entry>>,
    size: Option<Size<T>>,
    key: u64,
    /// How many copies of the mix there are in the whole job.
    copies: u64,
    has_ramps: bool,
    /// How many sources were live when the next three were set, if they hold until that changes.
    weighed_for: Option<usize>,
    /// Each source's weight at the last pick, or zero if it has run out.
    weights: Vec<f64>,
    /// Each of those weights, divided by their sum.
    shares: Vec<f64>,
    /// The sources whose weight is zero.
    resting: Vec<usize>,
    /// Each live source's chance at the last pick.
    chances: Vec<f64>,
}

impl<T> Credits<T> {
    pub(super) fn new(recipe: &Recipe<T>, scope: &Scope) -> Self {
        Self {
            entries: recipe.entries.clone(),
            size: recipe.size.clone(),
            key: scope.epoch_key(Purpose::Order),
            copies: (recipe.world_size * scope.copies.all_lanes) as u64,
            has_ramps: (recipe.entries.iter())
                .any(|entry| matches!(entry.weight, Weight::Points(_))),
            weighed_for: None,
            weights: vec![0.0; recipe.entries.len()],
            shares: Vec::new(),
            resting: Vec::new(),
            chances: Vec::new(),
        }
    }

    fn weigh(&mut self, state: &Accounts, live: &[Live]) {
        let given: u64 = state.accounts.iter().map(|account| account.size).sum();
        let (time, earlier) = (given.saturating_mul(self.copies), state.history.value());
        self.weights.fill(0.0);
        for &Live { source, .. } in live {
            let entry = &self.entries[source];
            let weight = earlier.map_or(Some(&entry.weight), |then| then.get(&entry.name));
            self.weights[source] = weight.map_or(0.0, |weight| weight.at(time));
        }
        let total: f64 = self.weights.iter().sum();
        self.shares.clear();
        self.shares
            .extend(self.weights.iter().map(|weight| weight / total));
        self.resting.clear();
        let sources = 0..self.weights.len();
        self.resting
            .extend(sources.filter(|&source| self.weights[source] == 0.0));
        self.weighed_for = (!self.has_ramps && earlier.is_none()).then_some(live.len());
    }

    /// Which of `live` gives the item at `place`, if any has a weight. The same arguments give the
    /// same answer.
    pub(super) fn pick(&mut self, place: u64, state: &Accounts, live: &[Live]) -> Option<usize> {
        if self.weighed_for != Some(live.len()) {
            self.weigh(state, live);
        }
        self.chances.resize(live.len(), 0.0);
        let (accounts, weights, mut total) = (&state.accounts[..], &self.weights[..], 0.0);
        let counts_items = self.size.is_none();
        for (chance, &Live { source, count }) in self.chances.iter_mut().zip(live) {
            let (weight, Account { credit, size }) = (weights[source], accounts[source]);
            *chance = if counts_items {
                weight * eagerness(credit / SLACK)
            } else {
                // A source that has given nothing is taken to have small items, so it is soon tried.
                let mean = (size as f64 / count.max(1) as f64).max(1.0);
                weight / mean * eagerness(credit / (SLACK * mean))
            };
            total += *chance;
        }
        let mut left = Rng::new(derive(self.key, place)).f64() * total;
        let found = self.chances.iter().position(|chance| {
            left -= chance;
            left < 0.0
        });
        found.or_else(|| {
            live.iter()
                .rposition(|live| self.weights[live.source] > 0.0)
        })
    }

    /// Notes the item that came of the last pick.
    pub(super) fn took(
        &self,
        state: &mut Accounts,
        stage: &Name,
        source: usize,
        (tag, item): (&mut Tag, &T),
    ) -> Result<()> {
        let size = match &self.size {
            // An empty item counts too, or a source of nothing else would be drawn for ever.
            Some(size) => tag.catch_panic(stage, || size(item))?.max(1) as u64,
            None => 1,
        };
        tag.key = Purpose::Source.key(tag.key, 0);
        let taken = &mut state.accounts[source];
        (taken.credit, taken.size) = (taken.credit - size as f64, taken.size.saturating_add(size));
        // The credits add up to zero, so a source with no weight hands its own to the others.
        let mut shared = size as f64;
        for &source in &self.resting {
            shared += std::mem::take(&mut state.accounts[source].credit);
        }
        for (account, share) in state.accounts.iter_mut().zip(&self.shares) {
            account.credit += shared * share;
        }
        state.history.tick();
        Ok(())
    }
}
