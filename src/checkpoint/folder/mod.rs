//! A folder in which the ranks of a job save their steps, with no communication.
//!
//! Each start of the job is an attempt, with a folder of its own, and a step is whole if every rank
//! has saved it there. `seat` says how the ranks agree on the attempt.

mod layout;
mod saved;
mod seat;
mod share;
mod survey;
mod tidy;

use std::fmt;
use std::io::Write;
use std::path::PathBuf;

use layout::Save;
pub use saved::SavedStep;
use seat::Seat;
use share::{Share, WriteBytes};
use survey::Survey;

use super::Checkpoint;
use crate::error::{BoxError, Error, ErrorKind, Place, Result, require_local};
use crate::rank::Rank;
use crate::sync::ProcessOwned;

/// A folder in which every rank saves its position, and any bytes of its own, for some steps.
///
/// Only a step that all ranks have saved is restored, so a job may be killed at any moment. The
/// ranks do not talk to each other, but all must see the same folder, and save at the same steps.
///
/// ```
/// use feedrail::CheckpointFolder;
/// use feedrail::prelude::*;
///
/// # let scratch = tempfile::tempdir()?;
/// # let path = scratch.path();
/// // A job that sums numbers up to a step, and can be started again.
/// let job = |steps| -> feedrail::Result<u8> {
///     let rank = Rank::from_env()?;
///     let mut numbers = InMemory::from_iter(1..10).in_order().shard(rank).pipeline().take(steps);
///     let (mut folder, mut sum) = (CheckpointFolder::new(path, rank).keep(2), 0);
///     if let Some(saved) = folder.resume()? {
///         numbers.restore(&saved.checkpoint())?;
///         sum = saved.read(0)?[0];
///     }
///     while let Some(number) = numbers.blocking_next() {
///         sum += number?;
///         folder.save(&numbers.checkpoint(), &[sum])?;
///     }
///     Ok(sum)
/// };
/// assert_eq!((job(3)?, job(5)?), (6, 15));
/// assert_eq!(CheckpointFolder::new(path, Rank::default()).steps()?, [4, 5]);
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Attempts
///
/// Every rank begins with [`resume`](Self::resume), [`go_back_to`](Self::go_back_to) or
/// [`start_afresh`](Self::start_afresh), before the first step. Together they make an attempt, and
/// the files of two attempts never add up to a step. Ranks may start at any moment, even one after
/// the other has ended. But a rank that has died, or has exited without dropping its
/// `CheckpointFolder`, ends the attempt for those that have yet to start.
///
/// With `shard_exactly_once`, ranks may end at different steps, and such a last step is never whole.
///
/// A folder serves one job at a time. Where the file system has locks, a second job is refused.
/// Otherwise it takes the folder over, and the next save of the first fails.
///
/// # Format, version 1
///
/// ```text
/// attempt-2-ranks-4-from-100/   the second start, on 4 ranks, which restored step 100
///     rank-0.lock               taken by one process, and locked while that runs
///     step-200/                 a second save of this step would be `step-200-again-1`
///         rank-0.bin            the rank's bytes, as they were given
///         rank-0.json           its `Checkpoint`, and the length and XXH3 of those bytes
///         whole                 made once all ranks have saved
/// ```
///
/// Files with other names are never read or deleted. The folder may be moved or copied.
pub struct CheckpointFolder {
    root: PathBuf,
    rank: Rank,
    keep: usize,
    seat: Option<ProcessOwned<Seat>>,
    /// The last save of this attempt.
    last: Option<Save>,
}

impl CheckpointFolder {
    /// Names the folder, which need not exist, and the rank that this process is.
    pub fn new(path: impl Into<PathBuf>, rank: Rank) -> Self {
        Self {
            root: path.into(),
            rank,
            keep: usize::MAX,
            seat: None,
            last: None,
        }
    }

    /// Keeps only the `steps` whole steps that were saved last. By default, all are kept.
    ///
    /// A step is deleted only once a newer one is whole, so leave room for one more. What a killed
    /// job left unfinished is always deleted, when the next one begins.
    #[must_use]
    pub fn keep(mut self, steps: usize) -> Self {
        self.keep = steps;
        self
    }

    /// Goes on with the run that was started last, and returns its newest whole step, if it has one.
    ///
    /// # Errors
    ///
    /// If a file of that step is damaged, missing, or from a newer release. It never takes an older
    /// step instead: [`go_back_to`](Self::go_back_to) does. It also fails if another job is using
    /// the folder.
    pub fn resume(&mut self) -> Result<Option<SavedStep>> {
        let saved = self.newest()?;
        self.begin(saved.as_ref().map(SavedStep::step))?;
        Ok(saved)
    }

    /// Like [`resume`](Self::resume), but from this step, as after a spike in the loss.
    ///
    /// A running job may call it too, on every rank, once all have finished saving. From then on,
    /// `resume` passes over the later steps of before, and [`keep`](Self::keep) deletes them in turn.
    ///
    /// # Errors
    ///
    /// As `resume`, and if `step` is not among the [`steps`](Self::steps).
    pub fn go_back_to(&mut self, step: u64) -> Result<SavedStep> {
        let save = self
            .survey()?
            .find(step)
            .map_err(|error| self.about(error))?;
        let saved = SavedStep::load(&self.root, save, self.rank)?;
        self.begin(Some(step))?;
        Ok(saved)
    }

    /// Begins a new run. The steps of an old one are left as [`go_back_to`](Self::go_back_to)
    /// leaves them.
    ///
    /// # Errors
    ///
    /// If another job is using the folder.
    pub fn start_afresh(&mut self) -> Result<()> {
        self.begin(None)
    }

    /// The step that [`resume`](Self::resume) would return. This only reads, so it suits a program
    /// that evaluates or exports, even while the job runs.
    pub fn newest(&self) -> Result<Option<SavedStep>> {
        let find = || self.survey()?.newest().map_err(|error| self.about(error));
        let mut found = find()?;
        while let Some(save) = found {
            let loaded = SavedStep::load(&self.root, save, self.rank);
            // A running job may have deleted it since.
            found = if loaded.is_ok() { found } else { find()? };
            if found == Some(save) {
                return loaded.map(Some);
            }
        }
        Ok(None)
    }

    /// The steps that are whole, in order.
    pub fn steps(&self) -> Result<Vec<u64>> {
        Ok(self.survey()?.steps())
    }

    /// Saves this rank's position and bytes for the checkpoint's step, and deletes old steps.
    ///
    /// It blocks until the files are on disk, and does not wait for the other ranks. If all ranks
    /// hold the same model, let rank 0 save it, and give no bytes on the others. If all ranks save a
    /// step again, the second save replaces the first.
    ///
    /// # Errors
    ///
    /// If this rank has not begun an [attempt](Self#attempts), or the step lies before the last one
    /// that it saved or restored. It also fails once this rank has saved three times over ten
    /// minutes and no step has become whole, as when only rank 0 saves.
    pub fn save(&mut self, checkpoint: &Checkpoint, bytes: &[u8]) -> Result<()> {
        self.save_with(checkpoint, |file| file.write_all(bytes))
    }

    /// Like [`save`](Self::save), for bytes that are not in memory as one slice.
    ///
    /// The writer is buffered. If `write` fails, this rank has not saved the step, and may try again.
    ///
    /// ```
    /// # use feedrail::prelude::*;
    /// # let scratch = tempfile::tempdir()?;
    /// # let mut folder = feedrail::CheckpointFolder::new(scratch.path(), Rank::default());
    /// # folder.resume()?;
    /// # let train = InMemory::from_iter(0..9).pipeline();
    /// let weights = vec![0.5f32; 1000];
    /// folder.save_with(&train.checkpoint(), |file| serde_json::to_writer(file, &weights))?;
    ///
    /// let file = std::fs::File::open(folder.newest()?.unwrap().path(0)?)?;
    /// assert_eq!(serde_json::from_reader::<_, Vec<f32>>(file)?, weights);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn save_with<E: Into<BoxError>>(
        &mut self,
        checkpoint: &Checkpoint,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<()> {
        let write = |file: &mut dyn Write| write(file).map_err(Into::into);
        self.write(checkpoint, Box::new(write)).map_err(|error| {
            let context = format!("cannot save step {}", checkpoint.step());
            self.about(error).context(context)
        })
    }

    fn write(&mut self, checkpoint: &Checkpoint, write: WriteBytes<'_>) -> Result<()> {
        self.check_settings()?;
        let (root, rank, step) = (&*self.root, self.rank, checkpoint.contents()?.step);
        let seat = self.seat.as_deref_mut().ok_or_else(|| {
            Error::config("call `resume` or `start_afresh` on every rank, before the first step")
        })?;
        let reached = self.last.map(|last| last.step).or(seat.attempt.from);
        if let Some(reached) = reached.filter(|&reached| step < reached) {
            return Err(Error::config(format!(
                "the run is at step {reached}: restore the pipeline from the step that `resume` \
                 returns, or call `go_back_to` or `start_afresh`"
            )));
        }
        if seat.follow(root, rank).map_err(io)? {
            tidy::sweep(root, seat.attempt, rank).map_err(io)?;
        }
        let (attempt, before) = (seat.attempt, self.last.filter(|last| last.step == step));
        let save = Save {
            attempt,
            step,
            repeat: before.map_or(0, |before| before.repeat + 1),
        };
        if let Err(cause) = Share::write(root, (save, rank.index()), checkpoint, write) {
            // The folder stays, as another rank may be about to write in it.
            tidy::delete_files(&save.path(root), attempt.world_size, |entry| {
                entry.rank() == Some(rank.index())
            });
            return Err(Error::new(ErrorKind::Io, cause));
        }
        (seat.has_saved, self.last) = (true, Some(save));
        let survey = Survey::of(root).map_err(io)?;
        tidy::prune(root, &survey, attempt, self.keep);
        tidy::check_peers(root, &survey, attempt, rank).map_err(Error::config)
    }

    fn begin(&mut self, from: Option<u64>) -> Result<()> {
        self.check_settings()?;
        (self.seat, self.last) = (None, None);
        let seat = Seat::find(&self.root, self.rank, from).and_then(|seat| {
            tidy::sweep(&self.root, seat.attempt, self.rank)?;
            Ok(ProcessOwned::new(seat))
        });
        self.seat = Some(seat.map_err(|cause| self.about(io(cause)))?);
        Ok(())
    }

    fn survey(&self) -> Result<Survey> {
        self.check_settings()?;
        Survey::of(&self.root).map_err(|cause| self.about(io(cause)))
    }

    fn check_settings(&self) -> Result<()> {
        match self.keep {
            0 => Err(Error::config(
                "the number of steps to `keep` must be more than zero",
            )),
            _ if self.root.as_os_str().is_empty() => Err(Error::config(
                "the path of a `CheckpointFolder` is empty; the current folder is `.`",
            )),
            _ => require_local(&self.root),
        }
    }

    fn about(&self, error: Error) -> Error {
        error.at(Place::file(&self.root))
    }
}

impl fmt::Debug for CheckpointFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CheckpointFolder")
            .field("path", &self.root)
            .field("rank", &self.rank)
            .finish_non_exhaustive()
    }
}

/// A failure of the file system, or one of our own refusals, which `seat` gives as `Other`.
fn io(cause: std::io::Error) -> Error {
    match cause.kind() {
        std::io::ErrorKind::Other => Error::new(ErrorKind::Checkpoint, cause),
        _ => Error::new(ErrorKind::Io, cause),
    }
}
