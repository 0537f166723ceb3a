//! Which lists of files a pipeline samples for its checkpoints, and when.

use std::collections::HashSet;
use std::sync::OnceLock;

use super::content::{ContentDigest, FileList};
use super::fingerprint::Fingerprint;
use crate::error::Result;

/// A pipeline's lists of files divide this many samples, but each gets at least `FEWEST_SAMPLED`.
const MOST_SAMPLED: usize = 256;
const FEWEST_SAMPLED: usize = 2;

/// Each different list in `fingerprint`, behind the name of its mix's source.
fn lists_of(fingerprint: &Fingerprint) -> Vec<(&str, &FileList)> {
    let lists = fingerprint.0.iter().flat_map(|part| {
        let source = part.source().unwrap_or_default();
        part.files.0.iter().map(move |list| (source, list))
    });
    let mut seen = HashSet::new();
    let is_new = |&(source, files): &(_, &FileList)| {
        let last = files.count().checked_sub(1);
        last.is_some_and(|last| seen.insert((source, last, files.path(0), files.path(last))))
    };
    lists.filter(is_new).collect()
}

/// Fails if the files of the pipeline with this fingerprint differ from those that were saved.
pub(super) fn check(ours: &Fingerprint, saved: &[ContentDigest]) -> Result<()> {
    (lists_of(ours).into_iter()).try_for_each(|(source, list)| list.check(source, saved))
}

/// The digests that a pipeline puts in its checkpoints.
#[derive(Default)]
pub(crate) struct ContentDigests {
    known: OnceLock<Vec<ContentDigest>>,
    /// The step of a restored checkpoint that had no digest, and so is written back with none.
    unsampled_step: Option<u64>,
}

impl ContentDigests {
    pub(crate) fn restored(&mut self, step: u64, saved: &[ContentDigest]) {
        // The restore may have chosen another list.
        self.known.take();
        self.unsampled_step = saved.is_empty().then_some(step);
    }

    /// Samples the files the first time. A list that cannot be read is left out, as a checkpoint
    /// must work after a failure.
    pub(crate) fn at(&self, step: u64, fingerprint: &Fingerprint) -> Vec<ContentDigest> {
        if self.unsampled_step == Some(step) {
            return Vec::new();
        }
        if let Some(known) = self.known.get() {
            return known.clone();
        }
        let lists = lists_of(fingerprint);
        let sampled = (MOST_SAMPLED / lists.len().max(1)).max(FEWEST_SAMPLED);
        let digests = lists
            .iter()
            .filter_map(|(source, list)| list.digest(source, list.count(), sampled).ok());
        let digests = Vec::from_iter(digests);
        if digests.len() == lists.len() {
            let _ = self.known.set(digests.clone());
        }
        digests
    }
}
