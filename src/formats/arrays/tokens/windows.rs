//! `Windows`, a data set of equal runs of tokens.

use std::marker::PhantomData;
use std::path::PathBuf;

use super::Tokens;
use crate::checkpoint::FileList;
use crate::dataset::{AnyDataset, BatchOf, Dataset, EarlierRule, Lineage, Loading, out_of_bounds};
use crate::error::{BoxError, Error, Result};
use crate::formats::arrays::{Number, as_batch, mapping};
use crate::tensor::prefetch::fetching;
use crate::tensor::{Buffers, Collate};

impl Tokens {
    /// Cuts the tokens into consecutive windows of `len`, read as `T`. Tokens at the end that do
    /// not fill a window are left out.
    ///
    /// # Errors
    ///
    /// If `len` is zero or greater than the number of tokens, or a shard has
    /// [loss masks](super::Megatron#loss-masks).
    pub fn windows<T: Number>(&self, len: usize) -> Result<Windows<T>> {
        self.windows_every(len, len)
    }

    /// Like [`windows`](Self::windows), but one starts every `stride` tokens.
    ///
    /// For inputs and their targets, take `windows_every(n + 1, n)`.
    ///
    /// # Splitting
    ///
    /// The two parts of a [`split`](Dataset::split) have no token in common, also after `map`,
    /// `concat` or another `split`. Both are in the files' order. A `Dataset` of your own hides
    /// that its windows overlap, so split before you wrap.
    ///
    /// The smaller part has its exact share. It is made of up to 1,024 runs of windows, one from
    /// each stretch of the data. The larger part loses the windows that touch those runs. That is
    /// at most a tenth as many as the smaller part has, or else those around a single run.
    pub fn windows_every<T: Number>(&self, len: usize, stride: usize) -> Result<Windows<T>> {
        self.check_has_only_ids()?;
        if len == 0 || stride == 0 {
            return Err(Error::config(
                "a window's length and stride must be more than zero",
            ));
        }
        let short = || {
            Error::config(format!(
                "there are {} tokens, fewer than a window of {len}",
                self.len()
            ))
        };
        let count = self.len().checked_sub(len).ok_or_else(short)? / stride + 1;
        Ok(Windows {
            tokens: self.clone(),
            window: len,
            stride,
            count,
            loading: self.loading(),
            element: PhantomData,
        })
    }
}

/// A data set of equal windows of tokens. See [`Tokens::windows`].
#[derive(Clone, Debug)]
pub struct Windows<T> {
    tokens: Tokens,
    window: usize,
    stride: usize,
    count: usize,
    loading: Loading,
    element: PhantomData<T>,
}

impl<T> Windows<T> {
    /// The size of a window in its file.
    fn bytes(&self) -> usize {
        self.window * self.tokens.parts[0].dtype.size
    }

    fn prefetch(&self, index: usize) {
        if index < self.count {
            self.tokens.prefetch(index * self.stride, self.window);
        }
    }

    fn start(&self, index: usize) -> Result<usize> {
        if index < self.count {
            Ok(index * self.stride)
        } else {
            Err(out_of_bounds(index, self.count))
        }
    }
}

impl<T: Number> Windows<T> {
    /// Reads windows that lie end to end in one go, which spares an unmapped file a read for each.
    /// Returns `false` if they do not, or if one is a bad sample that must be found and named.
    fn read_as_one(&self, indices: &[usize], out: &mut [T]) -> Result<bool> {
        let (&[first, .., last], true) = (indices, self.stride == self.window) else {
            return Ok(false);
        };
        if last >= self.count || !indices.iter().copied().eq(first..=last) {
            return Ok(false);
        }
        match self.tokens.read(first * self.stride, out) {
            Err(error) if error.is_skippable() => Ok(false),
            read => read.map(|()| true),
        }
    }

    fn read_batch(&self, indices: &[usize], out: &mut [T]) -> Result<()> {
        if self.read_as_one(indices, out)? {
            return Ok(());
        }
        let indices = fetching(indices, self.bytes(), |&later| self.prefetch(later));
        for (&index, row) in indices.zip(out.chunks_mut(self.window)) {
            let read = self.tokens.read(self.start(index)?, row);
            read.map_err(|error| error.at(crate::dataset::place(self, index)))?;
        }
        Ok(())
    }
}

impl<T: Number> Dataset for Windows<T> {
    type Item = Vec<T>;

    fn len(&self) -> usize {
        self.count
    }

    fn load(&self, index: usize) -> Result<Vec<T>, BoxError> {
        let start = self.start(index)?;
        Ok(self.tokens.load(start..start + self.window)?)
    }

    fn load_batch(&self, indices: &[usize], buffers: &Buffers) -> Result<BatchOf<Self>>
    where
        Self::Item: Collate,
    {
        let mut batch = buffers.tensor(&[indices.len(), self.window])?;
        mapping::checked(|| self.read_batch(indices, &mut batch))?;
        Ok(as_batch::<Self::Item, T>(batch))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.tokens.path(self.start(index).ok()?)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        format!(
            "windows of {} every {}, {}",
            self.window, self.stride, self.tokens.identity
        )
    }
}

impl<T: Number> Lineage<Vec<T>> for Windows<T> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        let first = self.tokens.start_of_file(self.start(index).ok()?);
        Some((index - first.div_ceil(self.stride)) as u64)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        let (files, identity) = self
            .tokens
            .files()
            .before_appending(&self.identity(), was)?;
        let spare = self.tokens.ends[files - 1].checked_sub(self.window)?;
        Some((spare / self.stride + 1, identity))
    }

    fn overlap(&self) -> usize {
        (self.window - 1) / self.stride
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<Vec<T>>> {
        let tokens = (self.tokens.earlier).instead_of(&self.tokens, rule, Tokens::files)?;
        let windows = tokens.windows_every::<T>(self.window, self.stride);
        Some(Box::new(windows.ok()?))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.tokens.files().content()
    }

    fn loading(&self) -> Loading {
        self.loading
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<Vec<T>>> {
        let prefetch = |&later: &usize| self.prefetch(later);
        mapping::load_all(indices, self.bytes(), prefetch, |&index| self.load(index))
    }
}
