//! `JpegIndex`, which keeps the marks of each JPEG so that it is skimmed only once.

mod disk;
mod key;

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use disk::Disk;
pub(super) use key::Key;

use crate::error::{Place, Result, require_local, unreadable};
use crate::sync::Mutex;

/// What an entry is counted as in memory, besides its marks: its key, its place in the map, and its
/// allocation. On disk it takes half of that.
pub(super) const ENTRY_OVERHEAD: usize = 64;

/// Remembers where the parts of each JPEG start, so that later crops are decoded without reading
/// the rest.
///
/// Give it to [`Transform::jpeg_index`](super::Transform::jpeg_index). It fills as files are decoded, with
/// about 3% of their size or less, and it changes no pixel, error or checkpoint. A file is known by a
/// hash of its bytes, so it may come from a folder, a shard or a table, and may change at any time.
///
/// The first files to be seen stay. Once the budget is spent, the rest are decoded as without an
/// index, because under a shuffle eviction would gain nothing. Clones share the index.
///
/// What it saves is the [skim](super::Transform#decoding-only-the-crop) that finds a file's blocks.
/// A file of under 2.5 kB gets no entry. A run may be restored with or without an index.
///
/// ```no_run
/// use feedrail::prelude::*;
/// use feedrail::vision::{ImageFolder, JpegIndex, Transform};
///
/// let index = JpegIndex::on_disk("/scratch/jpeg-index", 8 << 30)?;
/// let images = ImageFolder::open("train")?.shuffle().epochs(90).pipeline()
///     .augment::<u8>(Transform::random_resized_crop(224).jpeg_index(index));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone)]
pub struct JpegIndex(Arc<Store>);

enum Store {
    Memory(Mutex<Memory>),
    Disk(Disk),
}

struct Memory {
    entries: HashMap<Key, Arc<[u8]>>,
    bytes: u64,
    max_bytes: u64,
}

impl JpegIndex {
    /// Creates an empty index, which will take up to `max_bytes` of memory.
    pub fn new(max_bytes: u64) -> Self {
        let memory = Memory {
            entries: HashMap::new(),
            bytes: 0,
            max_bytes,
        };
        Self(Arc::new(Store::Memory(Mutex::new(memory))))
    }

    /// Opens or creates an index of up to `max_bytes` in `folder`, on a local disk.
    ///
    /// Processes may share it, and each sees what the others add. Give them all the same budget, as
    /// it also bounds what each reads. Each keeps about 50 bytes of memory for an entry. An entry
    /// that is damaged is ignored, and made again if the budget has room. If the folder cannot be
    /// written, or the disk is full, there is a warning and no new entries.
    ///
    /// Only its owner can read it, unless others may write to `folder` and that is not sticky.
    ///
    /// The disk must be local because the index relies on atomic appends. Each process may pass the
    /// budget by one entry. A foreign entry is treated as a damaged one. Nothing is evicted, so
    /// delete the folder to start afresh.
    ///
    /// # Errors
    ///
    /// If the index can neither be opened nor created.
    pub fn on_disk(folder: impl AsRef<Path>, max_bytes: u64) -> Result<Self> {
        require_local(folder.as_ref())?;
        let disk = Disk::open(folder.as_ref(), max_bytes).map_err(|cause| {
            let error = unreadable(cause).context("cannot open the JPEG index");
            error.at(Place::file(folder.as_ref()))
        })?;
        Ok(Self(Arc::new(Store::Disk(disk))))
    }

    /// How much of its budget it has used.
    pub fn cached_bytes(&self) -> u64 {
        match &*self.0 {
            Store::Memory(memory) => memory.lock().bytes,
            Store::Disk(disk) => disk.bytes().unwrap_or(0),
        }
    }

    /// Returns the entry of a file, which must have this length.
    pub(super) fn get(&self, key: Key, len: usize) -> Option<Arc<[u8]>> {
        let entry = match &*self.0 {
            Store::Memory(memory) => memory.lock().entries.get(&key).cloned(),
            Store::Disk(disk) => disk.get(key, len).map(Arc::from),
        };
        entry.filter(|entry| entry.len() == len)
    }

    /// Keeps an entry, if the budget has room for it.
    pub(super) fn insert(&self, key: Key, entry: Vec<u8>) {
        match &*self.0 {
            Store::Memory(memory) => {
                let mut memory = memory.lock();
                let bytes = memory.bytes + (entry.len() + ENTRY_OVERHEAD) as u64;
                if bytes <= memory.max_bytes && memory.entries.insert(key, entry.into()).is_none() {
                    memory.bytes = bytes;
                }
            }
            Store::Disk(disk) => disk.insert(key, &entry),
        }
    }
}

impl fmt::Debug for JpegIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JpegIndex({} bytes)", self.cached_bytes())
    }
}
