//! What has been worked out about a reader's files, so that all lanes do it once.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::Result;

type Slot = Arc<Mutex<Option<Arc<dyn Any + Send + Sync>>>>;

/// The clones of a reader share one, and so do the readers of a run.
#[derive(Default)]
pub(super) struct Memo(Mutex<HashMap<String, Slot>>);

impl Memo {
    /// Those who ask for a value while it is being made wait for it.
    pub(super) fn get<T: Any + Send + Sync>(
        &self,
        key: &str,
        make: impl FnOnce() -> Result<Arc<T>>,
    ) -> Result<Arc<T>> {
        let slot = {
            let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            slots.entry(key.to_owned()).or_default().clone()
        };
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = slot.clone().and_then(|known| known.downcast().ok()) {
            return Ok(known);
        }
        make().inspect(|made| *slot = Some(made.clone()))
    }
}
