//! The key of `keep_groups`, without the types of its records.

use std::any::{Any, TypeId};
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::frames::Frames;
use super::held::{Held, Unpacked};
use crate::error::Result;

type Hashes = dyn Fn(&dyn Held, &[u32]) -> Vec<Result<u64>> + Send + Sync;

#[derive(Clone)]
pub(super) struct Key {
    hashes: Arc<Hashes>,
    /// Equal only for keys that are the same function, so that lanes can share one scan.
    identity: (TypeId, u64),
}

impl Key {
    pub(super) fn new<R: Frames, K: Hash, C>(key: C) -> Self
    where
        C: Fn(&R::Item) -> K + Send + Sync + 'static,
    {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        // What a closure has captured cannot be compared.
        let instance = match size_of::<C>() {
            0 => 0,
            _ => NEXT.fetch_add(1, Relaxed),
        };
        let hashes = move |held: &dyn Held, rows: &[u32]| {
            let held = (held as &dyn Any).downcast_ref::<R::Held>();
            let held = held.expect("a format reads its own windows");
            let (picks, mut items) = (rows.iter().map(|&row| (held, row)), Unpacked::new());
            R::unpack(&Vec::from_iter(picks), &mut items);
            let hash = |item| BuildHasherDefault::<DefaultHasher>::new().hash_one(key(&item));
            let hashes = (items.into_iter())
                .map(|(at, item)| item.map(hash).map_err(|error| at.annotate(error)));
            hashes.collect()
        };
        Self {
            hashes: Arc::new(hashes),
            identity: (TypeId::of::<C>(), instance),
        }
    }

    /// Decodes these `rows`, and hashes the key of each.
    pub(super) fn hashes(&self, held: &dyn Held, rows: &[u32]) -> Vec<Result<u64>> {
        (self.hashes)(held, rows)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity.fmt(f)
    }
}
