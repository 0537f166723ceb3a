//! Saved positions, and the checks that guard restoring them.

mod adoption;
mod changes;
mod content;
mod digests;
mod file;
mod fingerprint;
mod folder;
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
pub use folder::{CheckpointFolder, SavedStep};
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
/// Keep it beside the model in a [`CheckpointFolder`](crate::CheckpointFolder), so that a crash
/// cannot leave the two at different steps. Or write it with [`save`](Self::save), or embed it in
/// the trainer's own state with serde, in a binary format or a text one that has nulls.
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
///
/// # What may change
///
/// The pipeline that restores it may differ in:
///
/// - maps, `collate`, `prefetch`, `stall_timeout`, `rate_limit`, `retry`, `with_place`,
///   `with_places`, a `Cache`, workers and depths;
/// - the number of epochs, and the count of a [`take`](crate::Pipeline::take) that is a budget;
/// - the rank and the world size, as [`shard`](crate::Plan::shard) and [`lanes`](crate::lanes) say;
/// - its error policies. If their number has changed, bad samples are counted from zero again;
/// - a `when_too_long` that is added after a [masked document](crate::TooLong) has ended the run.
///
/// These differences are refused and named, unless one of the methods below allows them:
///
/// - the seed, or the tag given to [`version`](crate::Pipeline::version);
/// - the data's length or identity, a split or a subset;
/// - the files' names, sizes and content, or their interleave;
/// - a `filter`, `flat_map`, `take`, `skip_first`, `shuffle`, `with_rng`, `with_index`,
///   `map_with_state` or `filter_with_state` that is added, removed or resized;
/// - a `replace_errors` that is added or removed before a stage that reads its group again;
/// - the batch size, `drop_last`, the length of packed rows, or the tokenizer;
/// - a mix's weights, the lanes, or the inputs of a `zip`, `chain` or `interleave`.
///
/// # Changing a run
///
/// The `allow_` methods each accept one kind of change. They may be combined, also with a new world
/// size. With new weights, more files or another row length, no document or token is lost or
/// repeated, even if the run is saved and changed again at once.
///
/// For that, such a change waits for whatever the saved run had taken in already. Say a shuffle
/// buffer of 1,000 follows a mix, and had given 300 items of its group. It first gives the other
/// 700, by the old weights, and the new ones hold from the next group on.
///
/// Those three changes are refused, with the reason, in these cases:
///
/// - The change lies before `tensors` or `replace_errors`, or before a shuffle buffer or a `pack`
///   that comes after the lanes.
/// - The change is of the files or the row length, and an earlier release saved the checkpoint
///   inside a group or a document, without noting how far a restore reads again. Go on unchanged
///   for some steps, and save again.
///
/// # Replaced files
///
/// A checkpoint holds a digest of a sample of its files' content. So a restore fails if a file has
/// been replaced by another of the same size, and goes on over a copy or a touched file.
///
/// - Up to 256 files are sampled, spread evenly from the first to the last. A pipeline's lists
///   divide that number, but each gets two at least. The first lane's lists stand for all lanes.
/// - A local file is read whole up to 64 KiB, and otherwise in 4 to 16 blocks of 4 KiB.
/// - A remote file goes by its ETag, or its hash on the hub, which takes no request. That is
///   compared only at the same address.
///
/// The first checkpoint and a restore read the sample, and later checkpoints reuse it. A change
/// outside the sample is not noticed, and nor is one behind a `Dataset` of your own. A checkpoint
/// with no digest is not checked, and its run's next step has one.
///
/// # Lists of files
///
/// Today's rules for which files are data may refuse a folder that a stored run has been reading, or
/// choose other files from it. The run then goes on over its own list, with a warning, and so do its
/// later checkpoints. The program must restore before it reads a sample. Its other pipelines over
/// that folder follow today's rules, unless they are made from a clone of the refused reader or data set.
///
/// Files may be appended to such a list, unless they are what has it refused, as a held-out split
/// would. To go on over another list, a `PackedDataset` loads each document once, to measure it.
///
/// The restore fails if the data set is inside a `Dataset` of your own, which it cannot make again.
/// It also fails if the list is now another and the plan has weights or a sampler, as those were made
/// for today's samples. In both cases, name the run's files in `Files::from_paths`.
///
/// A stored run also keeps the records that it found in its files, with a warning. A tar's links
/// stay out of it, and a JSON list on one line stays one record.
///
/// # What a restore costs
///
/// A data set's order is computed, so it restores at once. Readers seek, and a `Source` is opened at
/// its cursor. `flat_map` expands one item again, and `pack` reads one row's documents again. A
/// shuffle buffer, `pack_whole` and `batch_by_tokens` each read one group again.
///
/// Those stages keep a digest of the items that they will read again, and the first poll fails if
/// they [differ](Self::allow_sample_change). A checkpoint with no digest is not checked. Nor is a
/// shuffle buffer after `shard` on several ranks, where no sample can be skipped.
///
/// # Format, version 1
///
/// ```json
/// {
///   "format": "feedrail-checkpoint",
///   "version": 1,
///   "checksum": "16 hex digits",
///   "contents": { "step": 9, "epoch": 1, "min_epochs": 0, "fingerprint": [], "position": { "stages": [], "errors": [] } }
/// }
/// ```
///
/// In a binary serde format, it is this JSON as one string. A higher version is refused. The fields
/// from `content` on are left out if they are empty.
///
/// | Field | Meaning |
/// |---|---|
/// | `checksum` | A hash of the values in `contents`. Spacing and key order may change; an edit is refused as damage. |
/// | `min_epochs` | Set by `reset(epoch)`, which runs that epoch even past the pipeline's last. |
/// | `fingerprint` | The stages that decide the order, source first, with their settings and algorithm versions. |
/// | `position.stages` | One value for each stage that keeps a position, source first. |
/// | `position.errors` | For each error policy, how many bad samples it has counted. |
/// | `content` | For each list of files: a hash that finds the list, its length, how many files were sampled, and their sums. |
/// | `position.mixed` | For each mix, how many items came from each source. A mix by name puts a list of their total sizes first. |
/// | `position.lanes` | For each lane: its number, its pass, its fingerprint's digest and its own `position`. |
/// | `position.replays` | For each stage that a restore replays: its index in `stages`, and a digest of the keys that it read. |
/// | `position.changes` | For each stage that a restore may change: its index, how far a replay reaches, and the earlier settings that still hold. A `pack_whole` has a second entry, named `rule`. |
/// | `position.too_long` | For each `pack_whole` that has met documents longer than a row: its index, and their number. |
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
    /// next. The current pass is the reader's. So if a shuffle buffer holds the end of one pass,
    /// the new files come in the pass after it. Each change raises a [warning](crate::warnings).
    /// The permission is not saved.
    ///
    /// A restore still refuses these:
    ///
    /// - An old file is changed or removed, or a new one comes before it. A folder is listed by
    ///   name, so new files must sort last. If they do not, list them with `Files::from_paths`, or
    ///   add them to a mix as a new source.
    /// - The files are those of a data set that is not read `in_order` or shuffled, or of which
    ///   only a part is read. A lane's share and a `shard` are allowed.
    /// - The last of the token documents has no end token, as that document would grow.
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
    /// previous one whole, and maybe a hidden `.feedrail-*` file that can be deleted. This blocks
    /// until the data is on disk.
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

    pub(crate) fn contents_mut(&mut self) -> &mut Contents {
        &mut self.contents
    }

    pub(crate) fn contents(&self) -> Result<&Contents> {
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
        // A pipeline that was refused has read nothing, so one that mends it keeps its own start.
        let was_refused = contents.step == 0 && ours.take_refused(&contents.fingerprint);
        let made = || changes.iter().flatten();
        let mut differences = ours.differences(&contents.fingerprint, self.any_batch);
        differences.extend(made().filter_map(|change| change.refusal(&self.allowed)));
        if !differences.is_empty() {
            let list = differences.join("; ");
            return Err(refusal(format!(
                "the checkpoint is from another pipeline: {list}; change that back, or start without it"
            )));
        }
        if was_refused {
            return Ok(contents);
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

pub(crate) fn refusal(cause: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Checkpoint, cause)
}
