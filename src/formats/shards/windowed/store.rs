//! Keeps the counts of large lists on disk, so that only the first run has to scan them.
//!
//! An entry holds nothing that cannot be made again. One that is stale or damaged is replaced.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Seek as _, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use super::census::{Census, Seek};
use crate::error::{Result, warning};
use crate::formats::shards::FileOffset;
use crate::formats::shards::reading::Reading;
use crate::io::DataFile;
use crate::rng::{derive, digest};

/// Changes whenever the marks of a file would.
const VERSION: u64 = 2;
/// A smaller list, or a smaller file, is as quick to scan again.
const SMALLEST_LIST: u64 = 16 << 20;
const SMALLEST_FILE: u64 = 64 << 10;

pub(super) struct Store {
    folder: PathBuf,
    /// A hash of all that decides the counts, besides the file.
    framing: u64,
}

impl Store {
    pub(super) fn for_list(reading: &Reading, files: &[Arc<DataFile>]) -> Option<Self> {
        let bytes: u64 = files.iter().map(|file| file.size).sum();
        let set = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let cache = set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")))?;
        (bytes >= SMALLEST_LIST).then(|| Self {
            folder: cache.join("feedrail/counts"),
            framing: digest(VERSION, reading.framing.as_bytes()),
        })
    }

    /// Other processes wait while one scans a file, and then take its result.
    pub(super) fn get_or_scan(
        &self,
        file: &Arc<DataFile>,
        scan: impl FnOnce() -> Result<Census>,
    ) -> Result<Census> {
        let Some(stamp) = (file.size >= SMALLEST_FILE).then(|| stamp(file)).flatten() else {
            return scan();
        };
        let mut entry = self.open(file);
        if let Ok(entry) = &mut entry
            && let Some(census) = read(entry, stamp)
        {
            return Ok(census);
        }
        let census = scan()?;
        if let Err(cause) = entry.and_then(|entry| write(entry, stamp, &census)) {
            warning!(
                "cannot keep the counts of records in {}, so each run scans the data again: {cause}; \
                 set XDG_CACHE_HOME to a folder that can be written",
                self.folder.display()
            );
        }
        Ok(census)
    }

    fn open(&self, file: &DataFile) -> io::Result<File> {
        let (mut folder, mut options) = (DirBuilder::new(), File::options());
        #[cfg(unix)]
        {
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        folder.recursive(true).create(&self.folder)?;
        let path = match file.is_local() {
            true => std::path::absolute(&file.path)?,
            false => file.path.clone(),
        };
        let name = digest(self.framing, path.as_os_str().as_encoded_bytes());
        let options = options.read(true).write(true).create(true).truncate(false);
        let entry = options.open(self.folder.join(format!("{name:016x}")))?;
        // Without a lock, as on some network file systems, the checksum still guards the entry.
        let _ = entry.lock();
        Ok(entry)
    }
}

/// A hash that changes with the file's content, unless there is no telling.
fn stamp(file: &Arc<DataFile>) -> Option<u64> {
    let sample = file.sample().ok()?;
    let modified = match file.is_local() {
        true => file
            .path
            .metadata()
            .ok()?
            .modified()
            .ok()?
            .duration_since(UNIX_EPOCH)
            .ok()?
            .as_nanos() as u64,
        false => Some(0).filter(|_| sample.sum != digest(0, b""))?,
    };
    Some(
        [sample.basis, sample.sum, modified]
            .into_iter()
            .fold(file.size, derive),
    )
}

/// An entry is words of 64 bits: whether the file can seek, its marks, and a checksum of those that
/// starts from the file's stamp.
fn write(mut entry: File, stamp: u64, census: &Census) -> io::Result<()> {
    let mut words = vec![u64::from(census.seek == Seek::Marks)];
    words.extend(
        census
            .marks
            .iter()
            .flat_map(|mark| mark.pack(0).into_iter().skip(1)),
    );
    words.push(words.iter().copied().fold(stamp, derive));
    entry.set_len(0)?;
    entry.rewind()?;
    entry.write_all(&Vec::from_iter(
        words.into_iter().flat_map(u64::to_le_bytes),
    ))
}

fn read(entry: &mut File, stamp: u64) -> Option<Census> {
    let mut bytes = Vec::new();
    entry.read_to_end(&mut bytes).ok()?;
    let mut words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
    let sum = words.pop()?;
    let (&can_seek, marks) = words
        .split_first()
        .filter(|_| words.iter().copied().fold(stamp, derive) == sum)?;
    let mark =
        |&[offset, lines, records]: &[u64; 3]| FileOffset::unpack([0, offset, lines, records]).1;
    Some(Census {
        marks: marks.as_chunks().0.iter().map(mark).collect(),
        seek: if can_seek == 1 {
            Seek::Marks
        } else {
            Seek::Start
        },
    })
}
