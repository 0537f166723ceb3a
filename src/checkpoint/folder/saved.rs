//! A whole step, as a restore finds it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::layout::{Entry, Save};
use super::share::{Share, Sum};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::rank::Rank;

/// A step that every rank has saved in a [`CheckpointFolder`](crate::CheckpointFolder).
///
/// Its bytes stay on disk. Read them before this rank saves again, as the step may then be deleted.
#[derive(Clone, Debug)]
pub struct SavedStep {
    folder: PathBuf,
    checkpoint: Checkpoint,
    /// One for each rank that saved it.
    sums: Vec<Sum>,
}

impl SavedStep {
    /// Reads the files of all ranks, so that every rank notices damage to any of them.
    pub(super) fn load(root: &Path, save: Save, rank: Rank) -> Result<Self> {
        let (mut sums, mut checkpoints) = (Vec::new(), Vec::new());
        let saved_by = save.attempt.world_size;
        for index in 0..saved_by {
            let share = Share::read(root, save, index);
            let share = share.map_err(|error| with_remedy(error, save.step))?;
            sums.push(share.bytes);
            checkpoints.push(share.checkpoint);
        }
        let checkpoint = match saved_by == rank.world_size() {
            true => checkpoints.swap_remove(rank.index()),
            false => merged(checkpoints),
        };
        Ok(Self {
            folder: save.path(root),
            checkpoint,
            sums,
        })
    }

    /// How many items had been delivered.
    pub fn step(&self) -> u64 {
        self.checkpoint.step()
    }

    /// How many ranks saved it.
    pub fn world_size(&self) -> usize {
        self.sums.len()
    }

    /// The position for this rank to [`restore`](crate::Pipeline::restore).
    ///
    /// At the same world size it is the one that this rank saved. At another, it is those of all
    /// ranks, [merged](Checkpoint::merge). If they cannot be, as when each has a state of its own,
    /// the restore fails and says so.
    pub fn checkpoint(&self) -> Checkpoint {
        self.checkpoint.clone()
    }

    /// The bytes that the rank with this index saved.
    ///
    /// # Errors
    ///
    /// If there was no such rank, or its bytes are damaged.
    pub fn read(&self, rank: usize) -> Result<Vec<u8>> {
        let len = self.sums.get(rank).map_or(0, Sum::len);
        let mut bytes = Vec::with_capacity(len.try_into().unwrap_or(0));
        self.copy(rank, &mut bytes)?;
        Ok(bytes)
    }

    /// The file that holds exactly those bytes, to stream or to map.
    ///
    /// This reads the file once to check it, and holds under a MiB. It fails as
    /// [`read`](Self::read) does.
    pub fn path(&self, rank: usize) -> Result<PathBuf> {
        self.copy(rank, &mut io::sink())
    }

    fn copy(&self, rank: usize, target: &mut dyn Write) -> Result<PathBuf> {
        let (step, ranks) = (self.step(), self.world_size());
        let sum = self.sums.get(rank).ok_or_else(|| {
            Error::config(format!(
                "step {step} has no rank {rank}, as its `world_size` is {ranks}"
            ))
        })?;
        let path = Entry::Bytes(rank).path(&self.folder);
        let checked = sum.check(&path, target);
        checked.map_err(|error| with_remedy(error, step))?;
        Ok(path)
    }
}

/// A program that wants only the bytes can have them at any world size. So positions that cannot be
/// merged give a checkpoint that says why when it is restored.
fn merged(checkpoints: Vec<Checkpoint>) -> Checkpoint {
    let (first, ranks) = (checkpoints[0].contents.clone(), checkpoints.len());
    Checkpoint::merge(checkpoints).unwrap_or_else(|cause| {
        let step = first.step;
        let defect =
            format!("step {step} restores only on the {ranks} ranks that saved it: {cause}");
        Checkpoint::new(first, Some(defect))
    })
}

fn with_remedy(error: Error, step: u64) -> Error {
    match error.kind() {
        ErrorKind::Checkpoint => error.context(format!(
            "cannot restore step {step} (`CheckpointFolder::go_back_to` takes an earlier one)"
        )),
        _ => error.context(format!("cannot restore step {step}")),
    }
}
