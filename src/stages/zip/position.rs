//! Where a zip and its two inputs stand.

use serde::{Deserialize, Serialize};

use super::lines::LastLines;
use crate::checkpoint::{OwnState, Position, Record};

/// The zip's own entry in a checkpoint.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Pairing {
    /// The second input's epoch. It is `None` in a start position, where it equals the zip's.
    #[serde(rename = "pass")]
    pub(super) pass: Option<u64>,
    /// How many bad samples the second input has given since its position, which can only be saved
    /// after an item. A restore reads them again, and must not pair them again.
    #[serde(rename = "spent")]
    pub(super) spent: u64,
    /// The second input has run out, and that has ended the zip.
    #[serde(rename = "ended")]
    pub(super) ended: bool,
    #[serde(
        rename = "lines",
        default,
        skip_serializing_if = "LastLines::are_unknown"
    )]
    pub(super) lines: LastLines,
}

pub struct ZipPosition<A, B> {
    pub(super) pairing: Pairing,
    pub(super) first: A,
    pub(super) second: B,
}

impl<A: Clone, B: Clone> Clone for ZipPosition<A, B> {
    fn clone(&self) -> Self {
        Self {
            pairing: self.pairing,
            first: self.first.clone(),
            second: self.second.clone(),
        }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.pairing = source.pairing;
        self.first.clone_from(&source.first);
        self.second.clone_from(&source.second);
    }
}

impl<A: Position, B: Position> Position for ZipPosition<A, B> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        self.first.encode(record)?;
        self.second.encode(record)?;
        self.pairing.store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        self.pairing = Pairing::fetch(record)?;
        self.second.decode(record)?;
        self.first.decode(record)
    }
}
