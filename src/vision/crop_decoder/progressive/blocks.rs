//! What the scans so far have said about the blocks of one component.

use std::ops::Range;

use crate::vision::crop_decoder::frame::{Component, Frame};
use crate::vision::simd::Block;

#[derive(Default)]
pub(super) struct Blocks {
    /// The number across and down, without those that only fill up a unit.
    pub(super) size: [usize; 2],
    /// For each of those, a bit for each AC coefficient that is not zero, in the order of the file.
    nonzero: Vec<u64>,
    /// The columns and rows of the crop's blocks.
    crop: [Range<usize>; 2],
    /// The coefficients of the crop's blocks, row by row.
    pub(super) kept: Vec<Block>,
}

/// One block. It has `values` only if it is part of the crop.
pub(super) struct BlockMut<'a> {
    pub(super) nonzero: &'a mut u64,
    pub(super) values: Option<&'a mut Block>,
}

impl Blocks {
    /// Starts an image, whose crop has these columns and rows of units.
    pub(super) fn start(
        &mut self,
        frame: &Frame<'_>,
        &Component { factors, .. }: &Component,
        units: &[Range<usize>; 2],
    ) {
        let unit = frame.factors().map(|factor| 8 * factor);
        self.size = [0, 1].map(|axis| (frame.size[axis] * factors[axis]).div_ceil(unit[axis]));
        self.crop =
            [0, 1].map(|axis| units[axis].start * factors[axis]..units[axis].end * factors[axis]);
        self.nonzero.clear();
        self.nonzero.resize(self.size[0] * self.size[1], 0);
        self.kept.clear();
        (self.kept).resize(self.crop[0].len() * self.crop[1].len(), [0; 64]);
    }

    /// The coefficients of the block in this column and row, if it is part of the crop.
    #[inline(always)]
    pub(super) fn get(&mut self, at: [usize; 2]) -> Option<&mut Block> {
        self.place(at).map(|place| &mut self.kept[place])
    }

    #[inline(always)]
    pub(super) fn entry(&mut self, [x, y]: [usize; 2]) -> BlockMut<'_> {
        BlockMut {
            values: self.place([x, y]).map(|place| &mut self.kept[place]),
            nonzero: &mut self.nonzero[y * self.size[0] + x],
        }
    }

    #[inline(always)]
    fn place(&self, [x, y]: [usize; 2]) -> Option<usize> {
        let [columns, rows] = &self.crop;
        (rows.contains(&y) && columns.contains(&x))
            .then(|| (y - rows.start) * columns.len() + x - columns.start)
    }

    pub(super) fn capacity(&self) -> usize {
        size_of::<u64>() * self.nonzero.capacity() + size_of::<Block>() * self.kept.capacity()
    }
}
