//! Deletes what no restore will need. Any rank may do so at any time, or be killed while it does.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::layout::{Attempt, Entry, is_gone};
use super::survey::Survey;
use crate::error::warning;
use crate::rank::Rank;

/// A rank gives up once it has saved this often, over this long, and no step has become whole.
const PATIENCE: (usize, Duration) = (3, Duration::from_secs(600));

/// Deletes this rank's part of what earlier attempts left unfinished.
///
/// It leaves the files of the other ranks, which may not have moved to the newest attempt yet.
pub(super) fn sweep(root: &Path, ours: Attempt, rank: Rank) -> io::Result<()> {
    let survey = Survey::of(root)?;
    let is_ours = |index| index % rank.world_size() == rank.index();
    let owned = |entry: Entry| entry.rank().is_some_and(is_ours);
    let mut has_warned = false;
    for (save, ranks) in (survey.partial.iter()).filter(|(save, _)| save.attempt < ours) {
        let (step, some, all) = (save.step, ranks.len(), save.attempt.world_size);
        if !has_warned && Some(step) > ours.from && ranks.iter().copied().any(is_ours) {
            warning!("step {step} is lost, as only {some} of {all} ranks had saved it");
            has_warned = true;
        }
        delete(&save.path(root), all, owned);
    }
    for attempt in survey.attempts.iter().filter(|&&attempt| attempt < ours) {
        let seat = |entry| is_seat(entry) && owned(entry);
        delete(&attempt.path(root), attempt.world_size, seat);
    }
    Ok(())
}

/// Deletes all that comes before the newest whole step, but for the last `keep` whole ones.
///
/// It waits until `ours` has a whole step. Until then, a slow rank may have yet to restore.
pub(super) fn prune(root: &Path, survey: &Survey, ours: Attempt, keep: usize) {
    let is_current = survey.attempts.first() == Some(&ours);
    let Some(newest) = survey.newest_of(ours).filter(|_| is_current) else {
        return;
    };
    // A step is whole without this mark too.
    let _ = File::create_new(Entry::Whole.path(&newest.path(root)));
    let mut kept = BTreeSet::new();
    let old = (survey.whole.iter()).filter(|save| kept.len() == keep || !kept.insert(save.step));
    let partial = survey.partial.iter().map(|(save, _)| save);
    for save in old.chain(partial).filter(|&&save| save < newest) {
        delete(&save.path(root), save.attempt.world_size, |_| true);
    }
    for attempt in &survey.attempts[1..] {
        delete(&attempt.path(root), attempt.world_size, is_seat);
    }
}

/// Fails if this rank keeps saving steps that the others do not, as none could be restored.
pub(super) fn check_peers(
    root: &Path,
    survey: &Survey,
    ours: Attempt,
    rank: Rank,
) -> io::Result<()> {
    let time = |entry: Entry, folder: &Path| entry.path(folder).metadata().ok()?.modified().ok();
    let newest = survey.newest_of(ours);
    let since = newest.and_then(|save| time(Entry::Whole, &save.path(root)));
    let waiting = (survey.partial.iter())
        .filter(|(save, _)| save.attempt == ours && Some(*save) > newest)
        .filter_map(|(save, ranks)| {
            let saved_at = time(Entry::Position(rank.index()), &save.path(root));
            Some((saved_at.filter(|_| saved_at >= since)?, save.step, ranks))
        });
    let waiting = Vec::from_iter(waiting);
    let [(last, ..), .., (first, step, ranks)] = waiting[..] else {
        return Ok(());
    };
    let (saves, waited) = (
        waiting.len(),
        last.duration_since(first).unwrap_or_default(),
    );
    if saves < PATIENCE.0 || waited < PATIENCE.1 {
        return Ok(());
    }
    let absent = (0..).find(|index| ranks.get(*index) != Some(index));
    Err(io::Error::other(format!(
        "none of this rank's last {saves} steps can be restored, as rank {} has not saved step \
         {step} in {} minutes: every rank must call `save` at the same steps, even with no bytes. \
         Ranks that run apart each need a folder of their own, and `Rank::default()` for it",
        absent.unwrap_or_default(),
        waited.as_secs() / 60
    )))
}

fn is_seat(entry: Entry) -> bool {
    matches!(entry, Entry::Seat(_))
}

/// Deletes the chosen files of `folder`, and then the folder if it is empty.
fn delete(folder: &Path, world_size: usize, is_chosen: impl Fn(Entry) -> bool) {
    delete_files(folder, world_size, is_chosen);
    let _ = std::fs::remove_dir(folder);
}

/// A file that cannot be deleted must not end a run.
pub(super) fn delete_files(folder: &Path, world_size: usize, is_chosen: impl Fn(Entry) -> bool) {
    let remove = |entry: Entry| match std::fs::remove_file(entry.path(folder)) {
        Err(error) if is_gone(&error) => Ok(()),
        removed => removed,
    };
    let deleted = Entry::all(folder, world_size).and_then(|entries| {
        let mut chosen = entries.into_iter().filter(|&entry| is_chosen(entry));
        chosen.try_for_each(remove)
    });
    if let Err(cause) = deleted {
        warning!("cannot delete {}: {cause}", folder.display());
    }
}
