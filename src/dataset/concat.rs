//! Joins two data sets end to end.

use std::path::PathBuf;

use super::Dataset;
use crate::error::BoxError;

/// Two data sets, end to end. See [`Dataset::concat`].
#[derive(Clone, Debug)]
pub struct Concat<A, B> {
    first: A,
    second: B,
}

impl<A, B> Concat<A, B> {
    pub(super) fn new(first: A, second: B) -> Self {
        Self { first, second }
    }
}

impl<A: Dataset, B: Dataset<Item = A::Item>> Dataset for Concat<A, B> {
    type Item = A::Item;

    fn len(&self) -> usize {
        self.first.len() + self.second.len()
    }

    fn load(&self, index: usize) -> Result<A::Item, BoxError> {
        match index.checked_sub(self.first.len()) {
            None => self.first.load(index),
            Some(index) => self.second.load(index),
        }
    }

    fn is_in_memory(&self) -> bool {
        self.first.is_in_memory() && self.second.is_in_memory()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        match index.checked_sub(self.first.len()) {
            None => self.first.path(index),
            Some(index) => self.second.path(index),
        }
    }

    fn identity(&self) -> String {
        let (first, second) = (self.first.identity(), self.second.identity());
        format!("({first}) to {}, then ({second})", self.first.len())
    }
}
