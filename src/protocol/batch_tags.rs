//! Lets a batch's tag name each of its samples, and a packed row's its documents.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::event::add_to_digest;
use super::{Origin, Scope, SharedOrigin, Tag};
use crate::error::Place;
use crate::rng::Purpose;

#[derive(Debug)]
struct Members {
    tags: Vec<Tag>,
    /// Their digest, if it stands for them in that of a later stage.
    summary: Option<u64>,
}

impl Origin for Members {
    fn place(&self, _: u64) -> Place {
        self.tags[0].place()
    }

    fn members(&self) -> &[Tag] {
        &self.tags
    }

    fn digest(&self, digest: u64) -> u64 {
        match self.summary {
            Some(summary) => add_to_digest(digest, summary),
            None => self
                .tags
                .iter()
                .map(|tag| tag.key)
                .fold(digest, add_to_digest),
        }
    }
}

/// Collects the tags of one batch after another, and reuses their lists.
#[derive(Debug, Default)]
pub struct BatchTags {
    open: Vec<Tag>,
    /// The lists handed out, oldest first. A list is free once its batch's tag has been dropped.
    issued: VecDeque<Arc<Members>>,
    /// Whether each batch's digest is worked out once, so that a large group can be taken apart again
    /// in linear time. Stored checkpoints fix the other way for `batch` and `batch_by_tokens`.
    pub(crate) summarises: bool,
}

impl BatchTags {
    #[inline]
    pub(crate) fn push(&mut self, member: Tag) {
        self.open.push(member);
    }

    #[inline]
    pub(crate) fn extend(&mut self, members: impl Iterator<Item = Tag>) {
        self.open.extend(members);
    }

    pub(crate) fn clear(&mut self) {
        self.open.clear();
    }

    /// Returns the tag of the batch collected so far, which must have at least one member.
    pub(crate) fn close(&mut self) -> Tag {
        let summary =
            (self.summarises).then(|| self.open.iter().fold(0, |sum, tag| tag.digest(sum)));
        match self.issued.front_mut().and_then(Arc::get_mut) {
            Some(free) => {
                std::mem::swap(&mut free.tags, &mut self.open);
                free.summary = summary;
                self.open.clear();
                self.issued.rotate_left(1);
            }
            None => {
                let tags = std::mem::take(&mut self.open);
                self.issued.push_back(Arc::new(Members { tags, summary }));
            }
        }
        let members = &self.issued[self.issued.len() - 1];
        let first = &members.tags[0];
        Tag {
            key: Purpose::Group.key(first.key, 0),
            index: first.index,
            origin: SharedOrigin(Some(members.clone())),
        }
    }
}

/// Set once a stage of the run asks which documents each packed row holds.
#[derive(Default)]
struct ListsDocuments(AtomicBool);

impl Scope {
    /// Has the packing stages that open from now on note their rows' documents.
    pub(crate) fn ask_for_documents(&self) {
        self.common
            .shared
            .get::<ListsDocuments>()
            .0
            .store(true, Relaxed);
    }

    pub(crate) fn lists_documents(&self) -> bool {
        self.common.shared.get::<ListsDocuments>().0.load(Relaxed)
    }
}
