//! A data set of packed rows, planned ahead from its documents' lengths.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::choice::{Choice, Cut, GOES_ON};
use super::fill::fill_rows;
use super::packable::{Packable, TooLong};
use super::packed::{Packed, check_row_len};
use crate::checkpoint::{FileList, Refusal};
use crate::dataset::{self, AnyDataset, Dataset, EarlierRule, Lineage};
use crate::error::{BoxError, Error, Place, Result, bad_sample, retrying};
use crate::rng::{Rng, derive};

/// Whole documents, packed into a number of rows that is known ahead.
///
/// Every document that has tokens and fits is in exactly one row, so an epoch over the rows is an
/// exact epoch over the documents. Shuffle, [shard](crate::Plan::shard) and batch it like any data set. The documents
/// are `Vec`s of tokens or [`Document`](crate::Document)s, and are loaded when their row is. If
/// one with a loss mask is longer than a row, choose a rule with [`when_too_long`](Self::when_too_long).
///
/// The plan follows from the lengths and the settings alone, so each rank makes the same one. It is
/// made at the first use, takes under a second for a million documents, and holds 32 bytes for each.
///
/// ```
/// use feedrail::PackedDataset;
/// use feedrail::prelude::*;
///
/// let documents = Vec::from_iter((0..9000).map(|n| vec![7u32; 1 + n % 90]));
/// let lengths = Vec::from_iter(documents.iter().map(Vec::len));
/// let rows = PackedDataset::new(InMemory::new(documents), lengths, 128, 0)?.global_batch(8);
/// assert_eq!(rows.steps_per_epoch(), 400);
/// assert!(rows.padding() < 0.02);
///
/// let rank = Rank::new(1, 4)?;
/// let train = rows.shuffle().epochs(3).shard(rank).pipeline().batch(8 / 4).collate();
/// assert_eq!(train.remaining(), Some(3 * 400));
/// # Ok::<(), feedrail::Error>(())
/// ```
pub struct PackedDataset<D: Dataset<Item: Packable>> {
    documents: Arc<D>,
    lengths: Arc<[usize]>,
    len: usize,
    pad: <D::Item as Packable>::Token,
    choice: Choice,
    /// Set if a masked document is too long. Clones share it, so it does not depend on the choice.
    refusal: Arc<OnceLock<Option<Refusal>>>,
    global_batch: usize,
    plan: Arc<OnceLock<RowPlan>>,
    /// Those of the documents that a restore has chosen. Lanes share them.
    earlier_lengths: Arc<OnceLock<Option<Arc<[usize]>>>>,
}

struct RowPlan {
    /// A document and its tokens, row after row.
    pieces: Vec<(usize, Range<usize>)>,
    /// Where each row's pieces start, and then where the last row's end.
    starts: Vec<usize>,
}

impl<D: Dataset<Item: Packable>> PackedDataset<D> {
    /// Plans rows of `len` tokens. `lengths` has each document's number of tokens, in order.
    ///
    /// # Errors
    ///
    /// If there is not one length for each document, or `len` is zero or over 2²⁸. A document that
    /// turns out to have another length makes its row a bad sample. One that is in no row is never
    /// loaded, and so is not checked.
    pub fn new(
        documents: D,
        lengths: impl IntoIterator<Item = usize>,
        len: usize,
        pad: <D::Item as Packable>::Token,
    ) -> Result<Self> {
        check_row_len(len).map_err(Error::config)?;
        let (lengths, count): (Arc<[usize]>, _) = (lengths.into_iter().collect(), documents.len());
        if lengths.len() != count {
            let message = format!("{count} documents have {} lengths", lengths.len());
            return Err(Error::config(message));
        }
        Ok(Self {
            documents: Arc::new(documents),
            lengths,
            len,
            pad,
            choice: Choice::default(),
            refusal: Arc::default(),
            global_batch: 1,
            plan: Arc::default(),
            earlier_lengths: Arc::default(),
        })
    }

    /// Makes the rows a whole number of steps of `rows`, over all ranks, so that every step is full.
    ///
    /// The rows that this adds take documents from others. One is all padding only if no row has
    /// two documents left. Zero is a wrong setting, and the first error of a pipeline.
    #[must_use]
    pub fn global_batch(mut self, rows: usize) -> Self {
        (self.global_batch, self.plan) = (rows, Arc::default());
        self
    }

    /// Says what becomes of a document that is longer than a row.
    ///
    /// Without this call it is split, unless it is [masked](TooLong). One that is masked is the first
    /// error of a pipeline, and the error of every row. To find one, the first pipeline or `load`
    /// loads each [`Document`](crate::Document) that is too long, and stops at the first with a mask.
    ///
    /// # Checkpoints
    ///
    /// A checkpoint of a pipeline that was refused restores with any rule. Once a run has begun, it can
    /// add only `Split`, as the others plan other rows. A stored run must add that, if these rows are
    /// inside a `Dataset` of your own.
    #[must_use]
    pub fn when_too_long(mut self, rule: TooLong) -> Self {
        (self.choice.rule, self.plan) = (Some(rule), Arc::default());
        self
    }

    /// How many [global batches](Self::global_batch) an epoch has. Without that call, it counts rows.
    pub fn steps_per_epoch(&self) -> u64 {
        (Dataset::len(self) / self.global_batch.max(1)) as u64
    }

    /// How many documents are longer than a row.
    pub fn too_long(&self) -> u64 {
        self.lengths.iter().filter(|&&len| len > self.len).count() as u64
    }

    /// The share of the rows' tokens that is padding, from 0 to 1.
    pub fn padding(&self) -> f64 {
        let pieces = self.plan().pieces.iter();
        let used: usize = pieces.map(|(_, tokens)| tokens.len()).sum();
        let all = Dataset::len(self) * self.len;
        (all - used) as f64 / all.max(1) as f64
    }

    /// Names a document in an error.
    fn about(&self, number: usize, error: Error) -> Error {
        let error = error.context(format!("document {number}"));
        let row = self.documents.lineage().row_in_file(number);
        match self.documents.path(number) {
            Some(path) => error.at(Place::file(path).in_row(row)),
            None => error,
        }
    }

    /// Fails if a document is too long, and must not be cut.
    fn check_cut(&self, number: usize, document: &D::Item) -> Result<()> {
        if document.token_count() <= self.len {
            return Ok(());
        }
        let about = |error| self.about(number, error);
        (self.choice).check(document.mask(), Cut::LongerThan(self.len), &about)
    }

    /// Why only a stored run may read the rows. A document that fails to load is left to its row.
    fn refusal(&self) -> Option<&Refusal> {
        if !D::Item::MAY_BE_MASKED || self.choice.rule.is_some() {
            return None;
        }
        let find = || {
            for number in (0..self.lengths.len()).filter(|&at| self.lengths[at] > self.len) {
                match retrying(|| dataset::load(&*self.documents, number)) {
                    Ok(document) => {
                        if let Err(cause) = self.check_cut(number, &document) {
                            return Some(Refusal::of_a_run_that(GOES_ON, &cause));
                        }
                    }
                    Err(error) if error.is_skippable() => {}
                    Err(_) => break,
                }
            }
            None
        };
        self.refusal.get_or_init(find).as_ref()
    }

    fn plan(&self) -> &RowPlan {
        self.plan.get_or_init(|| {
            let pieces = self
                .lengths
                .iter()
                .enumerate()
                .flat_map(|(document, &len)| {
                    let pieces = self.choice.or_split().pieces(len, self.len);
                    pieces.map(move |tokens| (document, tokens))
                });
            let mut pieces = Vec::from_iter(pieces);
            // Otherwise neighbours in a sorted data set would share their rows.
            Rng::new(0).shuffle(&mut pieces);
            let lengths = Vec::from_iter(pieces.iter().map(|(_, tokens)| tokens.len()));
            let mut rows = fill_rows(&lengths, self.len);
            spread(&mut rows, self.global_batch.max(1));
            let ends = rows.iter().scan(0, |end, row| {
                *end += row.len();
                Some(*end)
            });
            RowPlan {
                starts: [0].into_iter().chain(ends).collect(),
                pieces: rows
                    .iter()
                    .flatten()
                    .map(|&at| pieces[at].clone())
                    .collect(),
            }
        })
    }
}

/// Adds rows up to a multiple of `step`. Each takes half of the pieces of another.
fn spread(rows: &mut Vec<Vec<usize>>, step: usize) {
    let (wanted, mut next) = (rows.len().next_multiple_of(step), 0);
    while rows.len() < wanted {
        let half = match rows.get_mut(next) {
            Some(row) if row.len() < 2 => {
                next += 1;
                continue;
            }
            Some(row) => row.split_off(row.len() / 2),
            None => Vec::new(),
        };
        rows.push(half);
    }
}

impl<D: Dataset<Item: Packable>> Dataset for PackedDataset<D> {
    type Item = Packed<<D::Item as Packable>::Token>;

    fn len(&self) -> usize {
        self.plan().starts.len() - 1
    }

    fn load(&self, index: usize) -> Result<Self::Item, BoxError> {
        if self.global_batch == 0 {
            return Err(Error::config("the global batch must be more than zero").into());
        }
        let refusal = self.refusal();
        refusal.map_or(Ok(()), Refusal::check)?;
        let (plan, mut row) = (self.plan(), Packed::with_capacity(self.len));
        let Some(&[start, end]) = plan.starts.get(index..).and_then(|rest| rest.get(..2)) else {
            return Err(dataset::out_of_bounds(index, Dataset::len(self)).into());
        };
        for (number, tokens) in &plan.pieces[start..end] {
            let about = |error| self.about(*number, error);
            let document = Error::from_user_result(self.documents.load(*number)).map_err(about)?;
            let (found, stated) = (document.token_count(), self.lengths[*number]);
            if found != stated {
                let message =
                    format!("it has {found} tokens, but its length was given as {stated}");
                return Err(about(bad_sample(message)).into());
            }
            if D::Item::MAY_BE_MASKED && refusal.is_none() {
                self.check_cut(*number, &document)?;
            }
            document.copy_to(tokens.clone(), &mut row);
        }
        // A batch may have only rows that fill a step, and still needs each list of values.
        if let Some((first, tokens)) = plan.pieces.first().filter(|_| start == end) {
            let (mut model, document) = (Packed::with_capacity(0), self.documents.load(*first));
            if let Some(document) = document.ok().filter(|it| it.token_count() >= tokens.end) {
                document.copy_to(tokens.clone(), &mut model);
            }
            if !model.values().is_empty() {
                row.carried.get_or_insert_default().values = vec![Vec::new(); model.values().len()];
            }
        }
        row.tokens.resize(self.len, self.pad);
        Ok(row)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        let lengths = self.lengths.iter();
        let digest = lengths.fold(0, |digest, &len| derive(digest, len as u64));
        format!(
            "rows of {} in steps of {}, which {} what is longer, packed (1) from lengths \
             {digest:016x} ({})",
            self.len,
            self.global_batch,
            self.choice.or_split().name(),
            self.documents.identity()
        )
    }
}

impl<D: Dataset<Item: Packable>> Lineage<Packed<<D::Item as Packable>::Token>>
    for PackedDataset<D>
{
    /// The program has given the lengths of today's documents, so the earlier ones are measured.
    fn as_earlier(
        &self,
        rule: EarlierRule,
    ) -> Option<AnyDataset<Packed<<D::Item as Packable>::Token>>> {
        let is_of_files = matches!(rule, EarlierRule::Files(_));
        let documents = is_of_files.then(|| self.documents.lineage().as_earlier(rule))??;
        let measure = |index| Some(dataset::load(&documents, index).ok()?.token_count());
        let all = || (0..documents.len()).map(measure).collect();
        let lengths = self.earlier_lengths.get_or_init(all).clone()?;
        let rows = PackedDataset::new(documents, lengths.iter().copied(), self.len, self.pad);
        let rows = rows.ok()?.global_batch(self.global_batch);
        Some(Box::new(rows.when_too_long(self.choice.or_split())))
    }

    fn file_lists(&self) -> Vec<FileList> {
        let mut lists = self.documents.lineage().file_lists();
        lists.extend(self.refusal().cloned().map(FileList::from));
        lists
    }
}

impl<D: Dataset<Item: Packable>> Clone for PackedDataset<D> {
    fn clone(&self) -> Self {
        Self {
            documents: self.documents.clone(),
            lengths: self.lengths.clone(),
            choice: self.choice.clone(),
            refusal: self.refusal.clone(),
            plan: self.plan.clone(),
            earlier_lengths: self.earlier_lengths.clone(),
            ..*self
        }
    }
}

impl<D: Dataset<Item: Packable>> fmt::Debug for PackedDataset<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PackedDataset")
            .field("documents", &self.lengths.len())
            .field("row_len", &self.len)
            .finish_non_exhaustive()
    }
}
