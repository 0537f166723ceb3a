//! Where a mix and each of its sources stand.

use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use super::credits::{Accounts, MIXED};
use super::earlier::Upgrade;
use crate::checkpoint::{OwnState, Position, Record, Table};

pub(super) struct SourceState<P> {
    /// It is `None` once the source is exhausted.
    pub(super) pass: Option<u64>,
    /// How many items came from it, over all epochs.
    pub(super) count: u64,
    pub(super) position: P,
}

impl<P> SourceState<P> {
    pub(super) fn new(position: P, count: u64) -> Self {
        let pass = Some(0);
        Self {
            pass,
            count,
            position,
        }
    }
}

impl<P: Clone> Clone for SourceState<P> {
    fn clone(&self) -> Self {
        let position = self.position.clone();
        Self { position, ..*self }
    }

    fn clone_from(&mut self, source: &Self) {
        (self.pass, self.count) = (source.pass, source.count);
        self.position.clone_from(&source.position);
    }
}

pub struct MixPosition<P> {
    pub(super) place: u64,
    /// The earlier choice by strata keeps none.
    pub(super) accounts: Option<Accounts>,
    pub(super) upgrade: Option<Upgrade>,
    /// How many sources the run began with. Their shuffles are sized by it, so a new one leaves it.
    pub(super) began_with: usize,
    pub(super) sources: Table<SourceState<P>>,
}

impl<P> Clone for MixPosition<P> {
    fn clone(&self) -> Self {
        Self {
            place: self.place,
            accounts: self.accounts.clone(),
            upgrade: self.upgrade,
            began_with: self.began_with,
            sources: self.sources.clone(),
        }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        (self.place, self.upgrade) = (source.place, source.upgrade);
        self.began_with = source.began_with;
        self.accounts.clone_from(&source.accounts);
        self.sources.clone_from(&source.sources);
    }
}

/// The mix's own entry in a checkpoint.
#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    #[serde(rename = "place")]
    place: u64,
    #[serde(rename = "passes")]
    passes: Vec<Option<u64>>,
    #[serde(rename = "upgrade", default, skip_serializing_if = "Option::is_none")]
    upgrade: Option<Upgrade>,
    /// It is left out until a source is added.
    #[serde(
        rename = "began_with",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    began_with: Option<usize>,
}

impl<P: Position> Position for MixPosition<P> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        let (accounts, sources) = (self.accounts.as_ref(), self.sources.to_vec());
        let (mut counts, mut passes) = (vec![0; sources.len()], vec![None; sources.len()]);
        for (index, source) in sources.iter().enumerate() {
            source.position.encode(record)?;
            let slot = accounts.map_or(index, |accounts| accounts.listed(index));
            (counts[slot], passes[slot]) = (source.count, source.pass);
        }
        if let Some(accounts) = accounts {
            accounts.store(record)?;
        }
        record.push_total(MIXED, counts);
        let stored = Stored {
            place: self.place,
            passes,
            upgrade: self.upgrade,
            began_with: Some(self.began_with).filter(|&count| count != sources.len()),
        };
        stored.store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        let Stored {
            place,
            passes,
            upgrade,
            began_with,
        } = Stored::fetch(record)?;
        let (counts, mut sources) = (
            record.pop_total::<Vec<u64>>(MIXED).unwrap_or_default(),
            self.sources.to_vec(),
        );
        let slots = match &mut self.accounts {
            Some(accounts) => accounts.fetch(record)?,
            None => (0..sources.len()).map(Some).collect(),
        };
        if [counts.len(), passes.len()] != [slots.iter().flatten().count(); 2] {
            return Err(serde_json::Error::custom(
                "a mix has another number of sources",
            ));
        }
        for (source, slot) in sources.iter_mut().zip(slots).rev() {
            if let Some(slot) = slot {
                (source.pass, source.count) = (passes[slot], counts[slot]);
                source.position.decode(record)?;
            }
        }
        (self.place, self.sources) = (place, Table::new(sources));
        self.upgrade = upgrade.or(self.upgrade);
        self.began_with = began_with.unwrap_or(passes.len()).max(1);
        Ok(())
    }
}
