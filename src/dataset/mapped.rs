//! A data set whose samples pass through a closure.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::{AnyDataset, Dataset, Lineage, Loading, Wrapper};
use crate::error::BoxError;

type Transform<In, Out> = Arc<dyn Fn(In) -> Result<Out, BoxError> + Send + Sync>;

/// A data set's samples, transformed. See [`Dataset::map`].
pub struct Mapped<D: Dataset, T> {
    inner: D,
    transform: Transform<D::Item, T>,
}

impl<D: Dataset, T> Mapped<D, T> {
    pub(super) fn new(
        inner: D,
        transform: impl Fn(D::Item) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let transform = Arc::new(transform);
        Self { inner, transform }
    }
}

impl<D: Dataset, T: Send + 'static> Dataset for Mapped<D, T> {
    type Item = T;

    fn len(&self) -> usize {
        self.inner.len()
    }

    fn load(&self, index: usize) -> Result<T, BoxError> {
        (self.transform)(self.inner.load(index)?)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.inner.path(index)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.inner.identity()
    }
}

impl<D: Dataset, T: Send + 'static> Wrapper for Mapped<D, T> {
    type Inner = D;

    fn inner(&self) -> &D {
        &self.inner
    }

    fn around(&self, inner: AnyDataset<D::Item>) -> AnyDataset<T> {
        let transform = self.transform.clone();
        Box::new(Mapped { inner, transform })
    }

    fn own_loading(&self) -> Loading {
        match self.inner.is_in_memory() {
            true => Loading::Singly,
            false => Loading::Together,
        }
    }

    fn wrap_all(&self, _: &[usize], samples: Vec<D::Item>) -> Option<Vec<T>> {
        let transform = |sample| (self.transform)(sample).ok();
        samples.into_iter().map(transform).collect()
    }
}

impl<D: Dataset + Clone, T> Clone for Mapped<D, T> {
    fn clone(&self) -> Self {
        let (inner, transform) = (self.inner.clone(), self.transform.clone());
        Self { inner, transform }
    }
}

impl<D: Dataset + fmt::Debug, T> fmt::Debug for Mapped<D, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mapped").field(&self.inner).finish()
    }
}
