//! Which of a file's records a reader keeps, and which of its bytes a block has.

use std::ops::Range;

/// Which of a file's records a reader keeps, by their numbers.
#[derive(Clone, Copy, Debug)]
pub(in crate::formats) enum Share {
    All,
    /// Those whose number, modulo `of`, is in `from..to`.
    InTurns {
        from: u64,
        to: u64,
        of: u64,
    },
    /// Those that a sequence, which falls evenly on `0..of` at any length, puts in `from..to`.
    Spread {
        from: u64,
        to: u64,
        of: u64,
    },
}

impl Share {
    /// About as many of a file's records as `part` has of its `size` bytes.
    pub(in crate::formats) fn spread(part: &Range<u64>, size: u64) -> Self {
        let (from, to, of) = (part.start, part.end, size);
        match to - from >= of {
            true => Self::All,
            false => Self::Spread { from, to, of },
        }
    }

    #[inline]
    pub(in crate::formats) fn has(self, record: u64) -> bool {
        /// The fraction of the golden ratio, whose multiples are spread most evenly.
        const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
        match self {
            Self::All => true,
            Self::InTurns { from, to, of } => (from..to).contains(&(record % of)),
            Self::Spread { from, to, of } => {
                let at = (u128::from(record.wrapping_mul(STEP)) * u128::from(of)) >> 64;
                (from..to).contains(&(at as u64))
            }
        }
    }
}

/// A block's bytes. Its format finds the records in them once the file is open.
#[derive(Clone, Debug)]
pub(in crate::formats) struct Cut {
    pub(in crate::formats) bytes: Range<u64>,
    /// The bytes of all the blocks that the lane has in this file.
    pub(in crate::formats) piece: Range<u64>,
}

#[cfg(feature = "arrow")]
impl Cut {
    /// The block's rows. `row_at` gives the row at an offset, and the first row of the next group
    /// of rows that starts there or later.
    ///
    /// A lane may start and end inside a group. Between its blocks, cuts move on to the next group,
    /// as a cut inside one has some of it read twice.
    pub(in crate::formats) fn rows(&self, row_at: impl Fn(u64) -> (u64, u64)) -> Range<u64> {
        let edge = |offset: u64| match offset == self.piece.start {
            true => row_at(offset).0,
            false => row_at(offset).1.min(row_at(self.piece.end).0),
        };
        edge(self.bytes.start)..edge(self.bytes.end)
    }
}

/// `value * part / whole`, without overflow.
pub(in crate::formats) fn scale(value: u64, part: u64, whole: u64) -> u64 {
    (u128::from(value) * u128::from(part) / u128::from(whole.max(1))) as u64
}
