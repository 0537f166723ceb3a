//! Detects an input that repeats for ever without giving an item.

use crate::error::{Error, ErrorKind, Result};

/// Keeps a stage that reads through epoch ends from spinning on a source with nothing in it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EmptyPassGuard {
    /// How many passes have begun here since the last item.
    empty: u64,
}

impl EmptyPassGuard {
    #[inline]
    pub(crate) fn saw_item(&mut self) {
        self.empty = 0;
    }

    /// Fails if the pass that has ended was empty, and `is_endless`.
    pub(crate) fn saw_end(&mut self, epoch: u64, is_endless: bool) -> Result<()> {
        self.saw_end_among(1, epoch, is_endless)
    }

    /// The same, for an input in one of so many `lanes`.
    ///
    /// A reader deals each pass anew, so a filter may leave nothing of one share and some of the
    /// next. Any `2 * lanes - 1` passes in a row have given a lane all the data.
    pub(crate) fn saw_end_among(
        &mut self,
        lanes: usize,
        epoch: u64,
        is_endless: bool,
    ) -> Result<()> {
        self.empty += 1;
        if self.empty >= 2 * lanes as u64 && is_endless {
            let message = format!("epoch {epoch} gave no item, so repeating would never end");
            return Err(Error::new(ErrorKind::Source, message));
        }
        Ok(())
    }
}
