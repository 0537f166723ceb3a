//! What a plan knows of its data set.

use std::sync::Arc;

use crate::checkpoint::FileList;

/// What a data set was before files were appended.
pub(crate) struct Before {
    pub(crate) len: usize,
    pub(crate) identity: String,
    /// For a lane, the length of the data set that the lanes share.
    pub(crate) whole: Option<usize>,
}

/// What the data set was when it had the given identity.
pub(super) type BeforeAppending = dyn Fn(&str) -> Option<Before> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Data {
    pub(super) len: u64,
    pub(super) identity: Arc<str>,
    pub(crate) files: Vec<FileList>,
    /// Whether it is made from a split of windows that overlap.
    pub(crate) is_split_in_runs: bool,
    /// The call that has parted the samples that were neighbours, if one has.
    pub(crate) parted_by: Option<&'static str>,
    /// Set if a restore may find files appended to it.
    pub(super) before_appending: Option<Arc<BeforeAppending>>,
}

impl Data {
    pub(crate) fn new(len: u64, identity: String) -> Self {
        Self {
            len,
            identity: identity.into(),
            files: Vec::new(),
            is_split_in_runs: false,
            parted_by: None,
            before_appending: None,
        }
    }

    /// Lets the data set grow, if it can.
    pub(crate) fn growing(
        mut self,
        before: impl Fn(&str) -> Option<Before> + Send + Sync + 'static,
    ) -> Self {
        if before(&self.identity).is_some() {
            self.before_appending = Some(Arc::new(before));
        }
        self
    }
}
