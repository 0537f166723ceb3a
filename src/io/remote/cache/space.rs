//! Keeps a cache's folder within its bound, together with the other processes that use it.
//!
//! A ledger holds the number of bytes in use, and whoever adds an entry locks it. It is raised before
//! the entry is made, so a kill can only leave it too high. The entries are counted again whenever it
//! says that the cache is full, or is damaged.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::error::warning;
use crate::io::private;
use crate::rng::derive;

/// The cache's own folder inside the user's. Nothing outside it is ever removed.
const FOLDER: &str = "feedrail-1";
const LEDGER: &str = "ledger";
/// A file counts as a whole number of these, as it does on most disks.
const DISK_BLOCK: u64 = 4096;
/// A process that holds the lock for longer than this may have been stopped.
const LOCK_DEADLINE: Duration = Duration::from_secs(10);
/// For how long no entry is added after the cache was full, or could not be written.
const REST: Duration = Duration::from_secs(300);

pub(in crate::io::remote) struct Cache {
    pub(super) folder: PathBuf,
    max_bytes: u64,
    /// Entries that were used since then are never removed. Removing the oldest of them would leave
    /// each epoch of a data set that does not fit with nothing from the one before.
    opened: SystemTime,
    resting_since: Mutex<Option<Instant>>,
    /// This process's threads queue here, so that only one of them polls the ledger's lock.
    turn: Mutex<()>,
}

impl Cache {
    /// Also shrinks a cache that was filled under a larger bound.
    pub(in crate::io::remote) fn open(folder: &Path, max_bytes: u64) -> Self {
        let folder = folder.join(FOLDER);
        let cache = Self {
            folder: std::path::absolute(&folder).unwrap_or(folder),
            max_bytes,
            opened: SystemTime::now(),
            resting_since: Mutex::new(None),
            turn: Mutex::new(()),
        };
        let shrunk = Ledger::lock(&cache.folder).and_then(|mut ledger| cache.add(&mut ledger, 0));
        if let Err(cause) = shrunk {
            cache.failed(&cause);
        }
        cache
    }

    pub(super) fn takes_entries(&self) -> bool {
        lock(&self.resting_since).is_none_or(|since| since.elapsed() > REST)
    }

    fn rest(&self) {
        *lock(&self.resting_since) = Some(Instant::now());
    }

    pub(super) fn failed(&self, cause: &io::Error) {
        self.rest();
        let folder = self.folder.display();
        warning!("the cache in {folder} cannot be written, so files are downloaded again: {cause}");
    }

    /// Opens the entry at `path` for writing, with its final length, unless there is no room.
    pub(super) fn reserve(&self, path: &Path, len: u64) -> io::Result<Option<File>> {
        let _turn = lock(&self.turn);
        if !self.takes_entries() {
            return Ok(None);
        }
        let mut ledger = Ledger::lock(&self.folder)?;
        match fs::symlink_metadata(path) {
            Ok(found) if found.is_file() && found.len() == len => {
                return File::options().write(true).open(path).map(Some);
            }
            Ok(_) => fs::remove_file(path)?,
            Err(_) => {}
        }
        if !self.add(&mut ledger, on_disk(len))? {
            self.rest();
            return Ok(None);
        }
        let entry = private::open_or_create(File::options().write(true), path)?;
        entry.set_len(len)?;
        Ok(Some(entry))
    }

    /// Adds `bytes` to the ledger if room can be made for them, and returns whether it could.
    fn add(&self, ledger: &mut Ledger, bytes: u64) -> io::Result<bool> {
        let fits = |used: u64| used.saturating_add(bytes) <= self.max_bytes;
        let used = match ledger.read() {
            Some(used) if fits(used) => used,
            _ => self.make_room(bytes)?,
        };
        ledger.write(if fits(used) { used + bytes } else { used })?;
        Ok(fits(used))
    }

    /// Counts the entries, removes old ones if `bytes` more do not fit, and returns what is in use.
    fn make_room(&self, bytes: u64) -> io::Result<u64> {
        let (mut used, mut unused) = (DISK_BLOCK, Vec::new());
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            // A writer that has failed removes its entry without the lock.
            let Ok(found) = entry.metadata() else {
                continue;
            };
            if found.is_file() && entry.file_name() != LEDGER {
                used += on_disk(found.len());
                let last_used = found.modified()?;
                if last_used < self.opened {
                    unused.push((last_used, entry.file_name(), on_disk(found.len())));
                }
            }
        }
        if used + bytes > self.max_bytes {
            // Free a tenth, so that the next entries need no count.
            let goal = (self.max_bytes - self.max_bytes / 10).saturating_sub(bytes);
            unused.sort_unstable();
            for (_, name, len) in unused {
                if used > goal && fs::remove_file(self.folder.join(name)).is_ok() {
                    used -= len;
                }
            }
        }
        Ok(used)
    }
}

fn on_disk(len: u64) -> u64 {
    len.next_multiple_of(DISK_BLOCK)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The locked file that holds the number of bytes in use, and a checksum of that number.
struct Ledger(File);

impl Ledger {
    fn lock(folder: &Path) -> io::Result<Self> {
        private::create_folder(folder)?;
        let path = folder.join(LEDGER);
        let file = private::open_or_create(File::options().read(true).write(true), &path)?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_DEADLINE => {
                    std::thread::sleep(Duration::from_micros(200));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other("another process keeps it locked"));
                }
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
        }
    }

    fn read(&mut self) -> Option<u64> {
        let mut words = [[0; 8]; 2];
        self.0.read_exact(words.as_flattened_mut()).ok()?;
        let [used, checksum] = words.map(u64::from_le_bytes);
        (checksum == derive(1, used)).then_some(used)
    }

    fn write(&mut self, used: u64) -> io::Result<()> {
        let words = [used, derive(1, used)].map(u64::to_le_bytes);
        self.0.rewind()?;
        self.0.write_all(words.as_flattened())
    }
}

/// Closing the file would not release the lock while a forked child has a copy of it.
impl Drop for Ledger {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
