//! A selection of a data set's samples: a list of indices, part of a split, or a lane's share.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use smallvec::SmallVec;

use super::episodes::Episodes;
use super::runs::Runs;
use super::{AnyDataset, BatchOf, Dataset, EarlierRule, Lineage, Loading, out_of_bounds};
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
    Shuffled {
        order: Permutation,
        start: usize,
        split: Split,
    },
    /// A part of a split of samples that overlap.
    Runs(Runs, Split),
    Lane(Lane),
}

/// One of the two parts that [`Dataset::split`] was asked for.
#[derive(Clone, Copy)]
struct Split {
    fraction: f64,
    key: u64,
    is_first: bool,
}

impl Split {
    /// The size of the first part.
    fn cut(self, total: usize) -> usize {
        ((total as f64 * self.fraction).round() as usize).min(total)
    }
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
        let (key, parent) = (Purpose::Split.key(seed, 0), Arc::new(parent));
        let episodes = Episodes::find(parent.len(), &|index| parent.lineage().episode_of(index));
        let episodes = episodes.filter(|episodes| episodes.count > 1);
        let part = |is_first| {
            let split = Split {
                fraction,
                key,
                is_first,
            };
            match (&episodes, parent.lineage().overlap()) {
                (Some(episodes), _) => Ok(Self::by_episodes(parent.clone(), split, episodes)),
                (None, 0) => Ok(Self::one_by_one(parent.clone(), split)),
                (None, overlap) => Self::in_runs(parent.clone(), split, overlap),
            }
        };
        Ok((part(true)?, part(false)?))
    }

    fn one_by_one(parent: Arc<D>, split: Split) -> Self {
        let (total, cut) = (parent.len(), split.cut(parent.len()));
        let (start, end) = if split.is_first {
            (0, cut)
        } else {
            (cut, total)
        };
        let order = Permutation::new(total as u64, split.key);
        Self {
            parent,
            selection: Selection::Shuffled {
                order,
                start,
                split,
            },
            len: end - start,
            digest: derive(split.key, start as u64),
        }
    }

    fn by_episodes(parent: Arc<D>, split: Split, episodes: &Episodes) -> Self {
        let [first, second] = [0.0, 1.0].map(|none| usize::from(split.fraction != none));
        let cut = (split.cut(episodes.count)).clamp(first, episodes.count - second);
        let places = match split.is_first {
            true => 0..cut,
            false => cut..episodes.count,
        };
        let digest = derive(derive(split.key, places.start as u64), places.end as u64);
        let runs = episodes.part(places, split.key);
        Self {
            parent,
            len: runs.len(),
            selection: Selection::Runs(runs, split),
            digest,
        }
    }

    fn in_runs(parent: Arc<D>, split: Split, overlap: usize) -> Result<Self> {
        let (total, cut) = (parent.len(), split.cut(parent.len()));
        let [few, rest] = Runs::split(total, cut.min(total - cut), overlap, split.key);
        if rest.len() == 0 && total > 0 {
            let advice = match parent.lineage().episode_of(0) {
                Some(_) => "they are all of one episode, so choose the parts with `subset`",
                None => "give `windows_every` a larger stride, or use `windows`",
            };
            return Err(Error::config(format!(
                "split: {total} windows that each overlap the next {overlap} are too few to keep \
                 two parts apart; {advice}"
            )));
        }
        let is_smaller = split.is_first == (cut < total - cut);
        let runs = if is_smaller { few } else { rest };
        let settings = [cut, overlap, split.is_first.into()].map(|part| part as u64);
        Ok(Self {
            parent,
            len: runs.len(),
            selection: Selection::Runs(runs, split),
            digest: settings.into_iter().fold(split.key, derive),
        })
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
            Selection::Runs(runs, _) => runs.get(index),
            Selection::Shuffled { order, start, .. } => order.get((start + index) as u64) as usize,
        })
    }

    fn describe(&self, len: usize, parent: &str) -> String {
        format!("subset {:016x} of {len} samples ({parent})", self.digest)
    }

    fn resolve(&self, index: usize) -> Result<usize> {
        self.parent_index(index)
            .ok_or_else(|| out_of_bounds(index, self.len))
    }

    fn resolve_all(&self, indices: &[usize]) -> Result<SmallVec<[usize; 1024]>> {
        match &self.selection {
            Selection::Shuffled { order, start, .. } if indices.iter().all(|&at| at < self.len) => {
                let places = indices.iter().map(|index| (start + index) as u64);
                let mut places = SmallVec::<[u64; 1024]>::from_iter(places);
                order.get_all(&mut places);
                Ok(places.iter().map(|&index| index as usize).collect())
            }
            _ => indices.iter().map(|&index| self.resolve(index)).collect(),
        }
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
        D::load_batch(&self.parent, &self.resolve_all(indices)?, buffers)
    }

    fn is_in_memory(&self) -> bool {
        self.parent.is_in_memory()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.parent.path(self.parent_index(index)?)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.describe(self.parent.len(), &self.parent.identity())
    }
}

impl<D: Dataset> Lineage<D::Item> for Subset<D> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        self.parent.lineage().row_in_file(self.parent_index(index)?)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        let Selection::Lane(lane) = self.selection else {
            return None;
        };
        let (len, parent) = self
            .parent
            .lineage()
            .before_appending(was.strip_suffix(')')?)?;
        Some((len_of_lane(len, lane), self.describe(len, &parent)))
    }

    fn overlap(&self) -> usize {
        match &self.selection {
            Selection::Listed(indices) if !indices.is_sorted() => 0,
            Selection::Lane(lane) => self.parent.lineage().overlap() / lane.count,
            _ => self.parent.lineage().overlap(),
        }
    }

    fn episode_of(&self, index: usize) -> Option<u64> {
        self.parent.lineage().episode_of(self.parent_index(index)?)
    }

    fn parted_by(&self) -> Option<&'static str> {
        match self.selection {
            Selection::Shuffled { .. } | Selection::Runs(..) => Some("split"),
            Selection::Lane(lane) if lane.count > 1 => Some("lane"),
            Selection::Lane(_) | Selection::Listed(_) => self.parent.lineage().parted_by(),
        }
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<D::Item>> {
        let parent = self.parent.lineage().as_earlier(rule);
        Some(Box::new(match &self.selection {
            Selection::Runs(_, split) if matches!(rule, EarlierRule::Split) => {
                let parent = parent.unwrap_or_else(|| Box::new(self.parent.clone()));
                Subset::one_by_one(Arc::new(parent), *split)
            }
            Selection::Lane(lane) => Subset::lane(parent?, *lane),
            Selection::Listed(indices) => Subset::listed(parent?, indices.clone()).ok()?,
            Selection::Shuffled { split, .. } if matches!(rule, EarlierRule::Files(_)) => {
                Subset::one_by_one(Arc::new(parent?), *split)
            }
            Selection::Runs(_, split) => {
                let parent = Arc::new(parent?);
                Subset::in_runs(parent.clone(), *split, parent.lineage().overlap()).ok()?
            }
            Selection::Shuffled { .. } => return None,
        }))
    }

    fn lane_of(&self) -> Option<(Lane, AnyDataset<D::Item>)> {
        match self.selection {
            Selection::Lane(lane) => Some((lane, Box::new(self.parent.clone()))),
            _ => None,
        }
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.parent.lineage().file_lists()
    }

    fn loading(&self) -> Loading {
        self.parent.lineage().loading()
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<D::Item>> {
        (self.parent.lineage()).load_together(&self.resolve_all(indices).ok()?)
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
