//! Sequences of uneven length: packing them, batching them by a budget, and padding them.

#![allow(
    missing_debug_implementations,
    reason = "the stages cannot be named outside the crate"
)]

mod batched;
mod best_fit;
mod budget;
mod by_key;
mod choice;
mod dataset;
mod deferred;
mod document;
mod each;
mod fill;
mod jagged;
mod jagged_rows;
mod labelled;
mod list_tensors;
mod map_tensors;
mod pack;
mod packable;
mod packed;
mod packed_batch;
mod padded;
mod padded_rows;
mod segments;

use std::sync::Arc;

pub use batched::BatchedDataset;
use best_fit::{BestFit, TOO_LONG};
pub(crate) use budget::ByCost;
use budget::{Budget, Cost};
pub use dataset::PackedDataset;
pub use deferred::DeferredRows;
pub use document::Document;
pub use jagged::Jagged;
pub use jagged_rows::JaggedRows;
pub use labelled::Labelled;
use pack::Pack;
use packable::Packable;
pub use packable::TooLong;
pub use packed::Packed;
use packed::check_row_len;
pub use packed_batch::PackedBatch;
pub use padded::Padded;
#[cfg(feature = "tokenize")]
pub(crate) use padded::collate_padded_with;
pub use padded_rows::PaddedRows;

use crate::error::{Error, ErrorKind};
use crate::pipeline::{Combined, Pipeline};
use crate::protocol::Stage;
use crate::stages::{Arrange, Map, Regroup, Through, group_part};
use crate::tensor::Element;

const GROUP: usize = 1024;

/// # Sequences
impl<S: Stage> Pipeline<S> {
    /// Joins documents end to end, and cuts them into rows of `len` tokens, up to 2²⁸.
    ///
    /// A document is a `Vec` of tokens, or a [`Document`], whose loss mask, values and tag go along.
    /// It adds no separator, so end each document with one. An epoch's last row is
    /// filled with `pad`, and no token is lost. It holds one row and one document.
    ///
    /// A [masked](TooLong) document that would be cut, however short it is, ends the pipeline with an
    /// error. Pack chats with [`pack_whole`](Self::pack_whole), or add `when_too_long(TooLong::Split)`.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let documents = InMemory::new(vec![vec![1u32, 2, 3], vec![4, 5, 6]]);
    /// let batch = documents.pipeline().pack(4, 0).batch(2).collate().blocking_next().unwrap()?;
    /// assert_eq!(*batch.tokens, [1, 2, 3, 4, 5, 6, 0, 0]);
    /// assert_eq!(*batch.labels, [-100, 2, 3, -100, -100, 6, -100, -100]);
    /// assert_eq!(*batch.positions, [0, 1, 2, 0, 0, 1, 0, 0]);
    /// assert_eq!(*batch.lengths, [3, 1, 2, 0]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Checkpoints
    ///
    /// A restore reads the documents of the last delivered row again.
    pub fn pack<T: Element>(self, len: usize, pad: T) -> Pipeline<Pack<S, T>>
    where
        S: Stage<Item: Packable<Token = T>>,
    {
        self.checked(check_row_len(len))
            .then(|stage| Pack::new(stage, len, pad))
    }

    /// Like [`pack`](Self::pack), but keeps documents whole, and fills the gaps with `pad`.
    ///
    /// It takes a group of 1,024 documents, puts each, longest first, in the row that it fits best,
    /// and delivers the rows in a random order. A document that is longer than a row is cut into
    /// full rows and a remainder. If it is [masked](TooLong), it ends the pipeline with an error
    /// instead, until `when_too_long` has chosen a rule. The stage holds about one group.
    ///
    /// Its number of rows is not known ahead. For exact epochs on several ranks, use a
    /// [`PackedDataset`].
    ///
    /// # Checkpoints
    ///
    /// A restore reads one group again.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let documents = [vec![1u32; 3], vec![2; 3], vec![3; 1]];
    /// let rows = documents.into_iter().pipeline().pack_whole(4, 0)
    ///     .blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(rows.len(), 2);
    /// assert!(rows.iter().any(|row| row.lengths() == [3, 1]));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn pack_whole<T: Element>(self, len: usize, pad: T) -> Pipeline<Regroup<S, BestFit<T>>>
    where
        S: Stage<Item: Packable<Token = T>>,
    {
        self.checked(check_row_len(len))
            .then(|stage| Regroup::new(stage, "pack_whole", BestFit::new(len, pad, GROUP)))
    }

    /// How many documents were longer than the rows of a [`pack_whole`](Self::pack_whole).
    ///
    /// They count once their group has been delivered. Over lanes, it is the sum of this rank's.
    pub fn too_long(&self) -> u64 {
        let record = self.record();
        let counts = record
            .all()
            .flat_map(|record| record.totals::<(usize, u64)>(TOO_LONG));
        counts.map(|(_, count)| count).sum()
    }

    /// Batches items of similar lengths. A batch's number of items, times the length of its
    /// longest, is at most `budget`.
    ///
    /// It sorts each group of 1,024 items by `len`, cuts it into batches, and delivers
    /// those in a random order. An item over the budget is a batch of its own. For
    /// buckets of fixed widths, round up in `len`, and in [`Padded::multiple_of`].
    ///
    /// The length may be any cost that padding evens out, such as a clip's number of frames. For exact
    /// epochs on several ranks, use [`BatchedDataset::by_tokens`].
    ///
    /// ```
    /// use feedrail::Padded;
    /// use feedrail::prelude::*;
    ///
    /// let texts = InMemory::from_iter((1..=50).map(|len| Padded::new(vec![7u32; len], 0)));
    /// for batch in texts.pipeline().batch_by_tokens(100, Padded::padded_len).collate() {
    ///     let (tokens, mask) = batch?;
    ///     assert!(tokens.len() <= 100 && tokens.shape() == mask.shape());
    /// }
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn batch_by_tokens<F>(self, budget: usize, len: F) -> Combined<S, ByCost<S::Item>>
    where
        F: Fn(&S::Item) -> usize + Send + Sync + 'static,
    {
        self.nonzero(budget, "the token budget")
            .by_cost(Budget::Padded(budget), Arc::new(len))
            .adjust(|stage| stage.arrange.summarises = false)
    }

    /// Packs whole items of any kind into lists, whose costs add up to `budget` at most.
    ///
    /// It takes a group of 1,024 items, puts each, costliest first, in the list that it fits best, and
    /// delivers the lists in a random order. An item costs at least 1, and one over the budget is a
    /// list of its own. The stage holds about one group, so pack large items before they are decoded,
    /// or lower the [`group_size`](Self::group_size).
    ///
    /// Its number of lists is not known ahead. For exact epochs on several ranks, use
    /// [`BatchedDataset::packed`].
    ///
    /// # Checkpoints
    ///
    /// A restore reads one group again.
    ///
    /// ```
    /// use feedrail::JaggedRows;
    /// use feedrail::prelude::*;
    ///
    /// // Each sample has some tokens and some patches of an image.
    /// let samples = InMemory::from_iter((1..=20).map(|n| (vec![7u32; n], vec![[0.5f32; 4]; 3])));
    /// let packs = samples.pipeline()
    ///     .pack_by(40, |(ids, patches)| ids.len() + patches.len())
    ///     .map(|pack| Vec::from_iter(pack.into_iter().map(|(ids, patches)| {
    ///         (JaggedRows::new(ids), JaggedRows::from_arrays(patches))
    ///     })))
    ///     .collate();
    /// for pack in packs {
    ///     let (ids, patches) = pack?;
    ///     assert!(ids.values.len() + patches.values.shape()[0] <= 40);
    /// }
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn pack_by<F>(self, budget: usize, cost: F) -> Combined<S, ByCost<S::Item>>
    where
        F: Fn(&S::Item) -> usize + Send + Sync + 'static,
    {
        self.nonzero(budget, "the budget")
            .by_cost(Budget::Sum(budget), Arc::new(cost))
    }

    fn by_cost(self, budget: Budget, cost: Cost<S::Item>) -> Combined<S, ByCost<S::Item>> {
        let combinator = ByCost {
            budget,
            cost,
            group_size: GROUP,
        };
        self.combine(budget.stage(), combinator, |stage, upstream| {
            let ByCost {
                budget, group_size, ..
            } = *stage.get();
            let part = group_part(budget.stage(), group_size).with("budget", budget.limit());
            upstream.then_random(part).shuffled().uneven(budget.stage())
        })
    }
}

/// # After packing
impl<S: Stage<Item = Packed<T>>, T: Element> Pipeline<S> {
    /// Gives every batch of these rows the same shapes, as a captured graph needs, with room for
    /// `sequences` in each row.
    ///
    /// Each row then has `sequences + 1` segments: its sequences, its padding, and empty ones with
    /// the padding's tag. `lengths` has `sequences` columns, and `max_length` is the row's length.
    /// Batch with `drop_last`, and give all documents the same number of lists of values.
    ///
    /// A row with more sequences ends the pipeline. None has more than its length over that of the
    /// shortest document, plus two. This is no part of a checkpoint, so a restored run may have more
    /// room.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let documents = InMemory::new(vec![vec![1u32, 2, 3], vec![4, 5, 6]]);
    /// let mut batches = documents.pipeline().pack(4, 0).fixed_shapes(2).batch(2).collate();
    /// assert_eq!(*batches.blocking_next().unwrap()?.cumulative_lengths, [0, 3, 4, 4, 6, 8, 8]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn fixed_shapes(self, sequences: usize) -> Pipeline<Map<S, Packed<T>, Packed<T>>> {
        let fix = move |mut row: Packed<T>| {
            let found = row.lengths.len();
            if found > sequences {
                let cause = format!(
                    "a row has {found} sequences, and `fixed_shapes` leaves room for {sequences}; \
                     raise that, and restore the last checkpoint"
                );
                return Err(Error::new(ErrorKind::BadBatch, cause));
            }
            row.room = Some(sequences);
            Ok(row)
        };
        let is_sound = (1..=1 << 28).contains(&sequences);
        self.require(is_sound, || {
            format!("`fixed_shapes` takes from 1 to 2²⁸ sequences, not {sequences}")
        })
        .then(|stage| Map::new(stage, fix))
        .named("fixed_shapes")
    }
}

/// # After `pack`
impl<S: Stage<Item: Packable<Token = T>>, T: Element> Pipeline<Pack<S, T>> {
    /// With [`TooLong::Split`], cuts [masked](TooLong) documents at the end of a row, like all others.
    ///
    /// The other rules are wrong settings here, as they would lose tokens at the end of nearly every
    /// row. A checkpoint that was saved without this call restores with it.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use feedrail::{Document, TooLong};
    ///
    /// let chat = Document::new(vec![5u32, 6, 7]).with_loss_mask(vec![false, true, true])?;
    /// let rows = || InMemory::new(vec![chat.clone(); 2]).pipeline().pack(4, 0);
    /// assert!(rows().blocking_next().unwrap().is_err());
    /// assert_eq!(rows().when_too_long(TooLong::Split).blocking_next().unwrap()?.lengths(), [3, 1]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn when_too_long(self, rule: TooLong) -> Self {
        self.require(rule == TooLong::Split, || {
            format!(
                "`pack` cuts a document at the end of nearly every row, so it takes only \
                 `TooLong::Split`; for `TooLong::{rule:?}`, use `pack_whole`"
            )
        })
        .adjust(|stage| stage.choice.rule = Some(TooLong::Split))
    }
}

/// # After `pack_whole`
impl<S: Stage<Item: Packable<Token = T>>, T: Element> Pipeline<Regroup<S, BestFit<T>>> {
    /// Says what becomes of a document that is longer than a row. Without this call it is split, or is
    /// an error if it is [masked](TooLong).
    ///
    /// # Checkpoints
    ///
    /// After that error, add this call and restore the last checkpoint. The rule holds from the first
    /// group that has had no part in a delivered item, so nothing is lost or repeated. Where
    /// [a run cannot change](crate::Checkpoint#changing-a-run), the restore takes only `Split`. Once a
    /// checkpoint has been saved with `Truncate` or `Drop`, the rule is fixed.
    ///
    /// ```
    /// use feedrail::TooLong;
    /// use feedrail::prelude::*;
    ///
    /// let documents = InMemory::new(vec![vec![1u32; 9], vec![2; 3]]);
    /// let mut rows = documents.pipeline().pack_whole(4, 0).when_too_long(TooLong::Drop);
    /// assert_eq!((rows.blocking().count(), rows.too_long()), (1, 1));
    /// ```
    pub fn when_too_long(self, rule: TooLong) -> Self {
        self.adjust(|stage| stage.arrange.choice.rule = Some(rule))
    }
}

/// The arrangements that take `group_size`, because their own method has no argument for it.
pub trait Grouping {
    fn group_size(&mut self) -> &mut usize;
}

impl<T> Grouping for BestFit<T> {
    fn group_size(&mut self) -> &mut usize {
        &mut self.group_size
    }
}

impl<T> Grouping for Through<ByCost<T>> {
    fn group_size(&mut self) -> &mut usize {
        &mut self.get_mut().group_size
    }
}

/// # After `pack_whole`, `pack_by` or `batch_by_tokens`
impl<S: Stage, A: Arrange<S::Item> + Grouping> Pipeline<Regroup<S, A>> {
    /// Sets how many items make a group. Larger groups need less padding, but restore more slowly.
    pub fn group_size(self, items: usize) -> Self {
        self.nonzero(items, "a group's size")
            .adjust(|stage| *stage.arrange.group_size() = items)
    }
}
