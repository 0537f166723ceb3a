//! A list of files, or a data set, that may be read only by a run that has been reading it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, Result, warning};

/// Why no new run may read a list. It is lifted while a restore over the list holds, which the
/// restore itself proves by comparing fingerprints. Clones share that, so a held-out part of the
/// same data set can be read too.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    cause: Arc<str>,
    /// What a stored run does in spite of it.
    habit: &'static str,
    is_lifted: Arc<AtomicBool>,
}

impl Refusal {
    /// The setting in the checkpoint of a pipeline that was refused. Such a checkpoint lifts nothing.
    pub(crate) const SETTING: &str = "refused";

    #[cfg(feature = "formats")]
    pub(crate) fn new(cause: &Error) -> Self {
        Self::of_a_run_that("goes on over the files that it began with", cause)
    }

    pub(crate) fn of_a_run_that(habit: &'static str, cause: &Error) -> Self {
        Self {
            cause: cause.to_string().into(),
            habit,
            is_lifted: Arc::default(),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.is_lifted.load(Relaxed) {
            true => Ok(()),
            false => Err(Error::config(&*self.cause)),
        }
    }

    /// Returns whether it had been lifted.
    pub(super) fn set_lifted(&self, is_lifted: bool) -> bool {
        self.is_lifted.swap(is_lifted, Relaxed)
    }

    pub(super) fn warn(&self) {
        let Self { habit, cause, .. } = self;
        warning!("this run {habit}, which a new run could not: {cause}");
    }
}
