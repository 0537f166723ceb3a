//! A data set whose samples pass through a closure.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Dataset, EarlierRule};
use crate::checkpoint::FileList;
use crate::error::BoxError;
use crate::rank::Lane;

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

    fn row_in_file(&self, index: usize) -> Option<u64> {
        self.inner.row_in_file(index)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        self.inner.before_appending(was)
    }

    fn overlap(&self) -> usize {
        self.inner.overlap()
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<Box<dyn Dataset<Item = T>>> {
        let (inner, transform) = (self.inner.as_earlier(rule)?, self.transform.clone());
        Some(Box::new(Mapped { inner, transform }))
    }

    fn lane_of(&self) -> Option<(Lane, Box<dyn Dataset<Item = T>>)> {
        let ((lane, inner), transform) = (self.inner.lane_of()?, self.transform.clone());
        Some((lane, Box::new(Mapped { inner, transform })))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.inner.file_lists()
    }

    fn identity(&self) -> String {
        self.inner.identity()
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
