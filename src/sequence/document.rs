//! A document with a loss mask, other values for each token, and a tag.

use std::ops::Range;

use super::packable::Packable;
use super::packed::Packed;
use crate::error::{Result, bad_sample};
use crate::tensor::Element;

/// Tokens, and what [packing](crate::Pipeline::pack) carries along with them.
///
/// ```
/// use feedrail::Document;
/// use feedrail::prelude::*;
///
/// // The model learns the answer, and not the question.
/// let chat = Document::new(vec![5u32, 6, 7]).with_loss_mask(vec![false, false, true])?.with_tag(42);
/// let mut batches = [chat].into_iter().pipeline().pack_whole(4, 0).batch(1).collate();
/// let batch = batches.blocking_next().unwrap()?;
/// assert_eq!(*batch.labels, [-100, -100, 7, -100]);
/// assert_eq!((&*batch.cumulative_lengths, &*batch.tags), (&[0, 3, 4][..], &[42, -1][..]));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Document<T> {
    tokens: Vec<T>,
    loss_mask: Option<Vec<bool>>,
    values: Vec<Vec<f32>>,
    tag: i64,
}

impl<T: Element> Document<T> {
    /// A document with a loss on every token, and the tag 0.
    pub fn new(tokens: Vec<T>) -> Self {
        Self {
            tokens,
            loss_mask: None,
            values: Vec::new(),
            tag: 0,
        }
    }

    /// Says which tokens the model is to learn to predict.
    ///
    /// If a flag is false, packing does not cut the document until a [rule](crate::TooLong) allows it.
    ///
    /// # Errors
    ///
    /// Unless there is one flag for each token.
    pub fn with_loss_mask(mut self, mask: Vec<bool>) -> Result<Self> {
        self.check_len("the loss mask", mask.len())?;
        self.loss_mask = Some(mask);
        Ok(self)
    }

    /// Adds a list with a value for each token, such as a weight or a reference log-probability.
    ///
    /// Each call adds another list. A document with fewer lists than others in its batch gets zeros.
    ///
    /// # Errors
    ///
    /// Unless there is one value for each token.
    pub fn with_values(mut self, values: Vec<f32>) -> Result<Self> {
        self.check_len("a list of values", values.len())?;
        self.values.push(values);
        Ok(self)
    }

    /// Sets a number of your own, such as a record's or a task's. Padding has the tag -1.
    #[must_use]
    pub fn with_tag(self, tag: i64) -> Self {
        Self { tag, ..self }
    }

    /// The tokens.
    pub fn tokens(&self) -> &[T] {
        &self.tokens
    }

    /// The flags of [`with_loss_mask`](Self::with_loss_mask), if it was called.
    pub fn loss_mask(&self) -> Option<&[bool]> {
        self.loss_mask.as_deref()
    }

    /// The lists of [`with_values`](Self::with_values), in the order of the calls.
    pub fn values(&self) -> &[Vec<f32>] {
        &self.values
    }

    /// The number of [`with_tag`](Self::with_tag), or else 0.
    pub fn tag(&self) -> i64 {
        self.tag
    }

    fn check_len(&self, what: &str, len: usize) -> Result<()> {
        match self.tokens.len() {
            tokens if tokens == len => Ok(()),
            tokens => Err(bad_sample(format!(
                "the document has {tokens} tokens, but {what} is {len} long"
            ))),
        }
    }
}

impl<T: Element> Packable for Document<T> {
    type Token = T;

    const MAY_BE_MASKED: bool = true;

    fn token_count(&self) -> usize {
        self.tokens.len()
    }

    fn mask(&self) -> &[bool] {
        self.loss_mask().unwrap_or_default()
    }

    fn copy_to(&self, tokens: Range<usize>, row: &mut Packed<T>) {
        let start = row.tokens.len();
        row.push(&self.tokens[tokens.clone()]);
        let row = row.carried.get_or_insert_default();
        row.tags.push(self.tag);
        match &self.loss_mask {
            Some(mask) => row.loss_mask.extend_from_slice(&mask[tokens.clone()]),
            None => row.loss_mask.resize(start + tokens.len(), true),
        }
        if row.values.len() < self.values.len() {
            row.values.resize(self.values.len(), Vec::new());
        }
        for (into, values) in row.values.iter_mut().zip(&self.values) {
            into.resize(start, 0.0);
            into.extend_from_slice(&values[tokens.clone()]);
        }
    }
}
