//! How the ranks of one job find the same attempt, without talking to each other.
//!
//! An attempt has a seat for each rank, which only one process ever takes. A rank that starts joins
//! the newest attempt if its seat is free, and otherwise founds the next. A job that was killed
//! before all its ranks had started leaves free seats, and two rules deal with those:
//!
//! - A process locks its seat, and no rank joins an attempt in which one has died.
//! - Before each save, a rank moves to the newest attempt. Ranks that wait for each other have all
//!   started by then, so they meet even on a file system whose locks do not reach other machines.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use super::layout::{Attempt, Entry, is_gone};
use super::survey::Survey;
use crate::checkpoint::file::create_folder;
use crate::rank::Rank;

/// A rank's place in an attempt. Its file is empty unless the process is running, or has died.
#[derive(Debug)]
pub(super) struct Seat {
    pub(super) attempt: Attempt,
    file: File,
    /// A rank that leaves before it has saved has failed, and counts as dead.
    pub(super) has_saved: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Running,
    Dead,
    /// It has left in good order, or the file system cannot tell.
    Other,
}

impl Seat {
    /// Takes a seat for a rank that starts, or goes back, after the step `from`.
    pub(super) fn find(root: &Path, rank: Rank, from: Option<u64>) -> io::Result<Self> {
        let survey = Survey::of(root)?;
        let mut attempt = Attempt {
            number: 1,
            world_size: rank.world_size(),
            from,
        };
        if let Some(&newest) = survey.attempts.first() {
            let is_open = is_open_to(root, &survey, newest, rank)? && newest.from == from;
            attempt.number = newest.number.saturating_add(u64::from(!is_open));
        }
        match Self::take(root, attempt, rank) {
            // A rank in a newer attempt has deleted this one, as it was empty.
            Err(error) if is_gone(&error) && Attempt::all(root)?.first() > Some(&attempt) => {
                Self::find(root, rank, from)
            }
            seat => seat,
        }
    }

    /// Moves to the newest attempt, if that is another. Returns whether it has.
    pub(super) fn follow(&mut self, root: &Path, rank: Rank) -> io::Result<bool> {
        let (ours, attempts) = (self.attempt, Attempt::all(root)?);
        let Some(&newest) = attempts.first().filter(|&&newest| newest > ours) else {
            return Ok(false);
        };
        if (newest.world_size, newest.from) != (ours.world_size, ours.from) {
            return Err(io::Error::other(format!(
                "this rank is in {ours}, but another process has since begun {newest}: all ranks \
                 must restore the same step, and each job needs a folder of its own"
            )));
        }
        *self = Self::take(root, newest, rank)?;
        Ok(true)
    }

    fn take(root: &Path, attempt: Attempt, rank: Rank) -> io::Result<Self> {
        let folder = attempt.path(root);
        create_folder(&folder)?;
        let mut file = match File::create_new(Entry::Seat(rank.index()).path(&folder)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(in_use(rank.index(), attempt));
            }
            file => file?,
        };
        if file.try_lock().is_ok() {
            writeln!(file, "{}", std::process::id())?;
            // After a power cut, the seat must not look as if it had been left in good order.
            file.sync_all()?;
        }
        Ok(Self {
            attempt,
            file,
            has_saved: false,
        })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if self.has_saved && !std::thread::panicking() {
            let _ = self.file.set_len(0);
        }
        // Closing is not enough while another thread starts a process, which has a copy of the file.
        let _ = self.file.unlock();
    }
}

/// Whether those in `attempt` may be of the same job as `rank`. It fails if another job is running.
fn is_open_to(root: &Path, survey: &Survey, attempt: Attempt, rank: Rank) -> io::Result<bool> {
    let (folder, fits) = (attempt.path(root), attempt.world_size == rank.world_size());
    let entries = Entry::all(&folder, attempt.world_size)?.into_iter();
    let seated = Vec::from_iter(entries.filter_map(Entry::rank));
    let mut is_open = fits && survey.newest_of(attempt).is_none();
    for &index in &seated {
        let (holder, is_rival) = (holder(&folder, index), !fits || index == rank.index());
        if is_rival && holder == Holder::Running {
            return Err(in_use(index, attempt));
        }
        is_open &= !is_rival && holder != Holder::Dead;
    }
    // A copy of a folder may lack its seats.
    let partial = (survey.partial.iter()).filter(|(save, _)| save.attempt == attempt);
    let mut savers = partial.flat_map(|(_, ranks)| ranks);
    Ok(is_open && savers.all(|index| seated.binary_search(index).is_ok()))
}

fn holder(folder: &Path, index: usize) -> Holder {
    let is_taken = |file: &File| file.metadata().is_ok_and(|about| about.len() > 0);
    // A seat is locked before it is written, so this cannot get in the way of its holder.
    let file = File::open(Entry::Seat(index).path(folder)).ok();
    let Some(file) = file.filter(is_taken) else {
        return Holder::Other;
    };
    match file.try_lock_shared() {
        Ok(()) if is_taken(&file) => Holder::Dead,
        Err(TryLockError::WouldBlock) => Holder::Running,
        _ => Holder::Other,
    }
}

fn in_use(index: usize, attempt: Attempt) -> io::Error {
    io::Error::other(format!(
        "another `CheckpointFolder` is rank {index} of {attempt}: end that job first, or give this \
         one a folder of its own. To read a running job's step, call `newest`"
    ))
}
