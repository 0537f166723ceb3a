//! The data sets that tokens are cut into.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::Tokens;
use crate::dataset::{BatchOf, Dataset, out_of_bounds};
use crate::error::{BoxError, Result};
use crate::formats::arrays::{Number, as_batch};
use crate::tensor::{Buffers, Collate};

/// A data set of equal windows of tokens. See [`Tokens::windows`].
#[derive(Clone, Debug)]
pub struct Windows<T> {
    pub(super) tokens: Tokens,
    pub(super) window: usize,
    pub(super) stride: usize,
    pub(super) count: usize,
    pub(super) element: PhantomData<T>,
}

impl<T> Windows<T> {
    fn start(&self, index: usize) -> Result<usize> {
        if index < self.count {
            Ok(index * self.stride)
        } else {
            Err(out_of_bounds(index, self.count))
        }
    }
}

impl<T: Number> Dataset for Windows<T> {
    type Item = Vec<T>;

    fn len(&self) -> usize {
        self.count
    }

    fn load(&self, index: usize) -> Result<Vec<T>, BoxError> {
        let start = self.start(index)?;
        self.tokens.load(start..start + self.window)
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<Self>>
    where
        Self::Item: Collate,
    {
        let mut batch = buffers.tensor(&[indices.len(), self.window])?;
        for (&index, row) in indices.iter().zip(batch.chunks_mut(self.window)) {
            let read = self.tokens.read(self.start(index)?, row);
            read.map_err(|error| error.at(crate::dataset::place(self, index)))?;
        }
        Ok(as_batch::<Self::Item, T>(batch))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.tokens.path(self.start(index).ok()?)
    }

    fn identity(&self) -> String {
        format!(
            "windows of {} every {}, {}",
            self.window, self.stride, self.tokens.identity
        )
    }
}

/// A data set of documents. See [`Tokens::documents`].
#[derive(Clone)]
pub struct Documents<T> {
    pub(super) tokens: Tokens,
    pub(super) ends: Arc<[usize]>,
    pub(super) end: u32,
    pub(super) element: PhantomData<T>,
}

impl<T> Documents<T> {
    fn range(&self, index: usize) -> Result<Range<usize>> {
        let end = self
            .ends
            .get(index)
            .ok_or_else(|| out_of_bounds(index, self.ends.len()))?;
        Ok(index.checked_sub(1).map_or(0, |before| self.ends[before])..*end)
    }
}

impl<T: Number> Dataset for Documents<T> {
    type Item = Vec<T>;

    fn len(&self) -> usize {
        self.ends.len()
    }

    fn load(&self, index: usize) -> Result<Vec<T>, BoxError> {
        self.tokens.load(self.range(index)?)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.tokens.path(self.range(index).ok()?.start)
    }

    fn identity(&self) -> String {
        format!(
            "documents that end with {}, {}",
            self.end, self.tokens.identity
        )
    }
}

impl<T> fmt::Debug for Documents<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} documents of {:?}", self.ends.len(), self.tokens)
    }
}
