//! What the packing stages need of a document.

use std::ops::Range;

use super::packed::Packed;
use crate::tensor::Element;

/// A `Vec` of tokens, or a [`Document`](crate::Document).
pub trait Packable: Send + 'static {
    type Token: Element;

    /// Whether any document of this type has a [`mask`](Self::mask).
    const MAY_BE_MASKED: bool;

    fn token_count(&self) -> usize;

    /// The loss mask, which is empty if there is none.
    fn mask(&self) -> &[bool];

    /// Adds some of the tokens to `row` as one sequence, with all that goes with them.
    fn copy_to(&self, tokens: Range<usize>, row: &mut Packed<Self::Token>);
}

impl<T: Element> Packable for Vec<T> {
    type Token = T;

    const MAY_BE_MASKED: bool = false;

    #[inline]
    fn token_count(&self) -> usize {
        self.len()
    }

    fn mask(&self) -> &[bool] {
        &[]
    }

    #[inline]
    fn copy_to(&self, tokens: Range<usize>, row: &mut Packed<T>) {
        row.push(&self[tokens]);
    }
}

/// What becomes of a document that does not fit in a row.
///
/// Until `when_too_long` has chosen one of these, a document is split unless it is *masked*, which
/// means that its [loss mask](crate::Document::with_loss_mask) has a false flag. Such a document ends
/// the pipeline with a [`Config`](crate::ErrorKind::Config) error, as a later piece would teach an
/// answer without its question. A chosen rule holds for all documents, masked or not.
///
/// A stored run that has been splitting masked documents goes on doing so, with a
/// [warning](crate::warnings), which `Split` ends. Another rule takes a new run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TooLong {
    /// It is cut into pieces, which the model sees apart. No token is lost.
    #[default]
    Split,
    /// It fills one row, and its rest is left out.
    ///
    /// If all its loss is in that rest, the row is still given, with no labels, and the first such
    /// row raises a [warning](crate::warnings). A mean over the labels of only such rows is NaN.
    Truncate,
    /// It is left out.
    Drop,
}

impl TooLong {
    /// The parts of a document of `len` tokens that go into rows of `row_len`.
    pub(super) fn pieces(self, len: usize, row_len: usize) -> impl Iterator<Item = Range<usize>> {
        let kept = match self {
            Self::Truncate => len.min(row_len),
            Self::Drop if len > row_len => 0,
            Self::Split | Self::Drop => len,
        };
        let starts = (0..kept).step_by(row_len);
        starts.map(move |start| start..kept.min(start + row_len))
    }

    /// Its name in checkpoints, which must therefore never change.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Split => "split",
            Self::Truncate => "truncate",
            Self::Drop => "drop",
        }
    }
}
