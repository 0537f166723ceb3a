//! Notices that a file has been replaced by one of the same name and size since a checkpoint.
//!
//! Names and sizes are in the fingerprint. Content is kept beside it, as it takes reads to learn,
//! and as some checkpoints have no digest of it.

use std::fmt::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::refusal::Refusal;
use crate::error::{Error, ErrorKind, Result};
use crate::rng::{derive, digest};

/// A list's sample has at most this many sums, so that an error can narrow down the file.
const GROUPS: usize = 8;
const SUM_DIGITS: usize = 8;

/// Files whose content can be sampled.
pub(crate) trait Sampled: Send + Sync {
    fn count(&self) -> usize;

    fn path(&self, index: usize) -> PathBuf;

    /// Whether the order is that of a wildcard's or a folder's listing, which the program could
    /// replace with its own.
    fn is_listed(&self) -> bool {
        false
    }

    /// Why only a stored run may read these files.
    fn refusal(&self) -> Option<&Refusal> {
        None
    }

    /// It may read a bounded part of a local file, and makes no request.
    fn sample(&self, index: usize) -> Result<Sample>;
}

/// What stands for one file's content.
#[derive(Default)]
pub(crate) struct Sample {
    /// Sums can be compared only if this is equal. It is 0 for a sum of bytes, and for an ETag it is
    /// a hash of the file's address.
    pub(crate) basis: u64,
    pub(crate) sum: u64,
}

/// The files that a stage or a data set reads. This is not part of the API.
#[derive(Clone)]
pub struct FileList(Arc<dyn Sampled>, Arc<[BlankLines]>);

/// A run of lines that a data set of text leaves out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlankLines {
    /// The index of the sample that follows them.
    pub(crate) before: usize,
    pub(crate) count: u64,
    /// The index of their file in the list, and the number of the first in that.
    pub(crate) file: usize,
    pub(crate) line: u64,
}

#[cfg(feature = "formats")]
impl BlankLines {
    /// Those before sample `before`, which is on line `line` of a file. The one before it in that
    /// file is on `last_line`, which is 0 if there is none.
    pub(crate) fn between(last_line: u64, line: u64, file: usize, before: usize) -> Option<Self> {
        let count = line.checked_sub(last_line + 1).filter(|&count| count > 0)?;
        Some(Self {
            before,
            count,
            file,
            line: last_line + 1,
        })
    }
}

impl fmt::Debug for FileList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} files", self.0.count())
    }
}

/// A list of no files, for a data set that is refused for another cause than its files.
impl From<Refusal> for FileList {
    fn from(refusal: Refusal) -> Self {
        Self(Arc::new(refusal), Arc::default())
    }
}

impl Sampled for Refusal {
    fn count(&self) -> usize {
        0
    }

    fn path(&self, _: usize) -> PathBuf {
        PathBuf::new()
    }

    fn refusal(&self) -> Option<&Refusal> {
        Some(self)
    }

    fn sample(&self, _: usize) -> Result<Sample> {
        Ok(Sample::default())
    }
}

impl FileList {
    #[cfg(feature = "formats")]
    pub(crate) fn new(files: impl Sampled + 'static) -> Self {
        Self(Arc::new(files), Arc::default())
    }

    #[cfg(feature = "formats")]
    pub(crate) fn leaving_out(self, blank_lines: Arc<[BlankLines]>) -> Self {
        Self(self.0, blank_lines)
    }

    pub(crate) fn blank_lines(&self) -> &[BlankLines] {
        &self.1
    }

    pub(crate) fn count(&self) -> usize {
        self.0.count()
    }

    pub(crate) fn path(&self, index: usize) -> PathBuf {
        self.0.path(index)
    }

    pub(crate) fn is_listed(&self) -> bool {
        self.0.is_listed()
    }

    pub(super) fn refusal(&self) -> Option<&Refusal> {
        self.0.refusal()
    }

    /// Digests up to `sampled` of the first `count` files.
    pub(super) fn digest(
        &self,
        source: &str,
        count: usize,
        sampled: usize,
    ) -> Result<ContentDigest> {
        let (mut basis, mut sums) = (0, String::new());
        for group in groups(count, sampled) {
            let mut sum = 0;
            for index in group {
                let sample = self.0.sample(index)?;
                (basis, sum) = (derive(basis, sample.basis), derive(sum, sample.sum));
            }
            let _ = write!(sums, "{:0SUM_DIGITS$x}", sum as u32);
        }
        Ok(ContentDigest {
            list: self.key(source),
            count,
            sampled: sampled.min(count),
            basis: basis as u32,
            sums,
        })
    }

    /// Finds the list's digest in a checkpoint. Neither a move nor an appended file changes it.
    fn key(&self, source: &str) -> u32 {
        let first = self.0.path(0);
        let name = first.file_name().unwrap_or_default();
        digest(digest(0, source.as_bytes()), name.as_encoded_bytes()) as u32
    }

    /// Fails if `saved` has digests that can be this list's, and none of them fits.
    pub(super) fn check(&self, source: &str, saved: &[ContentDigest]) -> Result<()> {
        let (key, mut changed) = (self.key(source), None);
        let can_be_ours =
            |then: &&ContentDigest| then.list == key && (1..=self.0.count()).contains(&then.count);
        let mut candidates = Vec::from_iter(saved.iter().filter(can_be_ours));
        candidates.sort_by_key(|then| std::cmp::Reverse(then.count));
        for then in candidates {
            let now = self.digest(source, then.count, then.sampled)?;
            // Files that have moved to or from a server cannot be compared.
            if now.basis != then.basis || now.sums == then.sums {
                return Ok(());
            }
            let mut sums = now.each_sum().zip(then.each_sum());
            let group = sums.position(|(now, then)| now != then).unwrap_or(0);
            changed = changed.or_else(|| groups(then.count, then.sampled).nth(group));
        }
        let path = |index: usize| self.0.path(index).display().to_string();
        let files = match changed.as_deref() {
            None | Some([]) => return Ok(()),
            Some(&[only]) => path(only),
            Some(&[first, .., last]) => format!("a file from {} to {}", path(first), path(last)),
        };
        Err(Error::new(
            ErrorKind::Checkpoint,
            format!(
                "{files} has the same size as at the checkpoint, but another content or ETag, so samples \
             could be lost or repeated; put the old file back, start without the checkpoint, or \
             accept that with `Checkpoint::allow_sample_change`"
            ),
        ))
    }
}

/// The indices of up to `sampled` files, spread from the first to the last, in groups.
fn groups(count: usize, sampled: usize) -> impl Iterator<Item = Vec<usize>> {
    let sampled = sampled.clamp(1, count);
    let groups = sampled.min(GROUPS);
    (0..groups).map(move |group| {
        let numbers = group * sampled / groups..(group + 1) * sampled / groups;
        Vec::from_iter(numbers.map(|number| number * (count - 1) / (sampled - 1).max(1)))
    })
}

/// The lists of one part of a fingerprint. They take no part in comparing it.
#[derive(Clone, Debug, Default)]
pub(super) struct FileLists(pub(super) Vec<FileList>);

impl PartialEq for FileLists {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A sample of one list's content, as a checkpoint stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ContentDigest {
    #[serde(rename = "list")]
    list: u32,
    #[serde(rename = "files")]
    count: usize,
    #[serde(rename = "sampled")]
    sampled: usize,
    #[serde(rename = "basis")]
    basis: u32,
    #[serde(rename = "sums")]
    sums: String,
}

impl ContentDigest {
    fn each_sum(&self) -> impl Iterator<Item = &[u8]> {
        self.sums.as_bytes().chunks(SUM_DIGITS)
    }
}
