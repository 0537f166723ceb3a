//! What the crate's own data sets know of where their samples come from.

use super::{AnyDataset, Dataset, EarlierRule};
use crate::checkpoint::FileList;
use crate::rank::Lane;

/// How many of a data set's samples are best loaded in one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loading {
    Singly,
    /// Several take less time together, as they share a check of their file, or wait for memory at once.
    Together,
    /// The same, and no closure of the program's runs. So a whole batch is not too much for a worker.
    InBatches,
    /// The same, and the data is so small that a batch takes less time than handing it over would.
    Inline,
}

impl Loading {
    /// That of so many `bytes` which are in memory, or mapped.
    pub(crate) fn of_memory(bytes: u64) -> Self {
        match bytes <= 4 << 20 {
            true => Self::Inline,
            false => Self::InBatches,
        }
    }
}

/// What errors, splits, lanes, restores and loading ask of a data set of `T`, beyond its samples.
///
/// The provided methods suit one that knows nothing. One that only wraps another is a [`Wrapper`].
pub trait Lineage<T: Send + 'static> {
    /// The sample's number in its [file](Dataset::path), from 0.
    fn row_in_file(&self, _index: usize) -> Option<u64> {
        None
    }

    /// The length and the identity that the data set had when it ended with the files that `was`
    /// names. Its samples of then must be its first ones now.
    fn before_appending(&self, _was: &str) -> Option<(usize, String)> {
        None
    }

    /// How many of the next samples may have data in common with one.
    fn overlap(&self) -> usize {
        0
    }

    /// A name for the episode that a sample is of. Those of two episodes have no data in common.
    fn episode_of(&self, _index: usize) -> Option<u64> {
        None
    }

    /// The call that has put other samples between neighbours, or taken some away, if one has.
    fn parted_by(&self) -> Option<&'static str> {
        None
    }

    /// The same data set as it was under an earlier rule, if that made it another. Only a restore
    /// uses it.
    fn as_earlier(&self, _rule: EarlierRule) -> Option<AnyDataset<T>> {
        None
    }

    /// If the data set is a lane of another, that lane and the other.
    fn lane_of(&self) -> Option<(Lane, AnyDataset<T>)> {
        None
    }

    /// The files whose content a checkpoint samples.
    fn file_lists(&self) -> Vec<FileList> {
        Vec::new()
    }

    fn loading(&self) -> Loading {
        Loading::Singly
    }

    /// The samples at `indices`, unless its [`loading`](Self::loading) is `Singly`. If one is bad,
    /// this gives none, and the caller loads them singly to find it.
    fn load_together(&self, _indices: &[usize]) -> Option<Vec<T>> {
        None
    }
}

impl<T: Send + 'static> Lineage<T> for () {}

/// A data set with a sample for each of another's. All of that one's lineage holds for it.
pub(crate) trait Wrapper: Dataset {
    type Inner: Dataset;

    /// Whether a plan may read the whole that the inner data set is a lane of, through a copy.
    const FOLLOWS_LANES: bool = true;

    fn inner(&self) -> &Self::Inner;

    /// A copy of this wrapper, around other data.
    fn around(&self, inner: AnyDataset<<Self::Inner as Dataset>::Item>) -> AnyDataset<Self::Item>;

    fn inner_index(&self, index: usize) -> usize {
        index
    }

    /// The [`Lineage::loading`] of this wrapper, which that of its data does not decide alone.
    fn own_loading(&self) -> Loading {
        Loading::Singly
    }

    /// Makes its samples at `indices` from those of the inner data set.
    fn wrap_all(
        &self,
        _indices: &[usize],
        _samples: Vec<<Self::Inner as Dataset>::Item>,
    ) -> Option<Vec<Self::Item>> {
        None
    }
}

impl<W: Wrapper> Lineage<W::Item> for W {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        self.inner().lineage().row_in_file(self.inner_index(index))
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        self.inner().lineage().before_appending(was)
    }

    fn overlap(&self) -> usize {
        self.inner().lineage().overlap()
    }

    fn episode_of(&self, index: usize) -> Option<u64> {
        self.inner().lineage().episode_of(self.inner_index(index))
    }

    fn parted_by(&self) -> Option<&'static str> {
        self.inner().lineage().parted_by()
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<W::Item>> {
        Some(self.around(self.inner().lineage().as_earlier(rule)?))
    }

    fn lane_of(&self) -> Option<(Lane, AnyDataset<W::Item>)> {
        let (lane, whole) = W::FOLLOWS_LANES.then(|| self.inner().lineage().lane_of())??;
        Some((lane, self.around(whole)))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.inner().lineage().file_lists()
    }

    fn loading(&self) -> Loading {
        self.own_loading().min(self.inner().lineage().loading())
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<W::Item>> {
        let inner = Vec::from_iter(indices.iter().map(|&index| self.inner_index(index)));
        self.wrap_all(indices, self.inner().lineage().load_together(&inner)?)
    }
}
