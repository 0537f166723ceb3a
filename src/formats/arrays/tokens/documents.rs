//! `Documents`, a data set of runs of tokens that end at a token, or where an index says.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::Tokens;
use super::datatrove::{Companions, Ends};
use super::index::{Index, Unit};
use crate::checkpoint::FileList;
use crate::dataset::{AnyDataset, Dataset, EarlierRule, Lineage, Loading, out_of_bounds};
use crate::error::{BoxError, Error, Result};
use crate::formats::arrays::number_file::{NumberFile, ends_of, locate, start_of};
use crate::formats::arrays::{Number, mapping};
use crate::formats::folder::{Files, Reopened};

impl Tokens {
    /// Cuts the tokens into documents that each end with the token `end`, read as `T`. The last
    /// document may lack that token.
    ///
    /// This reads every token once, and keeps 8 bytes for each document.
    ///
    /// # Errors
    ///
    /// If `end` never occurs, or a shard has [loss masks](super::Megatron#loss-masks).
    pub fn documents<T: Number>(&self, end: u32) -> Result<Documents<T>> {
        self.check_has_only_ids()?;
        let (mut ends, mut block) = (Vec::new(), vec![0u32; 1 << 18]);
        for start in (0..self.len()).step_by(block.len()) {
            block.truncate(self.len() - start);
            self.read_as(self.valid.at_any_vocabulary(), start, &mut block)?;
            for (group, ids) in block.chunks(16).enumerate() {
                // Testing a whole group without a branch lets it be vectorised.
                if ids.iter().fold(false, |any, &id| any | (id == end)) {
                    let found = ids.iter().enumerate().filter(|&(_, &id)| id == end);
                    ends.extend(found.map(|(at, _)| start + group * 16 + at + 1));
                }
            }
        }
        if ends.is_empty() {
            return Err(Error::config(format!(
                "the id {end} never occurs, so it cannot end documents; `indexed_documents` and \
                 `Megatron` take them from an index"
            )));
        }
        if ends.last().copied().unwrap_or(0) < self.len() {
            ends.push(self.len());
        }
        let ends = ends.into();
        Ok(Documents {
            earlier: self.earlier.then(move |tokens| tokens.documents(end)),
            ..Documents::new(self, Bounds::Scanned { ends, end })
        })
    }

    /// The documents that datatrove's `X.ds.index` gives for each `X.ds`, read as `T`.
    ///
    /// Nothing is scanned, and no token is added or removed. Up to 256 MiB of remote indices are
    /// downloaded first. In the files past that, a document takes up to three more requests.
    ///
    /// ```no_run
    /// use feedrail::formats::{TokenWidth, Tokens};
    ///
    /// let documents = Tokens::open("tokenized/", TokenWidth::U16)?.indexed_documents::<u32>()?;
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a file has no such index.
    pub fn indexed_documents<T: Number>(&self) -> Result<Documents<T>> {
        self.origin.check()?;
        let index_of = |part: &NumberFile| {
            let cause = "it has no .ds.index beside it; use `documents` with an end token, or \
                         `Megatron` for a .idx";
            let index = Companions::default().index_of(&part.file)?;
            let index = index.filter(|index| index.tokens == part.len() as u64);
            index.ok_or_else(|| part.file.annotate(Error::config(cause)))
        };
        let mut indices = self
            .parts
            .iter()
            .map(index_of)
            .collect::<Result<Vec<_>>>()?;
        NumberFile::download_indices(indices.iter_mut().map(|index| &mut index.stored))?;
        if self.parts.iter().any(NumberFile::is_mapped) {
            NumberFile::map_largest(indices.iter_mut().map(|index| &mut index.stored))?;
        }
        let tables = indices.into_iter().map(Table::Datatrove).collect();
        Ok(Documents::of_tables(self, tables, Unit::Document))
    }
}

/// A data set of documents. See [`Tokens::documents`], [`Tokens::indexed_documents`] and
/// [`Megatron::documents`](super::Megatron::documents).
#[derive(Clone)]
pub struct Documents<T> {
    tokens: Tokens,
    bounds: Bounds,
    loading: Loading,
    pub(super) earlier: Reopened<Self>,
    element: PhantomData<T>,
}

#[derive(Clone)]
enum Bounds {
    /// `ends` has the position after each occurrence of the token `end`.
    Scanned { ends: Arc<[usize]>, end: u32 },
    /// Each file has an index. `ends` counts the items in it and in all the files before it.
    Indexed {
        indices: Arc<[Table]>,
        ends: Arc<[usize]>,
        unit: Unit,
    },
}

/// One file's index.
enum Table {
    Megatron(Index),
    Datatrove(Ends),
}

impl Table {
    fn stored(&self) -> &NumberFile {
        match self {
            Self::Megatron(index) => &index.stored,
            Self::Datatrove(ends) => &ends.stored,
        }
    }

    fn count(&self, unit: Unit) -> usize {
        match self {
            Self::Megatron(index) => index.count(unit),
            Self::Datatrove(ends) => ends.stored.len(),
        }
    }

    fn tokens_of(&self, unit: Unit, item: usize) -> Result<Range<usize>> {
        match self {
            Self::Megatron(index) => index.tokens_of(unit, item),
            Self::Datatrove(ends) => ends.tokens_of(item),
        }
    }

    /// A copy in memory, to go through all the items with one read.
    fn loaded(&self) -> Result<Self> {
        Ok(match self {
            Self::Megatron(index) => Self::Megatron(index.loaded()?),
            Self::Datatrove(ends) => Self::Datatrove(Ends {
                stored: ends.stored.loaded()?,
                ..*ends
            }),
        })
    }
}

impl<T> Documents<T> {
    fn new(tokens: &Tokens, bounds: Bounds) -> Self {
        Self {
            tokens: tokens.clone(),
            loading: tokens.loading(),
            bounds,
            earlier: Reopened::default(),
            element: PhantomData,
        }
    }

    /// `indices` has one for each file of `tokens`.
    pub(super) fn indexed(tokens: &Tokens, indices: Vec<Index>, unit: Unit) -> Self {
        Self::of_tables(
            tokens,
            indices.into_iter().map(Table::Megatron).collect(),
            unit,
        )
    }

    fn of_tables(tokens: &Tokens, indices: Arc<[Table]>, unit: Unit) -> Self {
        let ends = ends_of(indices.iter().map(|index| index.count(unit)));
        let bounds = Bounds::Indexed {
            indices,
            ends,
            unit,
        };
        Self::new(tokens, bounds)
    }

    fn count(&self) -> usize {
        match &self.bounds {
            Bounds::Scanned { ends, .. } => ends.len(),
            Bounds::Indexed { ends, .. } => start_of(ends, ends.len()),
        }
    }

    fn range(&self, index: usize) -> Result<Range<usize>> {
        match &self.bounds {
            _ if index >= self.count() => Err(out_of_bounds(index, self.count())),
            Bounds::Scanned { ends, .. } => Ok(start_of(ends, index)..ends[index]),
            Bounds::Indexed {
                indices,
                ends,
                unit,
            } => {
                let (part, item) = locate(ends, index);
                let range = indices[part].tokens_of(*unit, item)?;
                let before = start_of(&self.tokens.ends, part);
                Ok(before + range.start..before + range.end)
            }
        }
    }
}

/// A document's tag, and its loss mask.
type Carried = (i64, Option<Vec<bool>>);

impl<T: Number> Documents<T> {
    /// Each document's number of tokens, to plan a [`PackedDataset`](crate::PackedDataset) with.
    ///
    /// This reads no tokens. It reads each index once, and holds one at a time.
    ///
    /// # Errors
    ///
    /// If an index cannot be read, or is damaged.
    pub fn lengths(&self) -> Result<Vec<usize>> {
        let Bounds::Indexed { indices, unit, .. } = &self.bounds else {
            let length = |index| Ok(self.range(index)?.len());
            return (0..self.count()).map(length).collect();
        };
        let mut lengths = Vec::with_capacity(self.count());
        for index in indices.iter() {
            let index = index.loaded()?;
            for item in 0..index.count(*unit) {
                lengths.push(index.tokens_of(*unit, item)?.len());
            }
        }
        Ok(lengths)
    }

    /// A document's tokens, and what its index keeps for it.
    pub(super) fn load_with_mask(&self, index: usize) -> Result<(Vec<T>, Carried)> {
        let (range, mut carried) = (self.range(index)?, (0, None));
        if let Bounds::Indexed { indices, ends, .. } = &self.bounds
            && let (part, item) = locate(ends, index)
            && let Table::Megatron(Index { stored, masks, .. }) = &indices[part]
            && let Some(masks) = masks
        {
            let before = start_of(&self.tokens.ends, part);
            carried = masks.read(stored, item, range.start - before..range.end - before)?;
        }
        Ok((self.tokens.load(range)?, carried))
    }

    /// The documents as they were under an earlier rule, if that made them others.
    pub(super) fn under(&self, rule: EarlierRule) -> Option<Self> {
        let files_of = |documents: &Self| documents.tokens.files();
        self.earlier.instead_of(self, rule, files_of)
    }
}

impl<T: Number> Dataset for Documents<T> {
    type Item = Vec<T>;

    fn len(&self) -> usize {
        self.count()
    }

    fn load(&self, index: usize) -> Result<Vec<T>, BoxError> {
        Ok(mapping::checked(|| self.tokens.load(self.range(index)?))?)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        match &self.bounds {
            Bounds::Scanned { .. } => self.tokens.path(self.range(index).ok()?.start),
            Bounds::Indexed { ends, .. } => {
                let part = self.tokens.parts.get(locate(ends, index).0)?;
                Some(part.file.path.clone())
            }
        }
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        let tokens = &self.tokens.identity;
        match &self.bounds {
            Bounds::Scanned { end, .. } => format!("documents that end with {end}, {tokens}"),
            Bounds::Indexed { unit, .. } => format!("indexed {}s, {tokens}", unit.name()),
        }
    }
}

impl<T: Number> Lineage<Vec<T>> for Documents<T> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        let row = match &self.bounds {
            Bounds::Scanned { ends, .. } => {
                let first = self.tokens.start_of_file(self.range(index).ok()?.start);
                // A document belongs to the file in which it starts.
                index - ends.partition_point(|&end| end < first) - usize::from(first > 0)
            }
            Bounds::Indexed { ends, .. } => locate(ends, index).1,
        };
        Some(row as u64)
    }

    fn loading(&self) -> Loading {
        self.loading
    }

    fn load_together(&self, indices: &[usize]) -> Option<Vec<Vec<T>>> {
        mapping::load_all(indices, 0, |_| (), |&index| self.load(index))
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        let (files, identity) = self
            .tokens
            .files()
            .before_appending(&self.identity(), was)?;
        let len = match &self.bounds {
            // A last document without its end token would have grown.
            Bounds::Scanned { ends, .. } => {
                ends.binary_search(&self.tokens.ends[files - 1]).ok()? + 1
            }
            Bounds::Indexed { ends, .. } => ends[files - 1],
        };
        Some((len, identity))
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<Vec<T>>> {
        Some(Box::new(self.under(rule)?))
    }

    fn file_lists(&self) -> Vec<FileList> {
        let mut lists = self.tokens.files().content();
        if let Bounds::Indexed { indices, .. } = &self.bounds {
            let files = indices.iter().map(|index| index.stored().file.clone());
            lists.extend(Files(files.collect(), Default::default()).content());
        }
        lists
    }
}

impl<T> fmt::Debug for Documents<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} documents of {:?}", self.count(), self.tokens)
    }
}
