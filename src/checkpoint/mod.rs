//! Saved positions, and the checks that guard restoring them.

mod file;
mod fingerprint;
mod format;
mod merge;
mod position;
mod replay;
mod table;
mod user_state;

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::error::Category;

pub(crate) use fingerprint::{Fingerprint, Part};
pub(crate) use position::{ErrorCount, LaneRecord, Layer, OwnState, Position, Record};
pub(crate) use replay::Replaying;
pub(crate) use table::{Table, TableWriter};
pub(crate) use user_state::UserState;

use crate::error::{BoxError, Error, ErrorKind, Place, Result};

/// A pipeline's position just after the last item that it delivered.
///
/// It holds positions and never items, so it is a few hundred bytes of JSON.
/// Write it with [`save`](Self::save), or embed it in the trainer's own state
/// with serde, in a binary format or a text one that has nulls.
///
/// ```
/// use feedrail::prelude::*;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("run.ckpt");
/// let build = || InMemory::from_iter(0..10).pipeline().prefetch(8);
/// let mut first = build();
/// first.blocking_next().unwrap()?;
/// first.checkpoint().save(&path)?;
///
/// let mut second = build();
/// if let Some(saved) = Checkpoint::load_if_exists(&path)? {
///     second.restore(&saved)?;
/// }
/// assert_eq!(second.blocking_next().unwrap()?, 1);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    contents: Contents,
    /// Why the position could not be encoded, if so. This is reported on saving or restoring.
    defect: Option<String>,
    any_batch: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contents {
    #[serde(rename = "step")]
    pub(crate) step: u64,
    #[serde(rename = "epoch")]
    pub(crate) epoch: u64,
    /// The least number of epochs to run. It is saved because a `reset` can go past the pipeline's
    /// own number of epochs.
    #[serde(rename = "min_epochs")]
    pub(crate) min_epochs: u64,
    #[serde(rename = "fingerprint")]
    pub(crate) fingerprint: Fingerprint,
    #[serde(rename = "position")]
    pub(crate) position: Record,
}

impl Checkpoint {
    /// How many items had been delivered.
    pub fn step(&self) -> u64 {
        self.contents.step
    }

    /// The epoch in progress, from 0.
    pub fn epoch(&self) -> u64 {
        self.contents.epoch
    }

    /// Lets a pipeline with another batch size restore this checkpoint.
    ///
    /// It goes on from the same sample, and the step counter from the same
    /// number. The permission is not saved.
    #[must_use]
    pub fn allow_batch_change(mut self) -> Self {
        self.any_batch = true;
        self
    }

    /// Lets a restore go on even if a sample that failed before the save loads now, or the reverse.
    ///
    /// That matters only for the items that a shuffle buffer, `pack` or `flat_map` reads again. By
    /// default the first poll then fails. With this, some of those items may be repeated or lost.
    #[must_use]
    pub fn allow_sample_change(mut self) -> Self {
        self.contents.position.forget_replays();
        self
    }

    /// Writes the checkpoint to `path`, and creates its folder if need be.
    ///
    /// The file is replaced atomically: a save that is killed leaves the
    /// previous one whole. This blocks until the data is on disk.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        serde_json::to_vec(self)
            .map_err(refusal)
            .and_then(|json| {
                file::replace(path, &json).map_err(|cause| Error::new(ErrorKind::Io, cause))
            })
            .map_err(|error| {
                error
                    .at(Place::file(path))
                    .context("cannot save a checkpoint")
            })
    }

    /// Reads a checkpoint that [`save`](Self::save) wrote.
    ///
    /// # Errors
    ///
    /// If the file is missing, damaged, not a checkpoint, or from a newer release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::read(path).map_err(|error| {
            error
                .at(Place::file(path))
                .context("cannot load a checkpoint")
        })
    }

    /// Like [`load`](Self::load), but a missing file is `None`.
    pub fn load_if_exists(path: impl AsRef<Path>) -> Result<Option<Self>> {
        match path.as_ref().try_exists() {
            Ok(false) => Ok(None),
            _ => Self::load(path).map(Some),
        }
    }

    fn read(path: &Path) -> Result<Self> {
        let file = std::fs::File::open(path).map_err(|cause| Error::new(ErrorKind::Io, cause))?;
        serde_json::from_reader(io::BufReader::new(file)).map_err(|cause| match cause.classify() {
            Category::Io => Error::new(ErrorKind::Io, io::Error::from(cause)),
            Category::Data => refusal(cause),
            Category::Syntax | Category::Eof => refusal(format!(
                "the file is damaged, or is not a feedrail checkpoint: {cause}"
            )),
        })
    }

    pub(crate) fn new(contents: Contents, defect: Option<String>) -> Self {
        Self {
            contents,
            defect,
            any_batch: false,
        }
    }

    fn contents(&self) -> Result<&Contents> {
        match &self.defect {
            Some(cause) => Err(refusal(format!(
                "a state or a cursor cannot be written as JSON: {cause}"
            ))),
            None => Ok(&self.contents),
        }
    }

    /// Checks that this came from a pipeline like `ours`, and decodes its position.
    pub(crate) fn open<P: Position>(&self, ours: &Fingerprint, into: &mut P) -> Result<&Contents> {
        let contents = self.contents()?;
        let differences = ours.differences(&contents.fingerprint, self.any_batch);
        if !differences.is_empty() {
            let list = differences.join("; ");
            return Err(refusal(format!(
                "the checkpoint is from another pipeline: {list}; change that back, or start without it"
            )));
        }
        contents
            .position
            .clone()
            .restore(into)
            .map_err(|cause| refusal(format!("the checkpoint's position does not fit: {cause}")))?;
        Ok(contents)
    }
}

fn refusal(cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Checkpoint, cause)
}
