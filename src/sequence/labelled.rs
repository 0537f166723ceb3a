//! `Labelled`, a row of tokens with a label for each, which collates by padding.

use super::document::Document;
use super::padded::{Padded, collate_padded_with};
use crate::error::Result;
use crate::kernels::targets::target;
use crate::tensor::{Buffers, Collate, Element, Tensor};

/// A row of tokens with a label for each, which is -100 where there is no loss.
///
/// It collates to the tokens, the attention mask and the labels, each of shape `[rows, len]` and
/// padded to the longest row. The labels are not shifted.
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::{Document, Labelled};
///
/// let chats = [Document::new(vec![5u32, 6]).with_loss_mask(vec![false, true])?, Document::new(vec![7])];
/// let rows = chats.into_iter().pipeline().map(|chat| Labelled::new(&chat, 0));
/// let (tokens, mask, labels) = rows.batch(2).collate().blocking_next().unwrap()?;
/// assert_eq!((&*tokens, &*mask), (&[5, 6, 7, 0][..], &[1, 1, 1, 0][..]));
/// assert_eq!(*labels, [-100, 6, 7, -100]);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Labelled<T> {
    tokens: Padded<T>,
    labels: Padded<i64>,
}

impl<T: Element + Into<i64>> Labelled<T> {
    /// Labels a document's tokens by its loss mask, and pads them with `pad`. Its tag and its
    /// values do not go along.
    pub fn new(document: &Document<T>, pad: T) -> Self {
        let (tokens, mask) = (document.tokens(), document.loss_mask());
        let label = |(at, &token)| Self::label(token, mask.is_none_or(|mask: &[bool]| mask[at]));
        Self::of(
            tokens.to_vec(),
            tokens.iter().enumerate().map(label).collect(),
            pad,
        )
    }

    pub(crate) fn of(tokens: Vec<T>, labels: Vec<i64>, pad: T) -> Self {
        Self {
            tokens: Padded::new(tokens, pad),
            labels: Padded::new(labels, Self::label(pad, false)),
        }
    }

    pub(crate) fn label(token: T, has_loss: bool) -> i64 {
        target(token.into(), has_loss).0
    }

    /// The tokens.
    pub fn tokens(&self) -> &[T] {
        self.tokens.values()
    }

    /// Each token's label.
    pub fn labels(&self) -> &[i64] {
        self.labels.values()
    }

    /// Pads as [`Padded::multiple_of`] does.
    #[must_use]
    #[track_caller]
    pub fn multiple_of(self, step: usize) -> Self {
        Self {
            tokens: self.tokens.multiple_of(step),
            labels: self.labels.multiple_of(step),
        }
    }

    /// The least length that the row is padded to, as for
    /// [`batch_by_tokens`](crate::Pipeline::batch_by_tokens).
    pub fn padded_len(&self) -> usize {
        self.tokens.padded_len()
    }
}

impl<T: Element> Collate for Labelled<T> {
    type Batch = (Tensor<T>, Tensor<u8>, Tensor<i64>);

    fn collate<'a>(
        rows: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        collate_padded_with(rows.map(|row| (&row.tokens, &row.labels)), buffers)
    }
}
