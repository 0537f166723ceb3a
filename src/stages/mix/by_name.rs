//! The choice of `mix_by_name`: weights that count items or their sizes, and may change.
//!
//! Each source has a credit, which is what its weights have promised it, less what it has given.
//! A source is drawn at random, with a chance that grows with its credit. So the shares are exact
//! in the long run, whatever the sizes, and yet lanes do not all choose alike.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::choice::{Choice, ChoiceState, Live};
use super::weight::Weight;
use crate::checkpoint::{History, Kind, OwnState, Part, Record, undo_json};
use crate::error::Result;
use crate::protocol::{Name, Properties, Scope, Tag};
use crate::rng::{Purpose, Rng, derive, digest};

const STAGE: &str = "mix_by_name";
/// A source that is this many of its average items ahead is not drawn.
const SLACK: f64 = 2.0;

type Weights = BTreeMap<String, Weight>;
type Size<T> = Arc<dyn Fn(&T) -> usize + Send + Sync>;

/// One source, as the program describes it.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) name: String,
    /// Its place in the program's list.
    pub(crate) listed: usize,
    pub(crate) weight: Weight,
    /// The `version` tags in it.
    pub(crate) versions: Vec<String>,
}

pub struct ByName<T> {
    /// In the order of their names, so that the order of the program's list means nothing.
    entries: Arc<Vec<Entry>>,
    pub(crate) size: Option<Size<T>>,
    world_size: u64,
    key: u64,
    /// How many copies of the mix there are in the whole job.
    copies: u64,
    /// Each source's weight at the last pick, or zero if it has run out.
    weights: Vec<f64>,
}

impl<T> Clone for ByName<T> {
    fn clone(&self) -> Self {
        Self {
            entries: self.entries.clone(),
            size: self.size.clone(),
            weights: self.weights.clone(),
            ..*self
        }
    }
}

impl<T> ByName<T> {
    pub(crate) fn new(entries: Vec<Entry>, world_size: usize) -> Self {
        Self {
            weights: vec![0.0; entries.len()],
            entries: entries.into(),
            size: None,
            world_size: world_size as u64,
            key: 0,
            copies: 1,
        }
    }

    pub(crate) fn ramp(&mut self, name: &str, over: &Range<u64>, to: f64) -> Result<(), String> {
        let mut entries = Arc::make_mut(&mut self.entries).iter_mut();
        let entry = entries.find(|entry| entry.name == name);
        let entry = entry.ok_or_else(|| format!("the mix has no source {name:?} to ramp"))?;
        match entry.weight.ramp(over, to) {
            true => Ok(()),
            false => Err(format!(
                "source {name}: the ramp over {over:?} must run forwards, and after its other ramps"
            )),
        }
    }

    fn fault(&self) -> Option<String> {
        let mut times = Vec::new();
        for (index, Entry { name, weight, .. }) in self.entries.iter().enumerate() {
            if name.is_empty() || name.contains('/') {
                return Some(format!("a source needs a name with no `/`, not {name:?}"));
            }
            if index > 0 && self.entries[index - 1].name == *name {
                return Some(format!("two sources are named {name}"));
            }
            for (time, weight) in weight.points() {
                if !(0.0..1e300).contains(&weight) {
                    return Some(format!(
                        "the weight of source {name} must be zero or more, and finite, not {weight}"
                    ));
                }
                times.push(time);
            }
        }
        let is_idle = |&time: &u64| {
            self.entries
                .iter()
                .all(|entry| entry.weight.at(time) == 0.0)
        };
        let idle = times.into_iter().filter(is_idle).min();
        idle.map(|time| match time {
            0 => "some source must have a weight above zero".to_owned(),
            _ => format!("the ramps leave no source with a weight above zero at {time}"),
        })
    }
}

/// What one source has given, over all epochs.
#[derive(Clone, Copy, Default)]
struct Account {
    credit: f64,
    size: u64,
}

pub struct Accounts {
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
        self.accounts.clone_from(&source.accounts);
        self.history.clone_from(&source.history);
    }
}

impl ChoiceState for Accounts {
    fn listed(&self, source: usize) -> usize {
        self.entries[source].listed
    }

    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        let mut listed = Vec::from_iter(self.entries.iter().zip(&self.accounts));
        listed.sort_by_key(|(entry, _)| entry.listed);
        // These go with the counts, which outlast a pass of a stage after this one.
        record
            .mixed
            .push(listed.iter().map(|(_, account)| account.size).collect());
        self.history.store(record, false)?;
        let stored = Stored {
            names: listed.iter().map(|(entry, _)| entry.name.clone()).collect(),
            credits: listed.iter().map(|(_, account)| account.credit).collect(),
        };
        stored.store(record)
    }

    fn fetch(&mut self, record: &mut Record, _: usize) -> serde_json::Result<Vec<Option<usize>>> {
        let Stored { names, credits } = Stored::fetch(record)?;
        self.history = History::fetch(record, false)?;
        let sizes = record.mixed.pop().unwrap_or_default();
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

impl<T: 'static> Choice<T> for ByName<T> {
    type State = Accounts;

    fn properties(&self, mut sources: Vec<Properties>, end: &str) -> Properties {
        for (source, entry) in sources.iter_mut().zip(&*self.entries) {
            let tags = entry.versions.iter().filter(|tag| !tag.is_empty());
            for tag in tags {
                source
                    .fingerprint
                    .push(Part::new("version").with("tag", tag));
            }
            source.fingerprint.put_in_source(&entry.name);
        }
        let mut properties = Properties::joined("mix", sources);
        // Later stages must draw the same numbers whatever sources are added. `took` rekeys each
        // item, so they do not repeat those of the sources.
        properties.random_stages = 0;
        if self.size.is_some() {
            properties = properties.uneven("weigh_by");
        }
        let weights = self
            .entries
            .iter()
            .map(|entry| (&entry.name, &entry.weight));
        let weights = serde_json::json!(BTreeMap::from_iter(weights));
        let part = Part::new(STAGE)
            .with(Kind::Mix.setting(), weights)
            .with(
                "unit",
                if self.size.is_some() {
                    "sizes"
                } else {
                    "items"
                },
            )
            .with("end", end)
            .with("algorithm", 1);
        let (part, fault) = (properties.tie_to_world(part), self.fault());
        properties
            .then(part)
            .changeable(Kind::Mix, undo_json(Kind::Mix))
            .config_error_if(fault.is_some(), || fault.unwrap_or_default())
    }

    fn start_state(&self) -> Accounts {
        Accounts {
            entries: self.entries.clone(),
            accounts: SmallVec::from_elem(Account::default(), self.entries.len()),
            history: History::default(),
        }
    }

    fn id(&self, source: usize) -> u64 {
        digest(0, self.entries[source].name.as_bytes())
    }

    fn label(&self, source: usize) -> String {
        self.entries[source].name.clone()
    }

    fn begin_epoch(&mut self, scope: &Scope) {
        self.key = scope.epoch_key(Purpose::Order);
        self.copies = self.world_size * scope.all_lanes as u64;
    }

    fn pick(&mut self, place: u64, state: &Accounts, live: &[Live]) -> Option<usize> {
        let total: u64 = state.accounts.iter().map(|account| account.size).sum();
        let (time, earlier) = (total.saturating_mul(self.copies), state.history.value());
        self.weights.fill(0.0);
        let chances = live.iter().map(|&Live { source, count }| {
            let (entry, account) = (&self.entries[source], state.accounts[source]);
            let weight = earlier.map_or(Some(&entry.weight), |then| then.get(&entry.name));
            self.weights[source] = weight.map_or(0.0, |weight| weight.at(time));
            // A source that has given nothing is taken to have small items, so it is soon tried.
            let mean = (account.size as f64 / count.max(1) as f64).max(1.0);
            let eagerness = (1.0 + account.credit / (SLACK * mean)).clamp(1e-9, 1e6);
            self.weights[source] / mean * eagerness
        });
        let chances = SmallVec::<[f64; 8]>::from_iter(chances);
        let mut left = Rng::new(derive(self.key, place)).f64() * chances.iter().sum::<f64>();
        let found = chances.iter().position(|chance| {
            left -= chance;
            left < 0.0
        });
        found.or_else(|| {
            live.iter()
                .rposition(|live| self.weights[live.source] > 0.0)
        })
    }

    fn took(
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
        for (account, &weight) in state.accounts.iter_mut().zip(&self.weights) {
            if weight == 0.0 {
                shared += std::mem::take(&mut account.credit);
            }
        }
        let total: f64 = self.weights.iter().sum();
        for (account, weight) in state.accounts.iter_mut().zip(&self.weights) {
            account.credit += shared * (weight / total);
        }
        state.history.tick();
        Ok(())
    }

    fn end_epoch(&self, state: &mut Accounts) {
        state.history.tick();
    }
}
