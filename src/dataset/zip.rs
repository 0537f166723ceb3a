//! Pairs the samples of two data sets by index.

use std::any::Any;
use std::path::PathBuf;

use super::{AnyDataset, BatchOf, Dataset, EarlierRule, Lineage, LoadBatch, Loading, restate};
use crate::checkpoint::FileList;
use crate::error::{BoxError, Error, Result};
use crate::protocol::{blank_in_one, misordered};
use crate::rank::Lane;
use crate::tensor::{Buffers, Collate, Fields};

/// Two data sets, side by side. See [`Dataset::zip`].
#[derive(Clone, Debug)]
pub struct Zip<A, B>(A, B);

impl<A: Dataset, B: Dataset> Zip<A, B> {
    pub(super) fn new(left: A, right: B) -> Result<Self> {
        let (ours, theirs) = (left.lineage().file_lists(), right.lineage().file_lists());
        let blank = blank_in_one(&ours, &theirs);
        // If only one side has blank lines, and the lengths are equal, those had no partners.
        let has_blanks =
            |lists: &[FileList]| lists.iter().any(|list| !list.blank_lines().is_empty());
        let cause = match (left.len(), right.len(), blank) {
            (a, b, blank) if a != b => {
                let hint = blank.map(|blank| format!(": {blank}")).unwrap_or_default();
                Some(format!(
                    "zip: one data set has {a} samples, and the other {b}{hint}"
                ))
            }
            (.., Some(blank)) if has_blanks(&ours) && has_blanks(&theirs) => {
                Some(format!("zip: {blank}"))
            }
            _ => misordered(&ours, &theirs),
        };
        cause.map_or(Ok(Self(left, right)), |cause| Err(Error::config(cause)))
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

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<Self>>
    where
        Self::Item: Collate,
    {
        let halves = Halves((&self.0, indices), (&self.1, indices));
        Self::Item::collate_fields(&halves, buffers).map_err(|error| restate(error, self, indices))
    }

    fn is_in_memory(&self) -> bool {
        self.0.is_in_memory() && self.1.is_in_memory()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.0.path(index).or_else(|| self.1.path(index))
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        format!("({}) beside ({})", self.0.identity(), self.1.identity())
    }
}

impl<A: Dataset, B: Dataset> Lineage<(A::Item, B::Item)> for Zip<A, B> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        match self.0.path(index) {
            Some(_) => self.0.lineage().row_in_file(index),
            None => self.1.lineage().row_in_file(index),
        }
    }

    fn overlap(&self) -> usize {
        self.0.lineage().overlap().max(self.1.lineage().overlap())
    }

    fn episode_of(&self, index: usize) -> Option<u64> {
        let first = self.0.lineage().episode_of(index);
        first.or_else(|| self.1.lineage().episode_of(index))
    }

    fn parted_by(&self) -> Option<&'static str> {
        (self.0.lineage().parted_by()).or(self.1.lineage().parted_by())
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<(A::Item, B::Item)>> {
        let zipped = Zip::new(
            self.0.lineage().as_earlier(rule)?,
            self.1.lineage().as_earlier(rule)?,
        );
        Some(Box::new(zipped.ok()?))
    }

    fn lane_of(&self) -> Option<(Lane, AnyDataset<(A::Item, B::Item)>)> {
        let ((lane, left), (other, right)) =
            (self.0.lineage().lane_of()?, self.1.lineage().lane_of()?);
        (lane == other && left.len() == right.len())
            .then(|| (lane, Box::new(Zip(left, right)) as _))
    }

    fn file_lists(&self) -> Vec<FileList> {
        [self.0.lineage().file_lists(), self.1.lineage().file_lists()].concat()
    }

    fn loading(&self) -> Loading {
        self.0.lineage().loading().min(self.1.lineage().loading())
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<(A::Item, B::Item)>> {
        let left = self.0.lineage().load_together(indices)?.into_iter();
        Some(left.zip(self.1.lineage().load_together(indices)?).collect())
    }
}

/// The halves of a batch of pairs, each as a data set and the indices to load from it.
pub(super) struct Halves<'a, A, B>(
    pub(super) (&'a A, &'a [usize]),
    pub(super) (&'a B, &'a [usize]),
);

impl<A: Dataset, B: Dataset> Fields for Halves<'_, A, B> {
    fn batch<T: Collate>(&self, field: usize, buffers: &Buffers) -> Result<T::Batch> {
        match field {
            0 => load_batch_of::<T, A>(self.0, buffers),
            _ => load_batch_of::<T, B>(self.1, buffers),
        }
    }
}

/// Loads a batch from a data set whose samples are `T`, though the compiler cannot see that.
fn load_batch_of<T: Collate, D: Dataset>(
    (dataset, indices): (&D, &[usize]),
    buffers: &Buffers,
) -> Result<T::Batch> {
    type Erase<D, T> = fn(&D) -> &dyn LoadBatch<T>;
    let erase: Erase<D, D::Item> = |dataset| dataset;
    let erase = (&erase as &dyn Any).downcast_ref::<Erase<D, T>>();
    erase.expect("the two types are the same")(dataset).batch(indices, buffers)
}

impl<D: Dataset> LoadBatch<D::Item> for D {
    fn batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<D>>
    where
        D::Item: Collate,
    {
        self.load_batch(indices, buffers)
    }
}
