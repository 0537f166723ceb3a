//! Finds where groups of neighbours start, and whether a key comes back.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// The groups of some records so far, by the hashes of their keys.
#[derive(Default)]
pub(super) struct Grouping {
    /// The first record of each.
    starts: HashMap<u64, u64>,
    last: Option<u64>,
}

/// Two records with one key, between which there is another.
pub(super) struct Apart(pub(super) [u64; 2]);

impl Grouping {
    /// Notes a record that follows all those so far. Returns whether it starts a group.
    #[inline]
    pub(super) fn note(&mut self, key: u64, record: u64) -> Result<bool, Apart> {
        if self.last.replace(key) == Some(key) {
            return Ok(false);
        }
        match self.starts.entry(key) {
            Entry::Occupied(first) => Err(Apart([*first.get(), record])),
            Entry::Vacant(slot) => {
                slot.insert(record);
                Ok(true)
            }
        }
    }
}
