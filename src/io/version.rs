//! Notices that a local file is no longer the one that was listed.
//!
//! Nothing here reaches a checkpoint, so files may be copied or touched between runs.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use crate::error::{Error, ErrorKind, Result, unreadable};
use crate::rng::derive;

/// How many bytes at each end of a file are compared where its metadata leaves a doubt.
const END_BYTES: u64 = 4096;

/// One version of a local file. It is small, because a list may have millions.
#[derive(Debug)]
pub(crate) struct Version {
    size: u64,
    listed: Stamp,
    /// A checksum of the file's two ends, from when it was first read.
    ends: OnceLock<u32>,
    /// The hash of the last stamp that passed, which needs no second look.
    accepted: AtomicU32,
}

/// What the file system says about a file, as the low bits or a hash of each value.
///
/// The device is left out, because an automounter gives it a new number at each mount.
#[derive(Clone, Copy, Debug)]
struct Stamp {
    modified_seconds: u32,
    modified_nanos: u32,
    inode: u32,
    /// When the inode last changed, which `chmod` and a new hard link also move.
    inode_changed: u32,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Changed,
    /// Only the content can tell.
    Doubtful,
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

    fn hash(self) -> u32 {
        let parts = [
            self.modified_seconds,
            self.modified_nanos,
            self.inode,
            self.inode_changed,
        ];
        parts.map(u64::from).into_iter().fold(0, derive) as u32
    }

    /// Judges a stamp that differs from this one. Network and FUSE file systems may renumber the
    /// inode of an unchanged file, or drop the fraction of its time, so neither proves a change.
    fn judge(self, now: Self) -> Verdict {
        let nanos = [self.modified_nanos, now.modified_nanos];
        let is_written = self.modified_seconds != now.modified_seconds
            || (nanos[0] != nanos[1] && !nanos.contains(&0));
        let is_replaced = self.inode != now.inode && self.inode_changed != now.inode_changed;
        match is_written || is_replaced {
            true => Verdict::Changed,
            false => Verdict::Doubtful,
        }
    }
}

impl Version {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let listed = Stamp::of(metadata);
        Self {
            size: metadata.len(),
            listed,
            ends: OnceLock::new(),
            accepted: AtomicU32::new(listed.hash()),
        }
    }

    /// Fails unless `file` is this version. Call it after a read, so that it vouches for the bytes
    /// that were read. It may move the file's cursor.
    pub(crate) fn check(&self, file: &mut File) -> Result<()> {
        let failed = |cause| Error::new(ErrorKind::Io, cause);
        let changed = || unreadable("the file was replaced or written to after it was listed");
        let metadata = file.metadata().map_err(failed)?;
        if metadata.len() != self.size {
            let (then, now) = (self.size, metadata.len());
            return Err(unreadable(format!(
                "the file had {then} bytes, and now has {now}"
            )));
        }
        let now = Stamp::of(&metadata);
        let is_known = now.hash() == self.accepted.load(Relaxed);
        if is_known && self.ends.get().is_some() {
            return Ok(());
        }
        if !is_known && self.listed.judge(now) == Verdict::Changed {
            return Err(changed());
        }
        let ends = self.sum_ends(file).map_err(failed)?;
        if *self.ends.get_or_init(|| ends) != ends {
            return Err(changed());
        }
        self.accepted.store(now.hash(), Relaxed);
        Ok(())
    }

    fn sum_ends(&self, file: &mut File) -> io::Result<u32> {
        let (mut sum, mut buffer) = (flate2::Crc::new(), [0; END_BYTES as usize]);
        let end = &mut buffer[..self.size.min(END_BYTES) as usize];
        let tail = self.size.checked_sub(END_BYTES).filter(|&start| start > 0);
        for start in [0].into_iter().chain(tail) {
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(end)?;
            sum.update(end);
        }
        Ok(sum.sum())
    }
}

#[cfg(test)]
mod tests {
    use super::{Stamp, Verdict::*};

    #[test]
    fn what_a_network_file_system_does_by_itself_proves_no_change() {
        let stamp = |[modified_seconds, modified_nanos, inode, inode_changed]: [u32; 4]| Stamp {
            modified_seconds,
            modified_nanos,
            inode,
            inode_changed,
        };
        for (now, verdict) in [
            ([1, 1, 2, 1], Doubtful),
            ([1, 0, 1, 2], Doubtful),
            ([1, 1, 2, 2], Changed),
            ([1, 2, 1, 1], Changed),
            ([2, 0, 1, 1], Changed),
        ] {
            assert_eq!(stamp([1; 4]).judge(stamp(now)), verdict, "{now:?}");
        }
    }
}
