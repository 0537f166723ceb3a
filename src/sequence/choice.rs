//! Whether a document may be cut. One with a loss mask may not, until the program chooses a rule.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::packable::TooLong;
use crate::checkpoint::{Adoption, Kind, Part};
use crate::error::{Error, Result, warning};

/// How a fingerprint says that a run stops where it would cut a masked document. A run that cuts
/// every document has no such setting, whether it asked for that or began before it had to.
const NOT_CHOSEN: &str = "not chosen";

/// What the program has said with `when_too_long`, and what a restore has.
#[derive(Clone, Default)]
pub(super) struct Choice {
    pub(super) rule: Option<TooLong>,
    pub(super) adoption: Adoption,
    has_warned: Arc<AtomicBool>,
}

/// Why a document does not go whole into a row of this length.
#[derive(Clone, Copy)]
pub(super) enum Cut {
    LongerThan(usize),
    AtEndOf(usize),
}

impl Choice {
    /// The rule for the documents that [`check`](Self::check) lets pass.
    pub(super) fn or_split(&self) -> TooLong {
        self.rule.unwrap_or(TooLong::Split)
    }

    /// Adds the choice to a stage's part, which must then be `adopting`.
    pub(super) fn describe(&self, part: Part, may_be_masked: bool) -> Part {
        // `Split` gives the rows that no rule does, so a checkpoint of either restores with the other.
        let is_new_and_open = self.rule.is_none() && may_be_masked;
        let rule = match self.or_split() {
            TooLong::Split => (self.was_open().unwrap_or(is_new_and_open)).then_some(NOT_CHOSEN),
            rule => Some(rule.name()),
        };
        part.with_some(Kind::Rule.setting(), rule)
    }

    /// Whether the restored run began with the choice still to make.
    fn was_open(&self) -> Option<bool> {
        let saved = self.adoption.saved()?;
        Some(saved.part.setting(Kind::Rule.setting()) == Some(NOT_CHOSEN))
    }

    /// Lets a restore give a rule to a run that had none. It splits for as long as it replays.
    pub(super) fn undo(ours: &Part, was: &str) -> Option<(Part, serde_json::Value)> {
        (was == NOT_CHOSEN).then(|| (ours.clone().with(Kind::Rule.setting(), was), ().into()))
    }

    /// Fails if a document with this loss mask must not be cut. `about` adds its place to an error.
    pub(super) fn check(
        &self,
        mask: &[bool],
        cut: Cut,
        about: &dyn Fn(Error) -> Error,
    ) -> Result<()> {
        match (self.rule, cut) {
            (None, _) if mask.contains(&false) => {
                let error = || about(cut.refusal(mask.len()));
                if self.was_open() != Some(false) {
                    return Err(error());
                }
                if !self.has_warned.swap(true, Relaxed) {
                    warning!("this run {GOES_ON}, which a new run could not: {}", error());
                }
            }
            (Some(TooLong::Truncate), Cut::LongerThan(row_len)) => {
                // A sequence's first token has no label.
                let first_label = (1..mask.len()).find(|&at| mask[at]);
                let is_emptied = first_label.is_some_and(|at| at >= row_len);
                if is_emptied && !self.has_warned.swap(true, Relaxed) {
                    warning!("{}", about(nothing_to_learn(mask.len(), row_len)));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// What a stored run does, where a new one is refused.
pub(super) const GOES_ON: &str = "goes on splitting masked documents, as it began to";

impl Cut {
    fn refusal(self, len: usize) -> Error {
        Error::config(match self {
            Self::LongerThan(row_len) => format!(
                "a document of {len} tokens has a loss mask and is longer than a row of {row_len}, \
                 so splitting it could train an answer without its question: make the rows longer, \
                 or add `when_too_long` with `TooLong::Drop`, `TooLong::Truncate` or `TooLong::Split`"
            ),
            Self::AtEndOf(row_len) => format!(
                "a document of {len} tokens has a loss mask and would be cut at the end of a row of \
                 {row_len}, which could train an answer without its question: use `pack_whole` in \
                 a new run, or add `when_too_long(TooLong::Split)` after `pack` to cut such documents"
            ),
        })
    }
}

fn nothing_to_learn(len: usize, row_len: usize) -> Error {
    Error::config(format!(
        "`TooLong::Truncate` keeps {row_len} of this document's {len} tokens, and none of those has \
         a loss, so its row teaches nothing; longer rows or `TooLong::Drop` avoid such rows, and \
         no more of them are reported"
    ))
}
