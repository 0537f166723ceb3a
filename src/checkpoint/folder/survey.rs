//! Finds which steps of a folder are whole.

use std::io;
use std::path::Path;

use super::layout::{Attempt, Entry, Save};
use crate::error::{Error, ErrorKind, Result};

/// What a folder holds. Each list has its newest first.
pub(super) struct Survey {
    pub(super) attempts: Vec<Attempt>,
    pub(super) whole: Vec<Save>,
    /// Each with the ranks that have saved it, in order.
    pub(super) partial: Vec<(Save, Vec<usize>)>,
}

impl Survey {
    /// Ranks save in order, and this looks at the newest first. So a step that is found partial
    /// before one that is whole will never be completed.
    pub(super) fn of(root: &Path) -> io::Result<Self> {
        let (attempts, mut whole, mut partial) = (Attempt::all(root)?, Vec::new(), Vec::new());
        for attempt in &attempts {
            for save in attempt.saves(root)? {
                let folder = save.path(root);
                if Entry::Whole.path(&folder).exists() {
                    whole.push(save);
                    continue;
                }
                let entries = Entry::all(&folder, attempt.world_size)?.into_iter();
                let positions = entries.filter(|entry| matches!(entry, Entry::Position(_)));
                let ranks = Vec::from_iter(positions.filter_map(Entry::rank));
                match ranks.len() == attempt.world_size {
                    true => whole.push(save),
                    false => partial.push((save, ranks)),
                }
            }
        }
        Ok(Self {
            attempts,
            whole,
            partial,
        })
    }

    /// The newest whole step of `attempt`.
    pub(super) fn newest_of(&self, attempt: Attempt) -> Option<Save> {
        let mut whole = self.whole.iter().copied();
        whole.find(|save| save.attempt == attempt)
    }

    /// Where the run that was started last stands. Until that has a whole step, it is where it
    /// began, which may be an earlier step than the folder's last, or none.
    pub(super) fn newest(&self) -> Result<Option<Save>> {
        let Some(&attempt) = self.attempts.first() else {
            return Ok(None);
        };
        match (self.newest_of(attempt), attempt.from) {
            // Whoever deletes a step means the run to go on from the one before.
            (None, Some(from)) => {
                let whole = self.whole.iter().rev().filter(|save| save.step <= from);
                let save = whole.max_by_key(|save| save.step).copied();
                save.map(Some).ok_or_else(|| self.lacks(from))
            }
            (newest, _) => Ok(newest),
        }
    }

    pub(super) fn find(&self, step: u64) -> Result<Save> {
        let save = self.whole.iter().find(|save| save.step == step);
        save.copied().ok_or_else(|| self.lacks(step))
    }

    /// The numbers of the whole steps, each once, in order.
    pub(super) fn steps(&self) -> Vec<u64> {
        let mut steps = Vec::from_iter(self.whole.iter().map(|save| save.step));
        steps.sort_unstable();
        steps.dedup();
        steps
    }

    fn lacks(&self, step: u64) -> Error {
        let cause = format!(
            "step {step} is not there, and the whole steps are {:?}; name one in `go_back_to`, or \
             call `start_afresh`",
            self.steps()
        );
        Error::new(ErrorKind::Checkpoint, cause)
    }
}
