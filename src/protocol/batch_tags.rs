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
    /// Its first `len` tags are those of the open batch. The rest are an earlier batch's.
    open: Vec<Tag>,
    len: usize,
    /// The lists handed out, oldest first. A list is free once its batch's tag has been dropped.
    issued: VecDeque<Arc<Members>>,
    /// Whether each batch's digest is worked out once, so that a large group can be taken apart again
    /// in linear time. Stored checkpoints fix the other way for `batch` and `batch_by_tokens`.
    pub(crate) summarises: bool,
}

impl BatchTags {
    #[inline]
    pub(crate) fn push(&mut self, member: Tag) {
        match self.open.get_mut(self.len) {
            Some(earlier) => *earlier = member,
            None => self.open.push(member),
        }
        self.len += 1;
    }

    /// Adds tags with these keys and indices. Counting the references to their `origin` would take
    /// longer than loading a short row, so an earlier tag that has the same keeps it.
    #[inline]
    pub(crate) fn extend(
        &mut self,
        origin: &SharedOrigin,
        members: impl Iterator<Item = (u64, u64)>,
    ) {
        let address = |origin: &SharedOrigin| origin.0.as_ref().map(|it| Arc::as_ptr(it).addr());
        for (key, index) in members {
            match self.open.get_mut(self.len) {
                Some(earlier) if address(&earlier.origin) == address(origin) => {
                    (earlier.key, earlier.index, self.len) = (key, index, self.len + 1);
                }
                _ => self.push(Tag {
                    key,
                    index,
                    origin: origin.clone(),
                }),
            }
        }
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }

    /// Returns the tag of the batch collected so far, which must have at least one member.
    pub(crate) fn close(&mut self) -> Tag {
        self.open.truncate(std::mem::take(&mut self.len));
        let summary =
            (self.summarises).then(|| self.open.iter().fold(0, |sum, tag| tag.digest(sum)));
        match self.issued.front_mut().and_then(Arc::get_mut) {
            Some(free) => {
                std::mem::swap(&mut free.tags, &mut self.open);
                free.summary = summary;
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
