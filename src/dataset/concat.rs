//! Joins two data sets end to end.

use std::path::PathBuf;
use std::sync::Arc;

use super::{AnyDataset, BatchOf, Dataset, EarlierRule, Lineage, Loading, load_singly, restate};
use crate::checkpoint::FileList;
use crate::error::{BoxError, Result};
use crate::tensor::{Buffers, Collate};

/// Two data sets, end to end. See [`Dataset::concat`].
#[derive(Clone, Debug)]
pub struct Concat<A, B> {
    first: Arc<A>,
    second: Arc<B>,
}

impl<A, B> Concat<A, B> {
    pub(super) fn new(first: A, second: B) -> Self {
        Self {
            first: first.into(),
            second: second.into(),
        }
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

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<A>>
    where
        A::Item: Collate,
    {
        let cut = self.first.len();
        let batch = if indices.iter().all(|&index| index < cut) {
            self.first.load_batch(indices, buffers)
        } else if indices.iter().all(|&index| index >= cut) {
            let shifted = Vec::from_iter(indices.iter().map(|index| index - cut));
            self.second.load_batch(&shifted, buffers)
        } else {
            return load_singly(self, indices, buffers);
        };
        batch.map_err(|error| restate(error, self, indices))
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

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        let (first, second) = (self.first.identity(), self.second.identity());
        format!("({first}) to {}, then ({second})", self.first.len())
    }
}

impl<A: Dataset, B: Dataset<Item = A::Item>> Lineage<A::Item> for Concat<A, B> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        match index.checked_sub(self.first.len()) {
            None => self.first.lineage().row_in_file(index),
            Some(index) => self.second.lineage().row_in_file(index),
        }
    }

    fn overlap(&self) -> usize {
        self.first
            .lineage()
            .overlap()
            .max(self.second.lineage().overlap())
    }

    fn episode_of(&self, index: usize) -> Option<u64> {
        match index.checked_sub(self.first.len()) {
            None => self.first.lineage().episode_of(index),
            Some(index) => self.second.lineage().episode_of(index),
        }
    }

    fn parted_by(&self) -> Option<&'static str> {
        (self.first.lineage().parted_by()).or(self.second.lineage().parted_by())
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<A::Item>> {
        let (first, second) = (
            self.first.lineage().as_earlier(rule),
            self.second.lineage().as_earlier(rule),
        );
        first.as_ref().or(second.as_ref())?;
        let first = first.unwrap_or_else(|| Box::new(self.first.clone()));
        let second = second.unwrap_or_else(|| Box::new(self.second.clone()));
        Some(Box::new(Concat::new(first, second)))
    }

    fn file_lists(&self) -> Vec<FileList> {
        [
            self.first.lineage().file_lists(),
            self.second.lineage().file_lists(),
        ]
        .concat()
    }

    fn loading(&self) -> Loading {
        (self.first.lineage().loading()).min(self.second.lineage().loading())
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<A::Item>> {
        let cut = self.first.len();
        let (early, mut late): (Vec<_>, Vec<_>) = indices.iter().partition(|&&index| index < cut);
        late.iter_mut().for_each(|index| *index -= cut);
        let mut early = self.first.lineage().load_together(&early)?.into_iter();
        let mut late = self.second.lineage().load_together(&late)?.into_iter();
        let next = |&index| {
            if index < cut {
                early.next()
            } else {
                late.next()
            }
        };
        indices.iter().map(next).collect()
    }
}
