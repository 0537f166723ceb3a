//! The parts of files that a lane reads, and their order in an epoch.

use std::ops::Range;
use std::sync::Arc;

use crate::rng::{Permutation, Rng};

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

/// All that a lane reads of one file.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    /// The file's index in the list.
    pub(super) file: usize,
    pub(super) share: Share,
    /// The lane's bytes, if the file can be cut.
    pub(super) bytes: Option<Range<u64>>,
}

impl Piece {
    pub(super) fn uncut(file: usize, share: Share) -> Self {
        let bytes = None;
        Self { file, share, bytes }
    }
}

/// A run of records that can be read without those before it.
#[derive(Clone, Debug)]
pub(in crate::formats) struct Block {
    pub(in crate::formats) file: usize,
    pub(in crate::formats) share: Share,
    pub(in crate::formats) cut: Option<Cut>,
}

/// A block's bytes. Its format finds the records in them once the file is open.
#[derive(Clone, Debug)]
pub(in crate::formats) struct Cut {
    pub(in crate::formats) bytes: Range<u64>,
    /// The bytes of all the blocks that the lane has in this file.
    pub(in crate::formats) piece: Range<u64>,
    /// Whether the lane has no other file.
    #[cfg_attr(not(feature = "arrow"), allow(dead_code))]
    pub(in crate::formats) is_only_piece: bool,
}

#[cfg(feature = "arrow")]
impl Cut {
    /// Whether the lane has other blocks, and all of them in this file.
    pub(in crate::formats) fn is_one_of_several(&self) -> bool {
        self.is_only_piece && self.bytes != self.piece
    }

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

/// A lane's blocks. They are worked out on request, so their number costs no memory.
#[derive(Debug)]
pub(super) struct Blocks {
    pub(super) pieces: Vec<Piece>,
    /// For each piece, the number of blocks in it and in those before it.
    ends: Vec<u64>,
}

impl Blocks {
    /// Cuts each piece into equal blocks of at most `size` bytes, if it can be cut.
    pub(super) fn new(pieces: Vec<Piece>, size: u64) -> Self {
        let ends = pieces.iter().scan(0, |end, piece| {
            let bytes = piece.bytes.as_ref();
            *end += bytes.map_or(1, |bytes| (bytes.end - bytes.start).div_ceil(size));
            Some(*end)
        });
        let ends = ends.collect();
        Self { pieces, ends }
    }

    pub(super) fn len(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(super) fn get(&self, number: u64) -> Block {
        let index = self.ends.partition_point(|&end| end <= number);
        let first = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        let Piece { file, share, bytes } = self.pieces[index].clone();
        let cut = bytes.map(|piece| {
            let (len, count) = (piece.end - piece.start, self.ends[index] - first);
            let start = |block: u64| piece.start + scale(len, block - first, count);
            Cut {
                bytes: start(number)..start(number + 1),
                is_only_piece: self.pieces.len() == 1,
                piece,
            }
        });
        Block { file, share, cut }
    }
}

/// `value * part / whole`, without overflow.
pub(in crate::formats) fn scale(value: u64, part: u64, whole: u64) -> u64 {
    (u128::from(value) * u128::from(part) / u128::from(whole.max(1))) as u64
}

/// The order of a lane's blocks in one epoch.
#[derive(Clone)]
pub(super) enum Order {
    Sequential,
    Listed(Arc<[u64]>),
    Computed(Permutation),
}

impl Order {
    /// The order of files that are not read as blocks.
    pub(super) fn listed(len: u64, key: u64) -> Self {
        let mut order = Vec::from_iter(0..len);
        Rng::new(key).shuffle(&mut order);
        Self::Listed(order.into())
    }

    pub(super) fn get(&self, place: u64) -> u64 {
        match self {
            Self::Sequential => place,
            Self::Listed(order) => order[place as usize],
            Self::Computed(order) => order.get(place),
        }
    }
}
