//! Data that a restore may open again, over the list that the earlier rule chose.

use std::sync::{Arc, LazyLock};

use super::files::Files;
use crate::dataset::EarlierRule;
use crate::error::Result;

type Open<D> = Box<dyn FnOnce() -> Option<D> + Send>;

/// It is opened when a restore first asks for it, once for all clones.
#[derive(Clone)]
pub(in crate::formats) struct Reopened<D>(Option<Arc<LazyLock<Option<D>, Open<D>>>>);

impl<D> Default for Reopened<D> {
    fn default() -> Self {
        Self(None)
    }
}

impl<D: Clone + Send + Sync + 'static> Reopened<D> {
    /// `files` is the list that a reader has kept.
    pub(in crate::formats) fn over(
        files: Files,
        open: impl FnOnce(&Files) -> Result<D> + Send + 'static,
    ) -> Self {
        Self::lazily(Box::new(move || open(&files.earlier()?).ok()))
    }

    fn lazily(open: Open<D>) -> Self {
        Self(Some(Arc::new(LazyLock::new(open))))
    }

    /// Repeats a step that the program has taken with today's data.
    pub(in crate::formats) fn then<E: Clone + Send + Sync + 'static>(
        &self,
        step: impl FnOnce(D) -> Result<E> + Send + 'static,
    ) -> Reopened<E> {
        let before = self.clone();
        Reopened::lazily(Box::new(move || step(before.get()?.clone()).ok()))
    }

    fn get(&self) -> Option<&D> {
        LazyLock::force(self.0.as_deref()?).as_ref()
    }

    /// The data, if `rule` names its list and not that of `ours`.
    pub(in crate::formats) fn instead_of(
        &self,
        ours: &D,
        rule: EarlierRule,
        files_of: fn(&D) -> Files,
    ) -> Option<D> {
        let EarlierRule::Files(was) = rule else {
            return None;
        };
        let is_named = |data: &&D| files_of(data).is_named_in(was);
        let earlier = (!is_named(&ours)).then(|| self.get())?.filter(is_named)?;
        files_of(earlier).warn_of_earlier_rule();
        Some(earlier.clone())
    }
}
