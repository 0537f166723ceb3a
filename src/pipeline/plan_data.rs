//! The data sets that a plan may read, seen without the type of their samples.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::checkpoint::FileList;
use crate::dataset::{self, AnyDataset, Dataset, EarlierRule};
use crate::error::{Place, Result, retrying};
use crate::protocol::{Origin, SharedOrigin, Tag};
use crate::rank::Lane;
use crate::stages::{Before, Data, Indices};

/// A data set. As an [`Origin`], it lets a later stage's error name a sample's file.
pub(super) struct Located<D>(pub(super) D);

/// What a plan asks of a [`Located`] data set, besides its samples.
pub(super) trait AnyData: Origin + Any {
    fn len(&self) -> usize;
    fn identity(&self) -> String;
    fn file_lists(&self) -> Vec<FileList>;
    fn parted_by(&self) -> Option<&'static str>;
    fn before_appending(&self, was: &str) -> Option<(usize, String)>;
    fn as_earlier(&self, rule: EarlierRule) -> Option<Arc<dyn AnyData>>;
    fn lane_of(&self) -> Option<(Lane, Arc<dyn AnyData>)>;
}

impl<D: Dataset> Origin for Located<D> {
    fn place(&self, index: u64) -> Place {
        let row = self.0.lineage().row_in_file(index as usize);
        dataset::place(&self.0, index as usize).in_row(row)
    }
}

impl<D: Dataset> AnyData for Located<D> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn identity(&self) -> String {
        self.0.identity()
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.0.lineage().file_lists()
    }

    fn parted_by(&self) -> Option<&'static str> {
        self.0.lineage().parted_by()
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        self.0.lineage().before_appending(was)
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<Arc<dyn AnyData>> {
        Some(Arc::new(Located(self.0.lineage().as_earlier(rule)?)))
    }

    fn lane_of(&self) -> Option<(Lane, Arc<dyn AnyData>)> {
        let (lane, whole) = self.0.lineage().lane_of()?;
        Some((lane, Arc::new(Located(whole))))
    }
}

/// The samples of what [`Sources::other`] has returned.
pub(super) fn samples_of<T: 'static>(other: &dyn AnyData) -> &dyn Dataset<Item = T> {
    let located = (other as &dyn Any).downcast_ref::<Located<AnyDataset<T>>>();
    &*located.expect("a lineage keeps the samples' type").0
}

pub(super) fn describe(dataset: Arc<dyn AnyData>) -> Data {
    let mut data = Data::new(dataset.len() as u64, dataset.identity());
    data.files = dataset.file_lists();
    data.is_split_in_runs = dataset.as_earlier(EarlierRule::Split).is_some();
    data.parted_by = dataset.parted_by();
    data.growing(move |was| {
        let (len, identity) = dataset.before_appending(was)?;
        // A lane's identity ends with that of the whole, in brackets.
        let whole = (dataset.lane_of())
            .and_then(|(_, whole)| whole.before_appending(was.strip_suffix(')')?));
        Some(Before {
            len,
            identity,
            whole: whole.map(|(len, _)| len),
        })
    })
}

/// The data set as it was under all of `rules`, unless they make no difference.
fn under_rules(dataset: &dyn AnyData, rules: &[EarlierRule]) -> Option<Arc<dyn AnyData>> {
    rules.iter().fold(None, |earlier, &rule| {
        let so_far = earlier.as_deref().unwrap_or(dataset);
        so_far.as_earlier(rule).or(earlier)
    })
}

/// A plan's own data set, and those that it may read in its place.
pub(super) struct Sources {
    own: Arc<dyn AnyData>,
    /// Whether a sample has turned out to have a file.
    has_files: AtomicBool,
    has_lists: bool,
    /// The one that a restore has made, and whether the open run reads it.
    earlier: Arc<OnceLock<Arc<dyn AnyData>>>,
    is_earlier_read: Arc<AtomicBool>,
    /// The one that the plan's own is a lane of.
    whole: Option<Arc<dyn AnyData>>,
}

impl Sources {
    /// Lets `indices` choose among them.
    pub(super) fn new(own: Arc<dyn AnyData>, indices: &mut Indices) -> Arc<Self> {
        let earlier = Arc::new(OnceLock::new());
        let (dataset, slot) = (own.clone(), earlier.clone());
        let is_earlier_read = indices.or_earlier(move |rules| {
            let data = under_rules(&*dataset, rules)?;
            let identity = data.identity();
            let kept: &Arc<dyn AnyData> = slot.get_or_init(|| data);
            (kept.identity() == identity).then(|| describe(kept.clone()))
        });
        let whole = (own.lane_of())
            .filter(|(lane, whole)| indices.deal_anew(*lane, whole.len()))
            .map(|(_, whole)| whole);
        Arc::new(Self {
            own,
            has_files: AtomicBool::new(false),
            has_lists: indices.has_files(),
            earlier,
            is_earlier_read,
            whole,
        })
    }

    /// The data set that the open run reads, unless that is the plan's own.
    #[inline]
    pub(super) fn other(&self) -> Option<&Arc<dyn AnyData>> {
        match self.is_earlier_read.load(Relaxed) {
            true => self.earlier.get(),
            false => self.whole.as_ref(),
        }
    }

    /// What names the samples of the plan's own data set, if it has files.
    pub(super) fn origin(&self) -> SharedOrigin {
        SharedOrigin(self.has_lists.then(|| self.own.clone() as _))
    }

    /// Has each tag name its sample's file, and returns the indices.
    pub(super) fn locate_all(
        &self,
        jobs: &mut dyn Iterator<Item = (&mut Tag, &usize)>,
    ) -> Vec<usize> {
        let data = self.other().unwrap_or(&self.own);
        let locate = |(tag, &index): (&mut Tag, &usize)| {
            tag.origin.0 = Some(data.clone());
            index
        };
        jobs.map(locate).collect()
    }

    /// Loads a sample of the open run's `samples`, and has `tag` name its file.
    #[inline]
    pub(super) fn load<D: Dataset + ?Sized>(
        &self,
        samples: &D,
        tag: &mut Tag,
        index: usize,
    ) -> Result<D::Item> {
        // Cloning an `Arc` for each sample has a cost, so that waits until one turns out to have a file.
        if !self.has_files.load(Relaxed) && samples.path(index).is_some() {
            self.has_files.store(true, Relaxed);
        }
        if self.has_files.load(Relaxed) {
            tag.origin.0 = Some(self.other().unwrap_or(&self.own).clone());
        }
        retrying(|| dataset::load(samples, index))
    }
}
