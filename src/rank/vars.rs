//! Reads the rank that one launcher's variables describe.

use super::Rank;
use crate::error::{Error, Result};

/// The variables that one launcher sets.
#[derive(Clone, Copy)]
pub(super) struct Names {
    pub(super) index: &'static str,
    pub(super) world_size: &'static str,
    pub(super) local: &'static str,
    pub(super) local_size: Option<&'static str>,
}

/// A rank, and the variables that gave it.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub(super) rank: Rank,
    pub(super) names: Names,
}

impl Found {
    pub(super) fn agrees_with(self, other: Self) -> bool {
        (self.rank.index, self.rank.world_size) == (other.rank.index, other.rank.world_size)
    }

    /// Fills in what is not known of the machine, unless that would contradict what is.
    pub(super) fn or_local(mut self, local: Option<usize>, local_size: Option<usize>) -> Self {
        let rank = &mut self.rank;
        let most = rank.local_size.unwrap_or(rank.world_size);
        rank.local = rank.local.or(local.filter(|&local| local < most));
        let possible = rank.local.unwrap_or(0) + 1..=rank.world_size;
        let local_size = local_size.filter(|size| possible.contains(size));
        rank.local_size = rank.local_size.or(local_size);
        self
    }

    /// Joins two accounts of the same process. They must give the same rank.
    pub(super) fn merge(self, other: Self) -> Result<Self> {
        if self.agrees_with(other) {
            return Ok(self.or_local(other.rank.local, other.rank.local_size));
        }
        let [ours, theirs] = [self, other].map(|Self { rank, names }| {
            format!("{} and {} say {rank}", names.index, names.world_size)
        });
        Err(Error::config(format!(
            "{ours}, but {theirs}; unset those that are left over from another job"
        )))
    }
}

/// The environment, in which an empty variable counts as unset.
pub(super) struct Vars<'a>(pub(super) &'a dyn Fn(&str) -> Option<String>);

impl Vars<'_> {
    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.0(name).filter(|text| !text.is_empty())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    pub(super) fn number(&self, name: &str) -> Result<Option<usize>> {
        let parse = |text: String| {
            let wrong = |_| Error::config(format!("{name} must be a whole number, not {text:?}"));
            text.trim().parse().map_err(wrong)
        };
        self.text(name).map(parse).transpose()
    }

    /// Reads a number that a job can do without, so anything else there is ignored.
    pub(super) fn hint(&self, name: &str) -> Option<usize> {
        self.number(name).ok().flatten()
    }

    /// Reads one launcher's rank. It is an error if only some of the variables are set.
    pub(super) fn rank(&self, names: Names) -> Result<Option<Found>> {
        let half = |set: &str, unset: &str| {
            Err(Error::config(format!(
                "{set} is set, but {unset} is not; set both, or neither"
            )))
        };
        let mut rank = match (self.number(names.index)?, self.number(names.world_size)?) {
            (Some(index), Some(size)) => Rank::new(index, size).map_err(|error| {
                error.context(format!("{} and {}", names.index, names.world_size))
            })?,
            (Some(_), None) => return half(names.index, names.world_size),
            (None, Some(_)) => return half(names.world_size, names.index),
            (None, None) if self.hint(names.local) > Some(0) => {
                return half(names.local, names.index);
            }
            (None, None) => return Ok(None),
        };
        let out_of_range =
            |name: &str, rank: Rank| Error::config(format!("{name} is out of range for {rank}"));
        if let Some(name) = names.local_size {
            rank.local_size = self.number(name)?.or(rank.local_size);
            if rank.local_size > Some(rank.world_size) {
                return Err(out_of_range(name, rank));
            }
        }
        rank.local = self.number(names.local)?.or(rank.local);
        if rank.local >= rank.local_size.or(Some(rank.world_size)) {
            let both = Vec::from_iter([names.local].into_iter().chain(names.local_size));
            return Err(out_of_range(&both.join(" or "), rank));
        }
        Ok(Some(Found { rank, names }))
    }
}
