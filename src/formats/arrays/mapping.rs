//! Maps files into memory, and keeps the process well within the kernel's limit on mappings.
//!
//! At that limit the allocator fails too, and the process aborts.

#![allow(unsafe_code, reason = "mapping a file is unsafe")]

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use memmap2::{Mmap, MmapOptions};

use crate::error::Result;
use crate::io::DataFile;

/// How many more files the process may map. It starts at half of the kernel's limit, which leaves
/// the rest to the allocator, threads and libraries.
static SPARE: LazyLock<AtomicUsize> = LazyLock::new(|| {
    const LINUX_DEFAULT: usize = 65_530;
    let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count");
    let limit = limit.ok().and_then(|limit| limit.trim().parse().ok());
    AtomicUsize::new(limit.unwrap_or(LINUX_DEFAULT) / 2)
});

/// How many files one data set may map: half of what is spare, so that later ones get some too.
pub(in crate::formats) fn allowance() -> usize {
    SPARE.load(Relaxed).div_ceil(2)
}

/// Maps a local file. Returns `None` if no mapping is spare, or the file system cannot map.
pub(in crate::formats) fn map(file: &DataFile) -> Result<Option<Bytes>> {
    let Some(permit) = Permit::take() else {
        return Ok(None);
    };
    let handle = file.open_local()?;
    // SAFETY: the readers' docs require that a mapped file does not change, and offer `unmapped`.
    let map = unsafe { MmapOptions::new().len(file.size as usize).map(&handle) };
    Ok(map.ok().map(|map| {
        Bytes::from_owner(Mapping {
            map,
            _permit: permit,
        })
    }))
}

struct Mapping {
    map: Mmap,
    _permit: Permit,
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.map
    }
}

/// One of the spare mappings. Dropping it gives that back.
struct Permit;

impl Permit {
    fn take() -> Option<Self> {
        let taken = SPARE.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(1));
        taken.ok().map(|_| Self)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        SPARE.fetch_add(1, Relaxed);
    }
}
