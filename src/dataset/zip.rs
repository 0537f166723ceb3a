//! Pairs the samples of two data sets by index.

use std::path::PathBuf;

use super::Dataset;
use crate::error::{BoxError, Error, Result};

/// Two data sets, side by side. See [`Dataset::zip`].
#[derive(Clone, Debug)]
pub struct Zip<A, B>(A, B);

impl<A: Dataset, B: Dataset> Zip<A, B> {
    pub(super) fn new(left: A, right: B) -> Result<Self> {
        match (left.len(), right.len()) {
            (a, b) if a == b => Ok(Self(left, right)),
            (a, b) => Err(Error::config(format!(
                "zip: one data set has {a} samples, and the other {b}"
            ))),
        }
    }
}

impl<A: Dataset, B: Dataset> Dataset for Zip<A, B> {
    type Item = (A::Item, B::Item);

    fn len(&self) -> usize {
        self.0.len()
    }

    fn load(&self, index: usize) -> Result<Self::Item, BoxError> {
        Ok((self.0.load(index)?, self.1.load(index)?))
    }

    fn is_in_memory(&self) -> bool {
        self.0.is_in_memory() && self.1.is_in_memory()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.0.path(index).or_else(|| self.1.path(index))
    }

    fn identity(&self) -> String {
        format!("({}) beside ({})", self.0.identity(), self.1.identity())
    }
}
