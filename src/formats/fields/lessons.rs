//! What the failed attempts at a record have shown.
//!
//! serde gives a value one try, and does not say what an `Option` holds. So what only a failure can
//! show is noted, and the record is read again. A clean record pays nothing for that.

use std::cell::{Cell, RefCell};

use super::scalar::Gap;

#[derive(Default)]
pub(in crate::formats) struct Lessons {
    /// The `Option`s, by the names of their visitors, whose content has refused a gap.
    nones: RefCell<Vec<(&'static str, Gap)>>,
    /// Whether some JSON inside a value has needed more than serde_json takes.
    needs_loose_json: Cell<bool>,
    has_news: Cell<bool>,
}

impl Lessons {
    /// Repeats `attempt` until it shows nothing new.
    #[inline]
    pub(super) fn settle<R>(&self, mut attempt: impl FnMut() -> R) -> R {
        loop {
            let outcome = attempt();
            if !self.has_news.take() {
                return outcome;
            }
        }
    }

    /// Whether `option` is known to be `None` for the value, which may be a `gap`.
    #[inline]
    pub(super) fn is_none(&self, option: &'static str, gap: impl FnOnce() -> Option<Gap>) -> bool {
        let nones = self.nones.borrow();
        !nones.is_empty() && gap().is_some_and(|gap| nones.contains(&(option, gap)))
    }

    pub(super) fn note_none(&self, option: &'static str, gap: Gap) {
        self.nones.borrow_mut().push((option, gap));
        self.has_news.set(true);
    }

    #[inline]
    pub(super) fn needs_loose_json(&self) -> bool {
        self.needs_loose_json.get()
    }

    pub(super) fn note_loose_json(&self) {
        self.needs_loose_json.set(true);
        self.has_news.set(true);
    }
}
