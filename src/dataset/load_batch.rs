//! Lets code that knows only the type of the samples load a batch of them.

use crate::error::Result;
use crate::tensor::{Buffers, Collate};

/// `Dataset::load_batch`, without the bounds that `Dataset` puts on its samples.
pub(crate) trait LoadBatch<T>: Send + Sync {
    fn batch(&self, indices: &[usize], buffers: &Buffers) -> Result<T::Batch>
    where
        T: Collate;
}
