//! Derives the labels, the loss mask and the positions of packed rows from their tokens.

use core::ffi::CStr;

use super::kernel::{Columns, Kernel};
use super::memory::{Input, Output};
use super::number::{Kind, Number};

/// The label and the loss mask's value of a token, which the model learns to predict or does not.
#[inline(always)]
pub(crate) fn target(token: i64, is_learned: bool) -> (i64, f32) {
    /// The label that a loss leaves out.
    const IGNORED: i64 = -100;
    if is_learned {
        (token, 1.0)
    } else {
        (IGNORED, 0.0)
    }
}

/// Its rows are the batch's segments.
#[repr(C)]
pub(crate) struct Targets<'a> {
    pub(crate) tokens: Input<'a>,
    /// Where each segment starts, and where the last one ends, as `i32`s.
    pub(crate) cumulative_lengths: Input<'a>,
    /// How many tokens of each packed row come before its padding, as `u32`s.
    pub(crate) filled: Input<'a>,
    /// A byte for each token, which is 0 where its document wants no loss. It may be empty.
    pub(crate) wanted: Input<'a>,
    pub(crate) labels: Output<'a>,
    pub(crate) loss_mask: Output<'a>,
    pub(crate) positions: Output<'a>,
    pub(crate) segments: usize,
    pub(crate) max_length: usize,
    pub(crate) row_len: usize,
    pub(crate) kind: Kind,
}

impl Kernel for Targets<'_> {
    const NAME: &'static CStr = c"targets";

    fn size(&self) -> [usize; 2] {
        [self.segments, self.max_length]
    }

    #[inline(always)]
    fn run(&self, segment: usize, columns: Columns) {
        let ends = self.cumulative_lengths.values::<i32>();
        let (start, end) = (ends[segment] as usize, ends[segment + 1] as usize);
        if start == end {
            return;
        }
        let filled = self.filled.values::<u32>()[start / self.row_len] as usize;
        let is_padding = start % self.row_len >= filled;
        for position in columns.before(end - start) {
            let at = start + position;
            let is_wanted = self.wanted.values::<u8>().get(at) != Some(&0);
            let token = Number::read(self.tokens, self.kind, at).integer();
            let (label, flag) = target(token, is_wanted && !is_padding && position > 0);
            self.labels.cells()[at].set(label);
            self.loss_mask.cells()[at].set(flag);
            self.positions.cells()[at].set(if is_padding { 0 } else { position as i64 });
        }
    }
}
