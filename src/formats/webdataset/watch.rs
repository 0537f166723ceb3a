//! Notices a shard that was packed so that the files of one sample lie apart.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{Result, unreadable};
use crate::io::DataFile;
use crate::rng::digest;

/// How many keys a table remembers. It then takes 400 KiB.
const MAX_KEYS: usize = 14_000;

/// Adjacent members that have one key.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    start: u64,
    /// A hash of the names of its fields, in any order.
    fields: u64,
}

impl Run {
    pub(super) fn at(start: u64) -> Self {
        Self { start, fields: 0 }
    }

    pub(super) fn add(&mut self, field: &str) {
        self.fields = self.fields.wrapping_add(digest(0, field.as_bytes()));
    }
}

/// The first run that was seen of each key, by the key's hash.
#[derive(Debug, Default)]
pub(super) struct Keys {
    runs: HashMap<u64, Run>,
    /// Only hashes with this many leading zeros are remembered. It rises when they become too
    /// many, so that they stay an even sample, and a key is noticed however late it comes back.
    rarity: u32,
}

impl Keys {
    /// Notes `run`, and returns whether it is a part of a sample that has another part elsewhere.
    ///
    /// Runs with the same fields are whole samples that share a key, as where shards are joined.
    fn is_split(&mut self, hash: u64, run: Run) -> bool {
        if hash.leading_zeros() < self.rarity {
            return false;
        }
        let first = *self.runs.entry(hash).or_insert(run);
        if self.runs.len() >= MAX_KEYS {
            self.rarity += 1;
            let all = self.runs.drain();
            self.runs = (all.filter(|(hash, _)| hash.leading_zeros() >= self.rarity)).collect();
        }
        first.start != run.start && first.fields != run.fields
    }
}

/// Looks at the keys of one open shard, or block of one.
pub(super) struct Watch {
    /// It makes the hashes of one key in two shards differ.
    seed: u64,
    own: Keys,
    /// The keys of all blocks, as the reader of one would rarely meet both parts of a sample.
    shared: Option<Arc<Mutex<Keys>>>,
    /// The rarity of `shared` when it was last locked, so that most keys need no lock.
    shared_rarity: u32,
}

impl Watch {
    pub(super) fn new(file: &DataFile, shared: Option<Arc<Mutex<Keys>>>) -> Self {
        Self {
            seed: digest(0, file.path.as_os_str().as_encoded_bytes()),
            own: Keys::default(),
            shared,
            shared_rarity: 0,
        }
    }

    pub(super) fn check(&mut self, key: &str, run: Run) -> Result<()> {
        let hash = digest(self.seed, key.as_bytes());
        let mut is_split = self.own.is_split(hash, run);
        if let Some(shared) = &self.shared
            && hash.leading_zeros() >= self.shared_rarity
        {
            let mut keys = shared.lock().unwrap_or_else(PoisonError::into_inner);
            is_split |= keys.is_split(hash, run);
            self.shared_rarity = keys.rarity;
        }
        if !is_split {
            return Ok(());
        }
        // A block that was cut inside a member shows that member's own members.
        let nested = match self.shared {
            Some(_) => ". If the members are archives themselves, use `shard(rank)`",
            None => "",
        };
        Err(unreadable(format!(
            "the files of this key lie apart, so they would make several incomplete samples; pack \
             the shard with `tar --sort=name`, or take them as they are with \
             `as_written`{nested}"
        )))
    }
}
