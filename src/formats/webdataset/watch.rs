//! Warns of a shard that was packed so that its samples are split or incomplete.

use std::collections::HashSet;
use std::sync::Arc;

use super::draft::Link;
use crate::error::warning;
use crate::io::DataFile;
use crate::rng::digest;

/// How many keys are remembered. Their table takes 144 KiB.
const MAX_KEYS: usize = 14_000;

/// Raises each warning once for an open shard.
pub(super) struct Watch {
    file: Arc<DataFile>,
    /// The hashes of earlier keys. It is `None` once one has come back.
    keys: Option<HashSet<u64>>,
    /// Only hashes up to this are remembered. It is halved when they become too many, so that they
    /// stay a sample of the whole shard, and a key is noticed however late it comes back.
    ceiling: u64,
    has_seen_link: bool,
}

impl Watch {
    pub(super) fn new(file: Arc<DataFile>) -> Self {
        Self {
            file,
            keys: Some(HashSet::new()),
            ceiling: u64::MAX,
            has_seen_link: false,
        }
    }

    /// Takes in the key of each run of members.
    pub(super) fn see_key(&mut self, key: &str) {
        let hash = digest(0, key.as_bytes());
        let Some(keys) = self.keys.as_mut().filter(|_| hash <= self.ceiling) else {
            return;
        };
        if !keys.insert(hash) {
            self.keys = None;
            warning!(
                "{}: the key {key:?} came back after others, so its files make separate samples; a \
                 sample's files must be adjacent, as `tar --sort=name` packs them",
                self.file.path.display()
            );
        } else if keys.len() == MAX_KEYS {
            self.ceiling /= 2;
            *keys = keys.drain().filter(|&hash| hash <= self.ceiling).collect();
        }
    }

    pub(super) fn see_link(&mut self, link: &Link) {
        if !std::mem::replace(&mut self.has_seen_link, true) {
            warning!("{}: {}", self.file.path.display(), link.description);
        }
    }

    pub(super) fn warn_of_no_sample(&self) {
        warning!(
            "{} holds no sample; its members must be regular files with names like `key.field`",
            self.file.path.display()
        );
    }
}
