//! Turns the settings of shards into blocks, and warns of settings that would disappoint.

use std::ops::Range;

use super::block::{Blocks, Piece};
use super::deal::{self, BySize, Extent};
use super::{Format, Shards};
use crate::error::warning;
use crate::formats::detect::is_named_compressed;
use crate::io::DataFile;
use crate::rank::Lane;

/// A shuffled share has about this many blocks, if their size allows.
const BLOCKS_IN_A_SHARE: u64 = 128;

impl<F: Format> Shards<F> {
    /// Which of how many shares is read, whether it is a lane's or a rank's.
    pub(in crate::formats) fn share(&self) -> Lane {
        let of_rank = self.rank.map(|rank| (rank.index(), rank.world_size()));
        let (index, count) = of_rank.unwrap_or((0, 1));
        self.lane.unwrap_or(Lane { index, count })
    }

    /// How many blocks are open at a time.
    pub(super) fn width(&self) -> usize {
        let lanes = self.lane.map_or(1, Lane::count);
        self.interleave
            .unwrap_or(match (self.shuffle, self.is_in_blocks) {
                (false, _) => 1,
                (true, false) => 8,
                (true, true) => F::OPEN_BLOCKS.div_ceil(lanes),
            })
    }

    /// The largest size of a block of these files, if their pieces are cut further.
    pub(super) fn block_size(&self, files: Range<usize>) -> Option<u64> {
        let sizes = self.format.block_sizes(files.len());
        let sizes = sizes.filter(|_| self.is_in_blocks && (self.shuffle || self.width() > 1))?;
        let total: u64 = self.files.0[files].iter().map(|file| file.size).sum();
        let usual = total / self.share().count as u64 / BLOCKS_IN_A_SHARE;
        Some(
            self.block_bytes
                .unwrap_or(usual.clamp(*sizes.start(), *sizes.end()))
                .max(1),
        )
    }

    fn can_cut(&self, file: &DataFile) -> bool {
        self.format.block_sizes(self.files.0.len()).is_some()
            && !(F::IS_SEQUENTIAL && is_named_compressed(&file.path))
    }

    /// Deals some of the files, and numbers them from 0. Every rank builds lane 0, so only that one
    /// warns, and only of the whole list.
    fn deal(&self, files: Range<usize>) -> Vec<Piece> {
        let (share, files) = (self.share(), &self.files.0[files]);
        let warns = share.index == 0 && files.len() == self.files.0.len();
        if !self.is_in_blocks {
            if warns {
                self.warn_of_dealing_by_count(share.count);
            }
            return deal::by_count(files.len(), share);
        }
        let extents = Vec::from_iter(files.iter().map(|file| Extent {
            bytes: file.size.max(1),
            can_be_cut: self.can_cut(file),
        }));
        let dealt = BySize::new(&extents, share.count);
        if warns && dealt.times_read() > 1.3 {
            warning!(
                "{} shares of {} {} files that cannot be cut read the data {:.1} times; store it \
                 in more files, or as plain JSON Lines or Parquet",
                share.count,
                files.len(),
                F::NAME,
                dealt.times_read()
            );
        }
        dealt.pieces(share.index)
    }

    fn warn_of_dealing_by_count(&self, lanes: usize) {
        let sizes = Vec::from_iter(self.files.0.iter().map(|file| file.size));
        if sizes.len() < lanes {
            warning!(
                "{lanes} lanes share {} {} files, and each reads all of a file for its part; \
                 `blocks()` cuts plain lines and Parquet by bytes",
                sizes.len(),
                F::NAME
            );
        } else if !deal::is_even(&deal::loads_by_count(&sizes, lanes)) {
            warning!(
                "{lanes} lanes get equal numbers of {} files but unequal bytes, so some repeat \
                 their data while others leave theirs unread; `blocks()` gives them equal bytes",
                F::NAME
            );
        }
    }

    /// This lane's or rank's blocks of the files from the first of `bounds` to the last. The files
    /// between two bounds are dealt apart from the rest.
    pub(super) fn cut_between(&self, bounds: &[usize]) -> Blocks {
        let pieces = bounds.windows(2).flat_map(|pair| {
            let pieces = self.deal(pair[0]..pair[1]).into_iter();
            pieces.map(|piece| Piece {
                file: pair[0] + piece.file,
                ..piece
            })
        });
        let size = self.block_size(bounds[0]..bounds[bounds.len() - 1]);
        Blocks::new(pieces.collect(), size.unwrap_or(u64::MAX))
    }

    /// The blocks of this lane or rank.
    pub(super) fn cut(&self) -> Blocks {
        let blocks = self.cut_between(&[0, self.files.0.len()]);
        if let ([file], true) = (&self.files.0[..], self.shuffle && self.share().index == 0) {
            let remedy = match (self.is_in_blocks, self.can_cut(file)) {
                (true, true) => None,
                (false, true) => Some("call `blocks()` first"),
                (_, false) => Some("follow it with a shuffle buffer, or use `indexed` or `loaded`"),
            };
            if let Some(remedy) = remedy.filter(|_| !F::SHUFFLES_ROWS) {
                let path = file.path.display();
                warning!("`shuffle()` reorders files, and {path} is the only one; {remedy}");
            }
        }
        blocks
    }
}

#[cfg(feature = "parquet")]
impl<F: Format> Shards<F> {
    /// One block for each file that this lane or rank reads a part of.
    pub(in crate::formats) fn uncut_blocks(&self) -> Vec<super::Block> {
        let blocks = Blocks::new(self.deal(0..self.files.0.len()), u64::MAX);
        (0..blocks.len()).map(|number| blocks.get(number)).collect()
    }
}
