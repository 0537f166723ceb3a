//! A packed row of documents, and the batch that such rows collate to.

use std::fmt;
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use crate::device::{DeviceTensor, Transfer, Upload};
use crate::error::Result;
use crate::sync::Mutex;
use crate::tensor::{Buffers, Collate, Element, Tensor};

/// The label that a loss leaves out.
pub(super) const IGNORED: i64 = -100;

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
/// It collates to a [`PackedBatch`]. For a batch with cumulative lengths, map it to
/// [`DocumentRow::from`](crate::DocumentRow) first.
#[derive(Clone)]
pub struct Packed<T> {
    pub(super) tokens: Vec<T>,
    /// Most rows have few sequences, and then this needs no allocation.
    pub(super) lengths: SmallVec<[usize; 8]>,
    /// Where the memory of `tokens` goes when the row is dropped.
    home: Weak<RowPool<T>>,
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
    }
}

impl<T: fmt::Debug> fmt::Debug for Packed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packed")
            .field("tokens", &self.tokens)
            .field("lengths", &self.lengths)
            .finish()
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
            home: Weak::new(),
        }
    }

    /// An empty row, in the memory of the one that was dropped last, if there is any.
    pub(super) fn from_pool(pool: &Arc<RowPool<T>>, len: usize) -> Self {
        let spare = pool.0.lock().pop();
        Self {
            tokens: spare.unwrap_or_else(|| new_tokens(len)),
            lengths: SmallVec::new(),
            home: Arc::downgrade(pool),
        }
    }

    pub(super) fn push(&mut self, sequence: &[T]) {
        self.tokens.extend_from_slice(sequence);
        self.lengths.push(sequence.len());
    }

    /// The whole row: its sequences, and then any padding.
    pub fn tokens(&self) -> &[T] {
        &self.tokens
    }

    /// The length of each sequence, which is a document or the part of one that is in this row.
    pub fn lengths(&self) -> &[usize] {
        &self.lengths
    }
}

/// Packed rows, stacked. The fields are tensors, on the host or on a device.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct PackedBatch<Ids, Counts = Tensor<i64>> {
    /// The token ids, of shape `[rows, len]`.
    pub tokens: Ids,
    /// The token ids again, with -100 at the padding and at each sequence's first token. They are
    /// not shifted: as in Hugging Face's models, position `i` predicts label `i + 1`.
    pub labels: Counts,
    /// Each token's index in its sequence, from 0. It is 0 in the padding.
    pub positions: Counts,
    /// Each row's sequence lengths, padded with zeros to match the row with the most sequences.
    pub lengths: Counts,
}

impl<T: Element + Into<i64>> Collate for Packed<T> {
    type Batch = PackedBatch<Tensor<T>>;

    fn collate<'a>(
        rows: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        let tokens: Tensor<T> = Collate::collate(rows.clone().map(|row| &row.tokens), buffers)?;
        let (len, most) = (
            tokens.shape()[1],
            rows.clone().map(|row| row.lengths.len()).max().unwrap_or(0),
        );
        let mut batch = PackedBatch {
            labels: buffers.tensor(tokens.shape())?,
            positions: buffers.tensor(tokens.shape())?,
            lengths: buffers.tensor(&[rows.len(), most])?,
            tokens,
        };
        batch.lengths.fill(0);
        for (index, row) in rows.enumerate() {
            let (labels, positions) = (
                &mut batch.labels[index * len..][..len],
                &mut batch.positions[index * len..][..len],
            );
            labels
                .iter_mut()
                .zip(&row.tokens)
                .for_each(|(label, &token)| *label = token.into());
            let mut start = 0;
            for (&length, stated) in row.lengths.iter().zip(&mut batch.lengths[index * most..]) {
                (labels[start], *stated) = (IGNORED, length as i64);
                positions[start..][..length]
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, position)| *position = at as i64);
                start += length;
            }
            labels[start..].fill(IGNORED);
            positions[start..].fill(0);
        }
        Ok(batch)
    }
}

impl<T: Element> Transfer for PackedBatch<Tensor<T>> {
    type OnDevice = PackedBatch<DeviceTensor<T>, DeviceTensor<i64>>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        Ok(PackedBatch {
            tokens: self.tokens.transfer(to)?,
            labels: self.labels.transfer(to)?,
            positions: self.positions.transfer(to)?,
            lengths: self.lengths.transfer(to)?,
        })
    }
}
