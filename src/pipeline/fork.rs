//! What a forked child gets from a pipeline that its parent had started: an error, and no wait.
//!
//! The parent's threads do not exist in the child, and may have held any of the pipeline's locks.
//! So the child touches neither the run, nor the control, nor the position.

use std::sync::Arc;

use super::{Pipeline, Settings};
use crate::error::{Error, Result};
use crate::protocol::Stage;

pub(super) const FORKED: &str = "this pipeline was started before the process forked, and its \
    threads stayed with the parent; take a checkpoint before the fork, and restore it into a new \
    pipeline in the child";

impl Settings {
    pub(super) fn refuse_if_inherited(&self) -> Result<()> {
        match self.is_inherited() {
            true => Err(Error::config(FORKED)),
            false => Ok(()),
        }
    }

    fn leave_parent(&mut self) {
        self.control = Arc::default();
        self.config_error = Some(FORKED.to_owned());
        self.has_left_parent = true;
    }
}

impl<S: Stage> Pipeline<S> {
    pub(super) fn is_inherited(&self) -> bool {
        self.settings.is_inherited()
    }

    /// Takes a control of the child's own, through which the next poll delivers the error.
    #[cold]
    pub(super) fn leave_parent(&mut self) {
        self.open_run = None;
        self.settings.leave_parent();
    }
}
