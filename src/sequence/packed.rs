//! A packed row of documents.

use std::fmt;
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use crate::sync::Mutex;
use crate::tensor::Element;

pub(super) fn check_row_len(len: usize) -> Result<(), String> {
    /// A row is padded to its full length, so a mistyped one must not reach the allocator.
    const MAX: usize = 1 << 28;
    match len {
        0 => Err("the length of a packed row must be more than zero".to_owned()),
        1..=MAX => Ok(()),
        _ => Err(format!(
            "a packed row can have {MAX} tokens at most, not {len}"
        )),
    }
}

/// One row of documents. See [`Pipeline::pack`](crate::Pipeline::pack).
///
/// It collates to a [`PackedBatch`](crate::PackedBatch).
#[derive(Clone)]
pub struct Packed<T> {
    pub(super) tokens: Vec<T>,
    /// Most rows have few sequences, and then this needs no allocation.
    pub(super) lengths: SmallVec<[usize; 8]>,
    /// A row of plain tokens has none.
    pub(super) carried: Option<Box<Carried>>,
    /// With fixed shapes, the number of sequences that its batch has room for in each row.
    pub(super) room: Option<usize>,
    /// Where the memory of `tokens` goes when the row is dropped.
    home: Weak<RowPool<T>>,
}

/// What [`Document`](crate::Document)s bring into a row, besides their tokens.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Carried {
    /// It leaves out the padding, and the lists of `values` may end sooner still.
    pub(super) loss_mask: Vec<bool>,
    pub(super) values: Vec<Vec<f32>>,
    pub(super) tags: Vec<i64>,
}

/// The memory of dropped rows. Rows are made on one thread and dropped on another, which is slow
/// in most allocators.
pub(super) struct RowPool<T>(Mutex<Vec<Vec<T>>>);

impl<T> Default for RowPool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Drop for Packed<T> {
    fn drop(&mut self) {
        /// What is kept after a consumer lets go of many rows at once.
        const MAX_SPARE_BYTES: usize = 16 << 20;
        if let Some(home) = self.home.upgrade() {
            self.tokens.clear();
            let mut spare = home.0.lock();
            if spare.len() * self.tokens.capacity() * size_of::<T>() < MAX_SPARE_BYTES {
                spare.push(std::mem::take(&mut self.tokens));
            }
        }
    }
}

impl<T: PartialEq> PartialEq for Packed<T> {
    fn eq(&self, other: &Self) -> bool {
        (&self.tokens, &self.lengths) == (&other.tokens, &other.lengths)
            && self.carried == other.carried
    }
}

impl<T: fmt::Debug> fmt::Debug for Packed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = f.debug_struct("Packed");
        row.field("tokens", &self.tokens);
        row.field("lengths", &self.lengths);
        if let Some(carried) = &self.carried {
            row.field("loss_mask", &carried.loss_mask);
            row.field("values", &carried.values);
            row.field("tags", &carried.tags);
        }
        row.finish()
    }
}

/// Room for a row of `len` tokens. A huge row grows as it is filled, as it may never be.
fn new_tokens<T>(len: usize) -> Vec<T> {
    Vec::with_capacity(len.min(1 << 24))
}

impl<T: Element> Packed<T> {
    pub(super) fn with_capacity(len: usize) -> Self {
        Self {
            tokens: new_tokens(len),
            lengths: SmallVec::new(),
            carried: None,
            room: None,
            home: Weak::new(),
        }
    }

    /// An empty row, in the memory of the one that was dropped last, if there is any.
    pub(super) fn from_pool(pool: &Arc<RowPool<T>>, len: usize) -> Self {
        let spare = pool.0.lock().pop();
        Self {
            tokens: spare.unwrap_or_else(|| new_tokens(len)),
            lengths: SmallVec::new(),
            carried: None,
            room: None,
            home: Arc::downgrade(pool),
        }
    }

    pub(super) fn push(&mut self, sequence: &[T]) {
        self.tokens.extend_from_slice(sequence);
        self.lengths.push(sequence.len());
    }

    /// How many tokens come before the padding.
    pub(super) fn filled(&self) -> usize {
        self.lengths.iter().sum()
    }

    /// What the documents say about the loss on those tokens. Plain tokens say nothing.
    pub(super) fn loss_mask(&self) -> &[bool] {
        (self.carried.as_ref()).map_or(&[], |carried| &carried.loss_mask)
    }

    pub(super) fn values(&self) -> &[Vec<f32>] {
        self.carried.as_ref().map_or(&[], |carried| &carried.values)
    }

    /// The whole row: its sequences, and then any padding.
    pub fn tokens(&self) -> &[T] {
        &self.tokens
    }

    /// The length of each sequence, which is a document or the part of one that is in this row.
    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    /// The [tag](crate::Document::with_tag) of each sequence's document. Plain tokens have none.
    pub fn tags(&self) -> &[i64] {
        self.carried.as_ref().map_or(&[], |carried| &carried.tags)
    }
}
