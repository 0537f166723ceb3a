//! How a checkpoint knows a list of files, and the start of one that has grown.

use std::path::{Path, PathBuf};

use super::files::Files;
use crate::checkpoint::{FileList, Refusal, Sample, Sampled};
use crate::error::Result;
use crate::io::Found;
use crate::rng::{derive, digest};

impl Files {
    /// The list, for a checkpoint to sample its content.
    pub(crate) fn content(&self) -> Vec<FileList> {
        vec![FileList::new(self.clone())]
    }

    /// Identifies the list in a checkpoint. It covers the files' sizes, and their names below the
    /// folder that they share.
    pub(crate) fn identity(&self) -> String {
        self.identity_of_first(self.0.len())
    }

    /// How many files the list had, if the last list that `was` names is its first few, or all.
    pub(crate) fn count_in(&self, was: &str) -> Option<usize> {
        let (before, _) = was.rsplit_once(" with ")?;
        let count = before.rsplit([' ', '(']).next()?.parse().ok()?;
        let is_start = (1..=self.0.len()).contains(&count)
            && was.contains(&self.identity_of_first(count))
            && self.1.can_have_grown(&self.0, count);
        is_start.then_some(count)
    }

    /// Whether a saved identity is of this list, as it is or before files were appended.
    pub(crate) fn is_named_in(&self, was: &str) -> bool {
        was.contains(&self.identity()) || self.count_in(was).is_some()
    }

    /// Turns the identity of a data set, which ends with the list's, into that of the same data set
    /// over the files that `was` names. Returns their number too.
    pub(crate) fn before_appending(&self, ours: &str, was: &str) -> Option<(usize, String)> {
        let (count, settings) = (self.count_in(was)?, ours.strip_suffix(&self.identity())?);
        Some((count, settings.to_owned() + &self.identity_of_first(count)))
    }

    /// The identity that the list had when it ended after `count` files.
    fn identity_of_first(&self, count: usize) -> String {
        let (files, first) = (&self.0[..count], self.0[0].path.parent());
        let first = first.unwrap_or(Path::new(""));
        let shared = |path: &Path| path.iter().zip(first).take_while(|(a, b)| a == b).count();
        let shared = files.iter().map(|file| shared(&file.path)).min();
        let shared = shared.unwrap_or(0);
        let names = files.iter().fold(0, |hash, file| {
            let parts = file.path.iter().skip(shared);
            parts.fold(derive(hash, file.size), |hash, part| {
                digest(hash, part.as_encoded_bytes())
            })
        });
        let bytes: u64 = files.iter().map(|file| file.size).sum();
        format!("{count} with {bytes} bytes ({names:016x})")
    }
}

impl Sampled for Files {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn path(&self, index: usize) -> PathBuf {
        self.0[index].path.clone()
    }

    fn is_listed(&self) -> bool {
        self.0.iter().any(|file| file.found != Found::ByName)
    }

    fn refusal(&self) -> Option<&Refusal> {
        self.1.refusal.as_ref()
    }

    fn sample(&self, index: usize) -> Result<Sample> {
        self.0[index].sample()
    }
}
