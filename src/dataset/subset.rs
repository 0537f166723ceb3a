//! A selection of a data set's samples: a list of indices, part of a split, or a lane's share.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{BatchOf, Dataset, out_of_bounds};
use crate::checkpoint::FileList;
use crate::error::{BoxError, Error, Result};
use crate::rank::Lane;
use crate::rng::{Permutation, Purpose, derive};
use crate::tensor::{Buffers, Collate};

/// Some of a data set's samples. See [`Dataset::subset`] and [`Dataset::split`].
///
/// Its clones share the data.
pub struct Subset<D> {
    parent: Arc<D>,
    selection: Selection,
    len: usize,
    /// A hash that identifies the selection in checkpoints.
    digest: u64,
}

#[derive(Clone)]
enum Selection {
    Listed(Arc<[usize]>),
    Shuffled { order: Permutation, start: usize },
    Lane(Lane),
}

fn len_of_lane(all: usize, lane: Lane) -> usize {
    all.saturating_sub(lane.index).div_ceil(lane.count)
}

impl<D: Dataset> Subset<D> {
    pub(super) fn listed(parent: D, indices: Arc<[usize]>) -> Result<Self> {
        if let Some(&index) = indices.iter().find(|&&index| index >= parent.len()) {
            return Err(out_of_bounds(index, parent.len()).context("subset"));
        }
        Ok(Self {
            parent: Arc::new(parent),
            len: indices.len(),
            digest: indices
                .iter()
                .fold(0, |digest, &index| derive(digest, index as u64)),
            selection: Selection::Listed(indices),
        })
    }

    pub(super) fn split(parent: D, fraction: f64, seed: u64) -> Result<(Self, Self)> {
        if !(0.0..=1.0).contains(&fraction) {
            let message = format!("split: the fraction must be from 0 to 1, not {fraction}");
            return Err(Error::config(message));
        }
        let (total, key) = (parent.len(), Purpose::Split.key(seed, 0));
        let cut = ((total as f64 * fraction).round() as usize).min(total);
        let parent = Arc::new(parent);
        let part = |start: usize, end: usize| Self {
            parent: parent.clone(),
            selection: Selection::Shuffled {
                order: Permutation::new(total as u64, key),
                start,
            },
            len: end - start,
            digest: derive(key, start as u64),
        };
        Ok((part(0, cut), part(cut, total)))
    }

    pub(super) fn lane(parent: D, lane: Lane) -> Self {
        Self {
            len: len_of_lane(parent.len(), lane),
            parent: Arc::new(parent),
            selection: Selection::Lane(lane),
            digest: Purpose::Lane.key(lane.count as u64, lane.index as u64),
        }
    }

    /// Where the subset's sample `index` is in the data set that it was taken from.
    pub fn parent_index(&self, index: usize) -> Option<usize> {
        (index < self.len).then(|| match &self.selection {
            Selection::Listed(indices) => indices[index],
            Selection::Lane(lane) => lane.index + index * lane.count,
            Selection::Shuffled { order, start } => order.get((start + index) as u64) as usize,
        })
    }

    fn describe(&self, len: usize, parent: &str) -> String {
        format!("subset {:016x} of {len} samples ({parent})", self.digest)
    }

    fn resolve(&self, index: usize) -> Result<usize> {
        self.parent_index(index)
            .ok_or_else(|| out_of_bounds(index, self.len))
    }
}

impl<D: Dataset> Dataset for Subset<D> {
    type Item = D::Item;

    fn len(&self) -> usize {
        self.len
    }

    fn load(&self, index: usize) -> Result<D::Item, BoxError> {
        D::load(&self.parent, self.resolve(index)?)
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<D>>
    where
        D::Item: Collate,
    {
        let resolved = indices.iter().map(|&index| self.resolve(index));
        let resolved: SmallVec<[usize; 1024]> = resolved.collect::<Result<_>>()?;
        D::load_batch(&self.parent, &resolved, buffers)
    }

    fn is_in_memory(&self) -> bool {
        self.parent.is_in_memory()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.parent.path(self.parent_index(index)?)
    }

    fn row_in_file(&self, index: usize) -> Option<u64> {
        self.parent.row_in_file(self.parent_index(index)?)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        let Selection::Lane(lane) = self.selection else {
            return None;
        };
        let (len, parent) = self.parent.before_appending(was.strip_suffix(')')?)?;
        Some((len_of_lane(len, lane), self.describe(len, &parent)))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.parent.file_lists()
    }

    fn identity(&self) -> String {
        self.describe(self.parent.len(), &self.parent.identity())
    }
}

impl<D> Clone for Subset<D> {
    fn clone(&self) -> Self {
        Self {
            parent: self.parent.clone(),
            selection: self.selection.clone(),
            ..*self
        }
    }
}

impl<D> fmt::Debug for Subset<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subset")
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}
