//! Saved positions, and the checks that guard restoring them.

mod adoption;
mod changes;
mod content;
mod digests;
mod file;
mod fingerprint;
mod format;
mod history;
mod merge;
mod position;
mod record;
mod refusal;
mod replay;
mod table;
mod user_state;

use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::error::Category;

pub(crate) use adoption::{Adopter, Adoption, Earlier, EarlierRule, Listener, Saved};
pub(crate) use changes::{Changeable, Kind, undo_changes, undo_json};
pub(crate) use content::FileList;
#[cfg(feature = "formats")]
pub(crate) use content::{BlankLines, Sample, Sampled};
pub(crate) use digests::ContentDigests;
pub(crate) use fingerprint::{Fingerprint, Part};
#[cfg(feature = "tokenize")]
pub(crate) use format::hash_json;
pub(crate) use history::History;
pub(crate) use position::{Encoded, ErrorCount, Layer, OwnState, Position};
pub(crate) use record::{LaneRecord, Record};
pub(crate) use refusal::Refusal;
pub(crate) use replay::{Progress, Replayed, Replaying};
pub(crate) use table::{Table, TableWriter};
pub(crate) use user_state::UserState;

use crate::error::{BoxError, Error, ErrorKind, Place, Result, require_local, warning};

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
    /// Why it has no position, if so. This is reported on saving or restoring.
    defect: Option<String>,
    any_batch: bool,
    allowed: Vec<Kind>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// A sample of the content of each list of files.
    #[serde(rename = "content", default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) content: Vec<content::ContentDigest>,
    /// The run was asked to leave its earlier rules. Each position says how far it is with that,
    /// but an input that has not begun has no position.
    #[serde(
        rename = "upgrades",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub(crate) upgrades: bool,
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

    /// Lets a [`mix`](crate::mix) have other weights and ramps, and more sources.
    ///
    /// Each source goes on from where it was, and a new one from its start. If a shuffle buffer
    /// follows the mix, it first gives the rest of its group. Each change raises a
    /// [warning](crate::warnings). The permission is not saved.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let numbers = |from: u32| InMemory::from_iter(from..from + 100).pipeline();
    /// let mut before = feedrail::mix([("web", numbers(0), 1.0)]);
    /// assert_eq!(before.by_ref().take(3).blocking().count(), 3);
    ///
    /// let mut after = feedrail::mix([("web", numbers(0), 0.0), ("code", numbers(500), 1.0)]);
    /// assert!(after.restore(&before.checkpoint()).is_err());
    /// after.restore(&before.checkpoint().allow_mix_change())?;
    /// assert_eq!((after.blocking_next().unwrap()?, after.mixed()), (500, vec![3, 1]));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    #[must_use]
    pub fn allow_mix_change(self) -> Self {
        self.allow(Kind::Mix)
    }

    /// Lets a list of files have more at its end: streamed records, token files, or records that are
    /// `indexed` or `loaded`.
    ///
    /// They are read after the rest of the current pass, and are shuffled with the others from the
    /// next. The current pass is the reader's, which may be a shuffle buffer ahead of the last step.
    /// The old files must be unchanged, and must come first. Each change raises a
    /// [warning](crate::warnings). The permission is not saved.
    #[must_use]
    pub fn allow_appended_files(self) -> Self {
        self.allow(Kind::Files)
    }

    /// Lets packed rows have another length, from the next row on. No token is lost or repeated.
    ///
    /// Rows that were packed already, in the group of a `pack_whole` or of a later shuffle buffer,
    /// are padded to the new length. So there it may grow, and a shorter one is refused. Each change
    /// raises a [warning](crate::warnings). The permission is not saved.
    #[must_use]
    pub fn allow_row_length_change(self) -> Self {
        self.allow(Kind::Length)
    }

    /// Moves a run that began under an earlier release's order to today's, from its next pass on.
    ///
    /// Without this, a run keeps the rules for shuffling and sharing that it began with, and a
    /// restore warns where those are biased. Later checkpoints of the run remember the move.
    #[must_use]
    pub fn upgrade_order(mut self) -> Self {
        self.contents.upgrades = true;
        self
    }

    fn allow(mut self, kind: Kind) -> Self {
        self.allowed.push(kind);
        self
    }

    /// Lets a restore go on though samples have changed since the save. Some may then be repeated
    /// or lost.
    ///
    /// By default a restore fails if a file has its old size and another content. And the first poll
    /// fails if a shuffle buffer, `pack` or `flat_map` reads a sample again that failed before the
    /// save and loads now, or the reverse.
    #[must_use]
    pub fn allow_sample_change(mut self) -> Self {
        self.contents.position.forget_replays();
        self.contents.content.clear();
        self
    }

    /// Writes the checkpoint to `path`, and creates its folder if need be.
    ///
    /// The file is replaced atomically: a save that is killed leaves the
    /// previous one whole. This blocks until the data is on disk.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_to(path.as_ref())
    }

    fn save_to(&self, path: &Path) -> Result<()> {
        require_local(path)
            .and_then(|()| serde_json::to_vec(self).map_err(refusal))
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
            Ok(false) if require_local(path.as_ref()).is_ok() => Ok(None),
            _ => Self::load(path).map(Some),
        }
    }

    fn read(path: &Path) -> Result<Self> {
        require_local(path)?;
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
            allowed: Vec::new(),
        }
    }

    fn contents(&self) -> Result<&Contents> {
        match &self.defect {
            Some(cause) => Err(refusal(cause.clone())),
            None => Ok(&self.contents),
        }
    }

    /// Has the stages of a pipeline take on the rules that this was saved under.
    pub(crate) fn lend_rules(&self, ours: &Fingerprint, adopters: &[Adopter]) -> adoption::Earlier {
        let saved = &self.contents;
        adoption::adopt(ours, adopters, &saved.fingerprint, saved.upgrades)
    }

    /// Checks that this came from a pipeline like `ours`, and decodes its position.
    pub(crate) fn open(
        &self,
        mut ours: Fingerprint,
        changeable: &[Changeable],
        into: &mut dyn Encoded,
    ) -> Result<&Contents> {
        let contents = self.contents()?;
        let changes = undo_changes(&mut ours, changeable, &contents.fingerprint);
        let made = || changes.iter().flatten();
        let mut differences = ours.differences(&contents.fingerprint, self.any_batch);
        differences.extend(made().filter_map(|change| change.refusal(&self.allowed)));
        if !differences.is_empty() {
            let list = differences.join("; ");
            return Err(refusal(format!(
                "the checkpoint is from another pipeline: {list}; change that back, or start without it"
            )));
        }
        digests::check(&ours, &contents.content)?;
        let mut position = contents.position.clone();
        position.restoring.saved = made()
            .next()
            .map(|_| Arc::new(contents.fingerprint.clone()));
        position.restoring.allowed.clone_from(&self.allowed);
        position.restoring.changes.clone_from(&changes);
        position
            .restore(into)
            .map_err(|cause| refusal(format!("the checkpoint's position does not fit: {cause}")))?;
        (ours.parts().iter().flat_map(Part::refusals)).for_each(Refusal::warn);
        for change in made() {
            let (step, change) = (contents.step, &change.description);
            warning!({ step }, "the run changes after step {step}: {change}");
        }
        Ok(contents)
    }
}

fn refusal(cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Checkpoint, cause)
}
