//! Where a mix and each of its sources stand.

use serde::de::Error as _;
use serde::{Deserialize, Serialize};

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
    pub(super) sources: Table<SourceState<P>>,
}

impl<P> Clone for MixPosition<P> {
    fn clone(&self) -> Self {
        let (place, sources) = (self.place, self.sources.clone());
        Self { place, sources }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.place = source.place;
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

impl<P: Position> Position for MixPosition<P> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        let (place, sources) = (self.place, self.sources.to_vec());
        for source in &sources {
            source.position.encode(record)?;
        }
        record
            .mixed
            .push(sources.iter().map(|source| source.count).collect());
        let passes = sources.iter().map(|source| source.pass).collect();
        Stored { place, passes }.store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        let Stored { place, passes } = Stored::fetch(record)?;
        let (counts, mut sources) = (
            record.mixed.pop().unwrap_or_default(),
            self.sources.to_vec(),
        );
        if [counts.len(), passes.len()] != [sources.len(); 2] {
            return Err(serde_json::Error::custom(
                "a mix has another number of sources",
            ));
        }
        for (index, source) in sources.iter_mut().enumerate().rev() {
            (source.pass, source.count) = (passes[index], counts[index]);
            source.position.decode(record)?;
        }
        (self.place, self.sources) = (place, Table::new(sources));
        Ok(())
    }
}
