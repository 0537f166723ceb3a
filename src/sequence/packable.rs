//! What the packing stages need of a document.

use std::ops::Range;

use super::packed::Packed;
use crate::tensor::Element;

/// A `Vec` of tokens, or a [`Document`](crate::Document).
pub trait Packable: Send + 'static {
    type Token: Element;

    fn token_count(&self) -> usize;

    /// Adds some of the tokens to `row` as one sequence, with all that goes with them.
    fn copy_to(&self, tokens: Range<usize>, row: &mut Packed<Self::Token>);
}

impl<T: Element> Packable for Vec<T> {
    type Token = T;

    #[inline]
    fn token_count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn copy_to(&self, tokens: Range<usize>, row: &mut Packed<T>) {
        row.push(&self[tokens]);
    }
}

/// What becomes of a document that is longer than a row, where documents are packed whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TooLong {
    /// It is cut into full rows and a remainder, and no token is lost.
    #[default]
    Split,
    /// It fills one row, and its rest is left out.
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
