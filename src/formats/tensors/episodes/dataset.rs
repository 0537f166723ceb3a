//! The data set of a table's windows.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use super::column::Gathering;
use super::scan::Table;
use super::select::WindowSelection;
use crate::checkpoint::FileList;
use crate::dataset::{BatchOf, Dataset, Lineage};
use crate::error::{BoxError, Result};
use crate::formats::arrays::locate;
use crate::rng::derive;
use crate::tensor::Buffers;

pub(super) struct TableWindows<S> {
    table: Arc<Table>,
    selection: PhantomData<fn() -> S>,
}

impl<S: WindowSelection> TableWindows<S> {
    pub(super) fn new(table: Table) -> Self {
        Self {
            table: Arc::new(table),
            selection: PhantomData,
        }
    }

    fn gather(&self, indices: &[usize], is_batch: bool, buffers: &Buffers) -> Result<S::Item> {
        S::gather(&mut Gathering {
            columns: &self.table.columns,
            samples: &self.table.anchors(indices)?,
            is_batch,
            buffers,
        })
    }
}

impl<S: WindowSelection> Dataset for TableWindows<S> {
    type Item = S::Item;

    fn len(&self) -> usize {
        self.table.rows
    }

    fn load(&self, index: usize) -> Result<S::Item, BoxError> {
        Ok(self.gather(&[index], false, &Buffers::new().unpooled())?)
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<Self>> {
        self.gather(indices, true, buffers)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        let (file, _) = locate(&self.table.file_ends, index);
        Some(self.table.files.0.get(file)?.path.clone())
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        &*self.table
    }

    fn identity(&self) -> String {
        self.table.identity.clone()
    }
}

impl<T: Send + 'static> Lineage<T> for Table {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        Some(locate(&self.file_ends, index).1 as u64)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        let (files, identity) = self.files.before_appending(&self.identity, was)?;
        let rows = self.file_ends[files - 1];
        // If the last episode has grown, its last windows are others now.
        (self.episode_ends.binary_search(&rows).is_ok()).then_some((rows, identity))
    }

    fn overlap(&self) -> usize {
        let offsets = || self.columns.iter().flat_map(|column| &column.offsets);
        // Padding is nearer to the sample's own row than its offset says.
        let [back, on] = [offsets().min(), offsets().max()].map(|end| end.map_or(0, |&end| end));
        on.max(0).abs_diff(back.min(0)).min(self.rows as u64) as usize
    }

    fn episode_of(&self, index: usize) -> Option<u64> {
        let (episode, _) = locate(&self.episode_ends, index);
        Some(derive(self.digest_of_files, episode as u64))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.files.content()
    }
}

impl<S> Clone for TableWindows<S> {
    fn clone(&self) -> Self {
        Self {
            table: self.table.clone(),
            selection: PhantomData,
        }
    }
}

impl<S> fmt::Debug for TableWindows<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = &self.table;
        let (rows, episodes) = (table.rows, table.episode_ends.len());
        write!(
            f,
            "{rows} windows in {episodes} episodes of {:?}",
            table.files
        )
    }
}
