//! Detects an input that repeats for ever without giving an item.

use crate::error::{Error, ErrorKind, Result};

/// Keeps a stage that reads through epoch ends from spinning on a source with nothing in it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EmptyPassGuard {
    /// A pass has begun here, and given no item yet.
    is_empty: bool,
}

impl EmptyPassGuard {
    #[inline]
    pub(crate) fn saw_item(&mut self) {
        self.is_empty = false;
    }

    /// Fails if the pass that has ended was empty, and `is_endless`.
    pub(crate) fn saw_end(&mut self, epoch: u64, is_endless: bool) -> Result<()> {
        if std::mem::replace(&mut self.is_empty, true) && is_endless {
            let message = format!("epoch {epoch} gave no item, so repeating would never end");
            return Err(Error::new(ErrorKind::Source, message));
        }
        Ok(())
    }
}
