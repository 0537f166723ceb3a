//! Two texts as one input, as for entailment, ranking or questions.

use std::ops::Range;

use super::Tokenizer;
use super::frame::Frame;
use crate::error::Result;
use crate::sequence::{Padded, collate_padded_with};
use crate::tensor::{Buffers, Collate, Tensor};

/// Two texts as one input, from [`Tokenizer::encode_pair`].
///
/// It collates to the ids, the attention mask and the type ids, each of shape `[rows, len]`. Rows
/// are padded to the longest, with the tokenizer's [`pad_id`](Tokenizer::pad_id) or else with 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    ids: Padded<u32>,
    type_ids: Padded<u32>,
    texts: [Range<usize>; 2],
}

impl Pair {
    /// The ids of both texts, with the special tokens around them.
    pub fn ids(&self) -> &[u32] {
        self.ids.values()
    }

    /// What `transformers` calls `token_type_ids`. RoBERTa's and T5's are all 0.
    pub fn type_ids(&self) -> &[u32] {
        self.type_ids.values()
    }

    /// Which of the ids are the first text's, and which the second's.
    pub fn texts(&self) -> [Range<usize>; 2] {
        self.texts.clone()
    }

    /// Pads as [`Padded::multiple_of`] does.
    #[must_use]
    #[track_caller]
    pub fn multiple_of(self, step: usize) -> Self {
        Self {
            ids: self.ids.multiple_of(step),
            type_ids: self.type_ids.multiple_of(step),
            ..self
        }
    }
}

impl Collate for Pair {
    type Batch = (Tensor<u32>, Tensor<u8>, Tensor<u32>);

    fn collate<'a>(
        rows: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        collate_padded_with(rows.map(|row| (&row.ids, &row.type_ids)), buffers)
    }
}

/// # Pairs
impl Tokenizer {
    /// The ids of two texts, with the special tokens and the type ids that the model expects.
    ///
    /// ```no_run
    /// let bert = feedrail::Tokenizer::open("bert-base-uncased")?.truncate(6);
    /// let pair = bert.encode_pair("Hello", "Hello world, hello")?;
    /// assert_eq!(pair.ids(), [101, 7592, 102, 7592, 2088, 102]);
    /// assert_eq!(pair.type_ids(), [0, 0, 0, 1, 1, 1]);
    /// assert_eq!(pair.texts(), [1..2, 3..5]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`encode`](Self::encode), and as [`Truncation`](crate::Truncation) says.
    pub fn encode_pair(&self, first: &str, second: &str) -> Result<Pair> {
        let frame = self.pair_frame()?;
        let mut ids = [self.encode_bare(first)?.0, self.encode_bare(second)?.0];
        self.limit.cut_both(&mut ids, frame.len())?;
        let first = frame.before.len()..frame.before.len() + ids[0].len();
        let second = first.end + frame.between.len();
        let types = [0, 1].map(|text| vec![frame.types[text].into(); ids[text].len()]);
        Ok(Pair {
            texts: [first, second..second + ids[1].len()],
            type_ids: Padded::new(frame.around_both(types, |_, kind| kind.into()), 0),
            ids: Padded::new(
                frame.around_both(ids, |id, _| id),
                self.pad_id().unwrap_or(0),
            ),
        })
    }

    /// The [`offsets`](Self::offsets) of a pair's ids, each in its own [text](Pair::texts).
    ///
    /// # Errors
    ///
    /// As for `offsets` and [`encode_pair`](Self::encode_pair).
    pub fn pair_offsets(&self, first: &str, second: &str) -> Result<Vec<Range<usize>>> {
        let frame = self.pair_frame()?;
        let mut offsets = [self.bare_offsets(first)?, self.bare_offsets(second)?];
        self.limit.cut_both(&mut offsets, frame.len())?;
        Ok(frame.around_both(offsets, |_, _| 0..0))
    }

    fn pair_frame(&self) -> Result<Frame> {
        self.check_ids()?;
        Ok(self.framing.pair(&self.model.frames.pair))
    }
}
