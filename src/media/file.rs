//! One file of a data set, as it was when it was listed.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::checkpoint::{Refusal, Sample, Sampled};
use crate::error::{Error, ErrorKind, Place, Result, retrying};
use crate::io::Version;
use crate::rng::{derive, digest};

pub(crate) struct ListedFile {
    /// The path below the data set's root.
    name: Box<Path>,
    /// This is `None` if the file could not be examined.
    version: Option<Version>,
    /// Whether it was missing already, and so is a bad sample.
    pub(super) was_missing: bool,
}

impl ListedFile {
    /// Adds the file's name and size to `hash`, which identifies the data in a checkpoint. If the
    /// file cannot be examined, `is_missing` says whether that makes it a bad sample.
    pub(super) fn examine(
        path: &Path,
        name: &Path,
        is_missing: impl FnOnce(&Path) -> bool,
        hash: &mut u64,
    ) -> Self {
        let metadata = path.metadata().ok().filter(|found| !found.is_dir());
        let sized = derive(*hash, metadata.as_ref().map_or(0, |file| file.len()));
        *hash = (name.iter()).fold(sized, |hash, part| digest(hash, part.as_encoded_bytes()));
        Self {
            name: name.into(),
            version: metadata.as_ref().map(Version::of),
            was_missing: metadata.is_none() && is_missing(path),
        }
    }

    /// Reads all of the file.
    #[cfg(feature = "vision")]
    pub(crate) fn read(&self, root: &Path) -> Result<bytes::Bytes> {
        let (path, failed) = (self.path(root), |cause| self.failed(cause));
        let bytes = match &self.version {
            Some(version) => {
                version.read_all(&mut File::open(&path).map_err(failed)?, &path, failed)?
            }
            None => std::fs::read(&path).map_err(failed)?,
        };
        Ok(bytes.into())
    }

    pub(crate) fn path(&self, root: &Path) -> PathBuf {
        root.join(&self.name)
    }

    /// Only an error that may pass keeps the kind `Io`, which is retried.
    fn failed(&self, cause: io::Error) -> Error {
        match Error::from(cause) {
            error if error.is_skippable() && !self.was_missing => {
                error.with_kind(ErrorKind::Source)
            }
            error => error,
        }
    }
}

#[cfg(feature = "audio")]
impl ListedFile {
    /// The file's size when it was listed, or `None` if it could not be examined then.
    pub(crate) fn size(&self) -> Option<u64> {
        self.version.as_ref().map(Version::size)
    }

    /// Fills `out` from `offset` on.
    pub(crate) fn read_at(&self, path: &Path, offset: u64, out: &mut [u8]) -> Result<()> {
        let failed = |cause| self.failed(cause);
        let mut file = File::open(path).map_err(failed)?;
        match &self.version {
            Some(version) => version.read_parts(&mut file, path, &mut [(offset, out)], failed),
            None => Err(failed(io::Error::other(
                "it was no file when it was listed",
            ))),
        }
    }
}

/// Files below a root, each with its label.
pub(crate) struct ListedFiles<L> {
    pub(crate) root: Arc<Path>,
    pub(crate) files: Arc<Vec<(ListedFile, L)>>,
    pub(super) refusal: Option<Refusal>,
}

impl<L> Clone for ListedFiles<L> {
    fn clone(&self) -> Self {
        Self {
            root: self.root.clone(),
            files: self.files.clone(),
            refusal: self.refusal.clone(),
        }
    }
}

impl<L: Send + Sync> Sampled for ListedFiles<L> {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn path(&self, index: usize) -> PathBuf {
        self.files[index].0.path(&self.root)
    }

    fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref()
    }

    fn sample(&self, index: usize) -> Result<Sample> {
        let (Some(version), path) = (&self.files[index].0.version, self.path(index)) else {
            return Ok(Sample::default());
        };
        let sum = retrying(|| Ok(version.sum_now(&mut File::open(&path)?)?));
        let sum = sum.map_err(|error| error.at(Place::file(path)))?.into();
        Ok(Sample { basis: 0, sum })
    }
}
