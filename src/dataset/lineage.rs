//! What the crate's own data sets know of where their samples come from.

use super::{AnyDataset, Dataset, EarlierRule};
use crate::checkpoint::FileList;
use crate::rank::Lane;

/// What errors, splits, lanes and restores ask of a data set of `T`, beyond its samples.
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
}
