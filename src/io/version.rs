//! Notices that a local file is no longer the one that was listed.
//!
//! Only the checksum of a sample reaches a checkpoint, so files may be copied or touched between
//! runs. Which bytes the sample has is thus part of the checkpoint's format.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use crate::error::{Error, Result, unreadable, warning};
use crate::rng::derive;

/// The sample of a file up to this size is all of it. A reader's first read takes as much.
const SMALL_FILE: u64 = 64 << 10;
/// The sample of a larger file has one block for each `BYTES_PER_BLOCK`, within these limits.
const FEWEST_BLOCKS: u64 = 4;
const MOST_BLOCKS: u64 = 16;
const BYTES_PER_BLOCK: u64 = 256 << 10;
const BLOCK: u64 = 4096;

/// How old a new time of modification must be before the content is judged. A write that has only
/// just begun may not have reached a block of the sample.
const SETTLING: Duration = Duration::from_millis(250);
/// How often a read is tried while the file's stamp keeps changing.
const ATTEMPTS: usize = 4;

/// An offset, and room for the bytes from there on.
pub(crate) type Part<'a> = (u64, &'a mut [u8]);

/// One version of a local file. It is small, because a list may have millions.
#[derive(Debug)]
pub(crate) struct Version {
    size: u64,
    listed: Stamp,
    first_read: OnceLock<FirstRead>,
    /// The hash of the last stamp whose content matched, or 0. It needs no second look.
    accepted: AtomicU32,
}

/// The file as it was when it was first read.
#[derive(Clone, Copy, Debug)]
struct FirstRead {
    /// The hash of its stamp. A reader may keep that file open after a copy has taken its place.
    stamp: u32,
    /// The checksum of a sample of its content.
    sum: u32,
}

/// What the file system says about a file, as the low bits or a hash of each value.
///
/// The device is left out, because an automounter gives it a new number at each mount.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stamp {
    modified_seconds: u32,
    modified_nanos: u32,
    inode: u32,
    /// When the inode last changed, which `chmod` and a new hard link also move.
    inode_changed: u32,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
        let modified = modified
            .duration_since(UNIX_EPOCH)
            .unwrap_or_else(|before| before.duration());
        #[cfg(unix)]
        let (inode, inode_changed) = {
            use std::os::unix::fs::MetadataExt;
            let changed = derive(metadata.ctime() as u64, metadata.ctime_nsec() as u64);
            (derive(0, metadata.ino()) as u32, changed as u32)
        };
        #[cfg(not(unix))]
        let (inode, inode_changed) = (0, 0);
        Self {
            modified_seconds: modified.as_secs() as u32,
            modified_nanos: modified.subsec_nanos(),
            inode,
            inode_changed,
        }
    }

    /// The hash is never 0.
    fn hash(self) -> u32 {
        let parts = [
            self.modified_seconds,
            self.modified_nanos,
            self.inode,
            self.inode_changed,
        ];
        (parts.map(u64::from).into_iter().fold(0, derive) as u32).max(1)
    }

    /// Whether someone has touched, written to or replaced the file. Network and FUSE file systems
    /// may by themselves renumber an inode, or drop the fraction of a time, so neither counts.
    fn is_touched(self, now: Self) -> bool {
        let nanos = [self.modified_nanos, now.modified_nanos];
        let is_written = self.modified_seconds != now.modified_seconds
            || (nanos[0] != nanos[1] && !nanos.contains(&0));
        let is_replaced = self.inode != now.inode && self.inode_changed != now.inode_changed;
        is_written || is_replaced
    }
}

impl Version {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            size: metadata.len(),
            listed: Stamp::of(metadata),
            first_read: OnceLock::new(),
            accepted: AtomicU32::new(0),
        }
    }

    #[cfg(feature = "audio")]
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// The checksum of the sample, once the file has been read.
    pub(super) fn first_sum(&self) -> Option<u32> {
        self.first_read.get().map(|first| first.sum)
    }

    /// The same checksum for a file that is only ever read whole, as it is now.
    #[cfg(any(feature = "audio", feature = "vision"))]
    pub(crate) fn sum_now(&self, file: &mut File) -> io::Result<u32> {
        self.sum_sample(file, 0, &[])
    }

    /// Fills `parts`, and fails unless `file` is this version. `failed` explains an error of the file
    /// system.
    pub(crate) fn read_parts(
        &self,
        file: &mut File,
        path: &Path,
        parts: &mut [Part<'_>],
        failed: impl Fn(io::Error) -> Error,
    ) -> Result<()> {
        self.checked(file, path, failed, |file, needs_sum| {
            (parts.iter_mut()).try_for_each(|(offset, out)| fill(file, *offset, out))?;
            let (offset, held) = parts.first().map_or((0, &[][..]), |(at, out)| (*at, out));
            needs_sum
                .then(|| self.sum_sample(file, offset, held))
                .transpose()
        })
    }

    /// Like `read_parts`, for a file that is only ever read whole. Its sample is then all of it, which
    /// costs no further read.
    #[cfg(feature = "vision")]
    pub(crate) fn read_all(
        &self,
        file: &mut File,
        path: &Path,
        failed: impl Fn(io::Error) -> Error,
    ) -> Result<Vec<u8>> {
        let (mut bytes, len) = (Vec::new(), self.size as usize);
        self.checked(file, path, failed, |file, needs_sum| {
            bytes.try_reserve_exact(len - bytes.len())?;
            bytes.resize(len, 0);
            fill(file, 0, &mut bytes)?;
            Ok(needs_sum.then(|| {
                let mut sum = flate2::Crc::new();
                sum.update(&bytes);
                sum.sum()
            }))
        })?;
        Ok(bytes)
    }

    /// Calls `read`, which returns the sample's checksum if it is asked to, and then looks at the
    /// file's stamp. A new stamp vouches for nothing that was read before it was seen, so `read` is
    /// then called again.
    fn checked(
        &self,
        file: &mut File,
        path: &Path,
        failed: impl Fn(io::Error) -> Error,
        mut read: impl FnMut(&mut File, bool) -> io::Result<Option<u32>>,
    ) -> Result<()> {
        let (mut before, mut needs_sum) = (self.listed, self.first_read.get().is_none());
        for _ in 0..ATTEMPTS {
            let sum = read(file, needs_sum);
            // A change also explains a failed read, so it is reported first.
            let metadata = file.metadata().map_err(&failed)?;
            if metadata.len() != self.size {
                let (then, now) = (self.size, metadata.len());
                return Err(unreadable(format!(
                    "the file had {then} bytes, and now has {now}"
                )));
            }
            let now = Stamp::of(&metadata);
            match sum.map_err(&failed)? {
                Some(sum) if now == before => return self.accept(now, sum, path),
                None if self.is_known(now) => return Ok(()),
                _ => {}
            }
            if let Ok(Ok(age)) = metadata.modified().map(|time| time.elapsed()) {
                std::thread::sleep(SETTLING.saturating_sub(age));
            }
            (before, needs_sum) = (now, true);
        }
        Err(changed())
    }

    fn is_known(&self, stamp: Stamp) -> bool {
        let hash = stamp.hash();
        self.first_read
            .get()
            .is_some_and(|first| first.stamp == hash)
            || self.accepted.load(Relaxed) == hash
    }

    /// Fails unless `sum` is that of the first read. If this is the first read, nothing that was
    /// delivered can disagree with it, so the file counts as it is now.
    fn accept(&self, now: Stamp, sum: u32, path: &Path) -> Result<()> {
        let stamp = now.hash();
        let first = self.first_read.get_or_init(|| FirstRead { stamp, sum });
        if first.sum != sum {
            return Err(changed());
        }
        if first.stamp != stamp {
            self.accepted.store(stamp, Relaxed);
        }
        if self.listed.is_touched(now) {
            // A whole data set is touched at once, so one file speaks for all.
            static UNREAD: Once = Once::new();
            static MATCHING: Once = Once::new();
            let (once, outcome) = match first.stamp == stamp {
                true => (
                    &UNREAD,
                    "it had not been read yet, so it is read as it is now",
                ),
                false => (
                    &MATCHING,
                    "a sample of its content is unchanged, so it is read on",
                ),
            };
            once.call_once(|| {
                warning!(
                    "{} was touched or replaced after it was listed; {outcome}, as are other \
                     such files",
                    path.display()
                );
            });
        }
        Ok(())
    }

    /// Sums all of a small file, or blocks that are spread evenly from one end of a large file to
    /// the other. Those within `held`, which are the bytes from `offset` on, are not read again.
    fn sum_sample(&self, file: &mut File, offset: u64, held: &[u8]) -> io::Result<u32> {
        let (blocks, len) = match self.size <= SMALL_FILE {
            true => (1, self.size),
            false => (
                (self.size / BYTES_PER_BLOCK).clamp(FEWEST_BLOCKS, MOST_BLOCKS),
                BLOCK,
            ),
        };
        let (mut sum, mut buffer) = (flate2::Crc::new(), Vec::new());
        for block in 0..blocks {
            let span = u128::from(self.size - len) * u128::from(block);
            let start = (span / u128::from(blocks - 1).max(1)) as u64;
            if start >= offset && start + len <= offset + held.len() as u64 {
                sum.update(&held[(start - offset) as usize..][..len as usize]);
            } else {
                buffer.resize(len as usize, 0);
                fill(file, start, &mut buffer)?;
                sum.update(&buffer);
            }
        }
        Ok(sum.sum())
    }
}

/// A hash of all that the file system says about a file that a write would change.
pub(crate) fn stamp_of(metadata: &Metadata) -> u64 {
    derive(metadata.len(), Stamp::of(metadata).hash().into())
}

#[cfg(unix)]
fn fill(file: &mut File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, offset)
}

#[cfg(not(unix))]
fn fill(file: &mut File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    use std::io::{Read, Seek, SeekFrom};
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(out)
}

fn changed() -> Error {
    unreadable("the file was replaced or written to after it was listed")
}

#[cfg(test)]
mod tests {
    use super::Stamp;

    #[test]
    fn what_a_network_file_system_does_by_itself_is_no_touch() {
        let stamp = |[modified_seconds, modified_nanos, inode, inode_changed]: [u32; 4]| Stamp {
            modified_seconds,
            modified_nanos,
            inode,
            inode_changed,
        };
        for (now, is_touched) in [
            ([1, 1, 2, 1], false),
            ([1, 0, 1, 2], false),
            ([1, 1, 2, 2], true),
            ([1, 2, 1, 1], true),
            ([2, 0, 1, 1], true),
        ] {
            assert_eq!(stamp([1; 4]).is_touched(stamp(now)), is_touched, "{now:?}");
        }
    }
}
