//! The parts of files that one share has, and their order in an epoch.

use std::ops::Range;
use std::sync::Arc;

use crate::formats::shards::share::{Cut, Share, scale};
use crate::rng::Permutation;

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
                piece,
            }
        });
        Block { file, share, cut }
    }
}

/// The order of a lane's blocks in one epoch.
#[derive(Clone)]
pub(super) enum Order {
    Sequential,
    Listed(Arc<[u64]>),
    Computed(Permutation),
}

impl Order {
    pub(super) fn get(&self, place: u64) -> u64 {
        match self {
            Self::Sequential => place,
            Self::Listed(order) => order[place as usize],
            Self::Computed(order) => order.get(place),
        }
    }
}
