//! One image file of a data set, as it was when it was listed.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use crate::checkpoint::{Refusal, Sample, Sampled};
use crate::error::{Error, ErrorKind, Place, Result, retrying};
use crate::io::Version;
use crate::rng::{derive, digest};

pub(super) struct ImageFile {
    /// The path below the data set's root.
    pub(super) name: Box<Path>,
    /// This is `None` if the file could not be examined.
    version: Option<Version>,
    /// Whether it was missing already, and so is a bad sample.
    pub(super) was_missing: bool,
}

impl ImageFile {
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

    pub(super) fn read(&self, root: &Path) -> Result<Bytes> {
        // Only an error that may pass keeps the kind `Io`, which is retried.
        let failed = |cause: io::Error| match Error::from(cause) {
            error if error.is_skippable() && !self.was_missing => {
                error.with_kind(ErrorKind::Source)
            }
            error => error,
        };
        let path = root.join(&self.name);
        let bytes = match &self.version {
            Some(version) => {
                version.read_all(&mut File::open(&path).map_err(failed)?, &path, failed)?
            }
            None => std::fs::read(&path).map_err(failed)?,
        };
        Ok(bytes.into())
    }
}

/// Image files below a root, each with its label.
pub(super) struct ImageFiles<L> {
    pub(super) root: Arc<Path>,
    pub(super) files: Arc<Vec<(ImageFile, L)>>,
    pub(super) refusal: Option<Refusal>,
}

impl<L: Send + Sync> Sampled for ImageFiles<L> {
    fn count(&self) -> usize {
        self.files.len()
    }

    fn path(&self, index: usize) -> PathBuf {
        self.root.join(&self.files[index].0.name)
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
