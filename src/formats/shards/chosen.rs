//! A data set over a reader's files, which follows what a restore decides about them.

use std::fmt::{self, Debug};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::earlier::REFRAMED;
use super::{Format, Shards};
use crate::checkpoint::FileList;
use crate::dataset::{AnyDataset, Dataset, EarlierRule, Lineage, Loading};
use crate::error::{BoxError, Result};
use crate::formats::folder::Files;

type Open<F, D> = Box<dyn Fn(&Arc<Shards<F>>, &Files) -> Result<D> + Send + Sync>;

pub(in crate::formats) struct Chosen<F, D> {
    data: D,
    shards: Arc<Shards<F>>,
    open: Open<F, D>,
    /// The list of the earlier rule, and the data set over it. Lanes share both.
    earlier_files: OnceLock<Option<Files>>,
    earlier: OnceLock<Option<Arc<D>>>,
}

impl<F: Format> Shards<F> {
    /// Makes a data set with `open`, which a restore may call again on another list, or in the
    /// earlier format.
    pub(in crate::formats) fn into_dataset<D>(
        self,
        open: impl Fn(&Arc<Self>, &Files) -> Result<D> + Send + Sync + 'static,
    ) -> Result<Chosen<F, D>> {
        let shards = Arc::new(self);
        let data = open(&shards, &shards.files);
        Ok(Chosen {
            data: data.map_err(|error| shards.files.1.explain(error))?,
            shards,
            open: Box::new(open),
            earlier_files: OnceLock::new(),
            earlier: OnceLock::new(),
        })
    }
}

impl<F: Format, D: Dataset> Dataset for Chosen<F, D> {
    type Item = D::Item;

    fn len(&self) -> usize {
        self.data.len()
    }

    fn load(&self, index: usize) -> Result<D::Item, BoxError> {
        self.shards.files.check()?;
        self.data.load(index)
    }

    fn is_in_memory(&self) -> bool {
        self.data.is_in_memory()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.data.path(index)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        self.data.identity()
    }
}

impl<F: Format, D: Dataset> Lineage<D::Item> for Chosen<F, D> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        self.data.lineage().row_in_file(index)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        self.data.lineage().before_appending(was)
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<D::Item>> {
        let EarlierRule::Files(was) = rule else {
            return None;
        };
        let (ours, is_earlier) = (&self.shards.files, !was.contains(REFRAMED));
        let files = match ours.is_named_in(was) {
            true => (is_earlier && self.identity().contains(REFRAMED)).then_some(ours)?,
            false => (self.earlier_files.get_or_init(|| ours.earlier()).as_ref())
                .filter(|files| files.is_named_in(was))
                .inspect(|files| files.warn_of_earlier_rule())?,
        };
        let open = || {
            let shards = self.shards.framing_as_earlier(is_earlier);
            (self.open)(&shards, files).ok().map(Arc::new)
        };
        Some(Box::new(self.earlier.get_or_init(open).clone()?))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.data.lineage().file_lists()
    }

    fn loading(&self) -> Loading {
        self.data.lineage().loading()
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<D::Item>> {
        self.shards.files.check().ok()?;
        self.data.lineage().load_together(indices)
    }
}

impl<F: Format, D: Dataset> Debug for Chosen<F, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} records of {:?}",
            self.len(),
            F::NAME,
            self.shards.files
        )
    }
}
