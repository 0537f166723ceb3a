//! Data sets made from a vector or from a closure.

use std::fmt;
use std::sync::Arc;

use super::{Dataset, Lineage, Loading, out_of_bounds};
use crate::error::{BoxError, Result};
use crate::tensor::prefetch::prefetch;
use crate::tensor::{Buffers, Collate};

/// A data set held in memory. Its clones share the samples.
///
/// Loading one sample clones it. A batch is copied straight from the samples.
///
/// ```
/// use feedrail::prelude::*;
///
/// let samples = InMemory::new(vec!["a", "b"]).concat(InMemory::new(vec!["c"]));
/// let labelled = samples.zip(InMemory::from_iter(0..3))?.subset([2, 0])?;
/// assert_eq!((labelled.len(), labelled.load(0)?), (2, ("c", 2)));
/// # Ok::<(), feedrail::BoxError>(())
/// ```
pub struct InMemory<T>(Arc<Vec<T>>);

impl<T> InMemory<T> {
    /// Takes `samples` as a data set.
    pub fn new(samples: Vec<T>) -> Self {
        Self(Arc::new(samples))
    }
}

impl<T> FromIterator<T> for InMemory<T> {
    fn from_iter<I: IntoIterator<Item = T>>(samples: I) -> Self {
        Self::new(samples.into_iter().collect())
    }
}

impl<T> Clone for InMemory<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for InMemory<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InMemory")
            .field("len", &self.0.len())
            .finish()
    }
}

impl<T: Clone + Send + Sync + 'static> Dataset for InMemory<T> {
    type Item = T;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn load(&self, index: usize) -> Result<T, BoxError> {
        let sample = self
            .0
            .get(index)
            .ok_or_else(|| out_of_bounds(index, self.len()))?;
        Ok(sample.clone())
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<T::Batch>
    where
        T: Collate,
    {
        for &index in indices {
            prefetch(
                self.0
                    .get(index)
                    .ok_or_else(|| out_of_bounds(index, self.len()))?,
            );
        }
        T::collate(indices.iter().map(|&index| &self.0[index]), buffers)
    }

    fn is_in_memory(&self) -> bool {
        true
    }

    fn lineage(&self) -> &dyn Lineage<T> {
        self
    }
}

impl<T: Clone + Send + Sync + 'static> Lineage<T> for InMemory<T> {
    fn loading(&self) -> Loading {
        match std::mem::needs_drop::<T>() {
            true => Loading::InBatches,
            false => Loading::of_memory(size_of_val(&**self.0) as u64),
        }
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<T>> {
        indices.iter().map(|&at| self.0.get(at).cloned()).collect()
    }
}

/// A data set of `len` samples, which `load` makes from their indices.
///
/// ```
/// use feedrail::prelude::*;
///
/// let lines = ["3", "4"];
/// let numbers = feedrail::from_fn(lines.len(), move |index| lines[index].parse::<u32>());
/// assert_eq!(numbers.pipeline().blocking().sum::<Result<u32, _>>()?, 7);
/// # Ok::<(), feedrail::Error>(())
/// ```
pub fn from_fn<T, E>(
    len: usize,
    load: impl Fn(usize) -> Result<T, E> + Send + Sync + 'static,
) -> FromFn<T>
where
    E: Into<BoxError>,
{
    let load = Arc::new(move |index| load(index).map_err(Into::into));
    FromFn { len, load }
}

/// The data set that [`from_fn`] returns. Its clones share the closure.
pub struct FromFn<T> {
    len: usize,
    load: Arc<dyn Fn(usize) -> Result<T, BoxError> + Send + Sync>,
}

impl<T> Clone for FromFn<T> {
    fn clone(&self) -> Self {
        Self {
            len: self.len,
            load: self.load.clone(),
        }
    }
}

impl<T> fmt::Debug for FromFn<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromFn").field("len", &self.len).finish()
    }
}

impl<T: Send + 'static> Dataset for FromFn<T> {
    type Item = T;

    fn len(&self) -> usize {
        self.len
    }

    fn load(&self, index: usize) -> Result<T, BoxError> {
        if index >= self.len {
            return Err(out_of_bounds(index, self.len).into());
        }
        (self.load)(index)
    }
}
