//! The index as two files that only grow, so that processes can share them with no lock.
//!
//! One file has the entries, end to end. The other has a record for each: the key, the entry's
//! offset, and a checksum of the key and the entry. A later record of a key replaces an earlier one.
//! The checksum is all that a read trusts, so whatever else the files hold is just a missing entry.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use twox_hash::XxHash3_64;

use super::key::Key;
use crate::error::warning;
use crate::io::private;
use crate::sync::Mutex;

/// The number in these names must change with the format, or with the spacing of marks.
const ENTRIES: &str = "feedrail-jpeg-1.marks";
const RECORDS: &str = "feedrail-jpeg-1.keys";

/// A key in two words, an offset and a checksum, each in little-endian order.
type Record = [[u8; 8]; 4];
const RECORD_BYTES: u64 = size_of::<Record>() as u64;

pub(super) struct Disk {
    folder: PathBuf,
    entries: File,
    records: File,
    max_bytes: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The offset and the checksum of each key's entry.
    known: HashMap<Key, (u64, u64)>,
    /// How much of the records has been read into `known`.
    read: u64,
    has_failed: bool,
}

impl Disk {
    pub(super) fn open(folder: &Path, max_bytes: u64) -> io::Result<Self> {
        private::create_folder(folder)?;
        let open = |name: &str| {
            let path = folder.join(name);
            let writable = private::open_or_create(File::options().read(true).append(true), &path);
            writable.or_else(|cause| File::open(&path).map_err(|_| cause))
        };
        Ok(Self {
            folder: folder.to_owned(),
            entries: open(ENTRIES)?,
            records: open(RECORDS)?,
            max_bytes,
            state: Mutex::default(),
        })
    }

    pub(super) fn bytes(&self) -> io::Result<u64> {
        Ok(self.entries.metadata()?.len() + self.records.metadata()?.len())
    }

    pub(super) fn get(&self, key: Key, len: usize) -> Option<Vec<u8>> {
        self.read_entry(key, len).or_else(|| {
            // Another process may have added it, or made it again.
            self.catch_up().ok()?;
            self.read_entry(key, len)
        })
    }

    fn read_entry(&self, key: Key, len: usize) -> Option<Vec<u8>> {
        let (offset, expected) = *self.state.lock().known.get(&key)?;
        let mut entry = vec![0; len];
        self.read_at(&mut entry, offset).ok()?;
        (checksum(key, &entry) == expected).then_some(entry)
    }

    /// A cold read may be slow, so it holds no lock.
    #[cfg(unix)]
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.entries, out, offset)
    }

    #[cfg(not(unix))]
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<()> {
        let (_cursor, mut file) = (self.state.lock(), &self.entries);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(out)
    }

    /// Reads the records that are new. It reads no more than the budget, which so bounds the memory.
    fn catch_up(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        let len = self.records.metadata()?.len().min(self.max_bytes);
        if len < state.read {
            state.known.clear();
            state.read = 0;
        }
        if state.read + RECORD_BYTES > len {
            return Ok(());
        }
        let mut records = BufReader::new(&self.records);
        records.seek(SeekFrom::Start(state.read))?;
        while state.read + RECORD_BYTES <= len {
            let mut record = Record::default();
            records.read_exact(record.as_flattened_mut())?;
            let [key @ .., offset, checksum] = record;
            let place = (u64::from_le_bytes(offset), u64::from_le_bytes(checksum));
            state.known.insert(Key(bytemuck::cast(key)), place);
            state.read += RECORD_BYTES;
        }
        Ok(())
    }

    pub(super) fn insert(&self, key: Key, entry: &[u8]) {
        let mut state = self.state.lock();
        if !state.has_failed
            && let Err(cause) = self.append(key, entry)
        {
            state.has_failed = true;
            drop(state);
            let folder = self.folder.display();
            warning!(
                "the JPEG index in {folder} cannot be written, and takes no new files: {cause}"
            );
        }
    }

    /// The state must be locked, as the threads share each file's cursor.
    fn append(&self, key: Key, entry: &[u8]) -> io::Result<()> {
        // A record that was cut short is filled up, so that the next one is in its place.
        let len = self.records.metadata()?.len();
        let mut record = vec![0; (len.next_multiple_of(RECORD_BYTES) - len) as usize];
        if self.bytes()? + (record.len() + entry.len()) as u64 + RECORD_BYTES > self.max_bytes {
            return Ok(());
        }
        (&self.entries).write_all(entry)?;
        let offset = (&self.entries)
            .stream_position()?
            .wrapping_sub(entry.len() as u64);
        record.extend(key.0);
        record.extend(offset.to_le_bytes());
        record.extend(checksum(key, entry).to_le_bytes());
        (&self.records).write_all(&record)
    }
}

fn checksum(key: Key, entry: &[u8]) -> u64 {
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(&key.0), entry)
}
