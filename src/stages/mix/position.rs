//! Where a mix and each of its sources stand.

use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use super::choice::ChoiceState;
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

pub struct MixPosition<P, C> {
    pub(super) place: u64,
    pub(super) state: C,
    pub(super) sources: Table<SourceState<P>>,
}

impl<P, C: ChoiceState> Clone for MixPosition<P, C> {
    fn clone(&self) -> Self {
        Self {
            place: self.place,
            state: self.state.clone(),
            sources: self.sources.clone(),
        }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.place = source.place;
        self.state.clone_from(&source.state);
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
}

impl<P: Position, C: ChoiceState> Position for MixPosition<P, C> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        let (place, sources) = (self.place, self.sources.to_vec());
        let (mut counts, mut passes) = (vec![0; sources.len()], vec![None; sources.len()]);
        for (index, source) in sources.iter().enumerate() {
            source.position.encode(record)?;
            let slot = self.state.listed(index);
            (counts[slot], passes[slot]) = (source.count, source.pass);
        }
        self.state.store(record)?;
        record.mixed.push(counts);
        Stored { place, passes }.store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        let Stored { place, passes } = Stored::fetch(record)?;
        let (counts, mut sources) = (
            record.mixed.pop().unwrap_or_default(),
            self.sources.to_vec(),
        );
        let slots = self.state.fetch(record, sources.len())?;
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
        Ok(())
    }
}
