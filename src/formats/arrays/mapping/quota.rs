//! Keeps the process well within the kernel's limits on mappings and on descriptors.
//!
//! At the limit on mappings the allocator fails too, and the process aborts.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many more files the process may map. It starts at half of the kernel's limit, which leaves
/// the rest to the allocator, threads and libraries.
static MAPPINGS: LazyLock<AtomicUsize> = LazyLock::new(|| {
    const LINUX_DEFAULT: usize = 65_530;
    let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count");
    let limit = limit.ok().and_then(|limit| limit.trim().parse().ok());
    AtomicUsize::new(limit.unwrap_or(LINUX_DEFAULT) / 2)
});

/// How many more mapped files may stay open, which makes checking them cheaper.
static DESCRIPTORS: AtomicUsize = AtomicUsize::new(16);

/// How many files one data set may map: half of what is spare, so that later ones get some too.
pub(in crate::formats) fn allowance() -> usize {
    MAPPINGS.load(Relaxed).div_ceil(2)
}

/// One of the spare mappings or descriptors. Dropping it gives that back.
pub(super) struct Permit(&'static AtomicUsize);

impl Permit {
    pub(super) fn for_mapping() -> Option<Self> {
        Self::take(&MAPPINGS)
    }

    pub(super) fn for_descriptor() -> Option<Self> {
        Self::take(&DESCRIPTORS)
    }

    fn take(spare: &'static AtomicUsize) -> Option<Self> {
        let taken = spare.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(1));
        taken.ok().map(|_| Self(spare))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}
