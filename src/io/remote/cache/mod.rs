//! Keeps downloaded bytes on disk, for later epochs and for other processes.
//!
//! An entry is one aligned chunk of one version of a file, so it does not matter which ranges a
//! reader asks for. Its name is a hash, so no name from a server reaches the file system. Each block
//! in it is followed by a checksum, which also covers the block's file and offset. That is the only
//! thing that a read trusts: an entry that is half written, damaged or misplaced is just missing.

mod space;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
pub(super) use space::Cache;
use twox_hash::XxHash3_64;

use crate::rng::derive;

pub(super) const CHUNK: u64 = 1 << 20;
/// A short read takes and checks only its own blocks of a chunk.
const BLOCK: u64 = 64 << 10;
const CHECKSUM: u64 = 8;

/// The entries of one version of one file.
#[derive(Clone)]
pub(super) struct CachedFile {
    cache: Arc<Cache>,
    key: [u64; 2],
    size: u64,
}

/// As much of a range as lies in one chunk, with its bytes if the cache has them.
pub(super) struct Part {
    pub(super) range: Range<u64>,
    pub(super) bytes: Option<Bytes>,
}

impl CachedFile {
    pub(super) fn new(cache: &Arc<Cache>, identity: &str, size: u64) -> Self {
        let hash = |half| XxHash3_64::oneshot_with_seed(derive(size, half), identity.as_bytes());
        Self {
            cache: cache.clone(),
            key: [0, 1].map(hash),
            size,
        }
    }

    pub(super) async fn read(&self, range: Range<u64>) -> Vec<Part> {
        let missing = Part {
            range: range.clone(),
            bytes: None,
        };
        let file = self.clone();
        let read = move || {
            let part = |range| Part {
                bytes: file.read_entry(&range),
                range,
            };
            by_chunk(range).map(part).collect()
        };
        let parts = tokio::task::spawn_blocking(read).await;
        parts.unwrap_or_else(|_| vec![missing])
    }

    /// Returns the bytes of `range`, if none is missing.
    pub(super) async fn read_all(&self, range: Range<u64>) -> Option<Bytes> {
        let parts = self.read(range).await.into_iter().map(|part| part.bytes);
        Some(parts.collect::<Option<Vec<_>>>()?.concat().into())
    }

    /// The whole chunks that `range` touches, unless the cache would not take them.
    pub(super) fn chunks_to_store(&self, range: &Range<u64>) -> Option<Range<u64>> {
        self.cache.takes_entries().then(|| self.widen(range, CHUNK))
    }

    /// Stores whole chunks, which start at `offset`, as far as there is room.
    pub(super) async fn write(&self, offset: u64, bytes: Bytes) {
        let file = self.clone();
        let write = move || {
            let starts = (offset..).step_by(CHUNK as usize);
            for (chunk, start) in bytes.chunks(CHUNK as usize).zip(starts) {
                if let Err(cause) = file.write_entry(start, chunk) {
                    return file.cache.failed(&cause);
                }
            }
        };
        // If the task is lost, so is only the entry.
        let _ = tokio::task::spawn_blocking(write).await;
    }

    fn widen(&self, range: &Range<u64>, unit: u64) -> Range<u64> {
        let end = range.end.checked_next_multiple_of(unit);
        range.start / unit * unit..end.map_or(self.size, |end| end.min(self.size))
    }

    fn path(&self, offset: u64) -> PathBuf {
        let [high, low] = self.key;
        (self.cache.folder).join(format!("{high:016x}{low:016x}-{}", offset / CHUNK))
    }

    fn checksum(&self, offset: u64, block: &[u8]) -> [u8; CHECKSUM as usize] {
        XxHash3_64::oneshot_with_seed(derive(self.key[0], offset), block).to_le_bytes()
    }

    /// Reads a range that lies within one chunk.
    fn read_entry(&self, range: &Range<u64>) -> Option<Bytes> {
        let (blocks, mut entry) = (
            self.widen(range, BLOCK),
            File::open(self.path(range.start)).ok()?,
        );
        entry
            .seek(SeekFrom::Start(stored_len(blocks.start % CHUNK)))
            .ok()?;
        let mut bytes = vec![0; (blocks.end - blocks.start) as usize];
        let starts = blocks.clone().step_by(BLOCK as usize);
        for (block, start) in bytes.chunks_mut(BLOCK as usize).zip(starts) {
            let mut checksum = [0; CHECKSUM as usize];
            entry.read_exact(block).ok()?;
            entry.read_exact(&mut checksum).ok()?;
            if checksum != self.checksum(start, block) {
                return None;
            }
        }
        // The time says that the entry is in use. Another user's entry can be read all the same.
        let _ = entry.set_modified(SystemTime::now());
        let wanted = (range.start - blocks.start) as usize..(range.end - blocks.start) as usize;
        Some(Bytes::from(bytes).slice(wanted))
    }

    /// It needs no lock. Two writers of an entry write the same bytes, so neither disturbs a reader.
    fn write_entry(&self, offset: u64, chunk: &[u8]) -> io::Result<()> {
        let path = self.path(offset);
        let Some(mut entry) = self.cache.reserve(&path, stored_len(chunk.len() as u64))? else {
            return Ok(());
        };
        let starts = (offset..).step_by(BLOCK as usize);
        let written = chunk
            .chunks(BLOCK as usize)
            .zip(starts)
            .try_for_each(|(block, start)| {
                entry.write_all(block)?;
                entry.write_all(&self.checksum(start, block))
            });
        let _ = match written {
            Ok(()) => entry.set_modified(SystemTime::now()),
            Err(_) => fs::remove_file(&path),
        };
        written
    }
}

/// How long `len` bytes are with their checksums.
fn stored_len(len: u64) -> u64 {
    len + len.div_ceil(BLOCK) * CHECKSUM
}

/// Cuts `range` wherever a chunk begins.
fn by_chunk(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let starts = (range.start / CHUNK * CHUNK..range.end).step_by(CHUNK as usize);
    starts.map(move |start| start.max(range.start)..range.end.min(start.saturating_add(CHUNK)))
}
