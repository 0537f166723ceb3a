//! Copies the rows of a batch out of a table that is on the device.

use core::ffi::CStr;

use super::kernel::{Columns, Kernel};
use super::memory::{Bits, Input, Output};

#[repr(C)]
pub(crate) struct Gather<'a> {
    pub(crate) table: Input<'a>,
    /// The number of each row to copy, as a `u32`.
    pub(crate) indices: Input<'a>,
    pub(crate) out: Output<'a>,
    pub(crate) rows: usize,
    /// The words in a row, and the bytes in a word, which are 1, 2, 4 or 8.
    pub(crate) width: usize,
    pub(crate) word: usize,
}

impl Gather<'_> {
    #[inline(always)]
    fn copy<T: Bits>(&self, row: usize, columns: Columns) {
        let index = self.indices.values::<u32>()[row] as usize;
        let from = &self.table.values::<T>()[index * self.width..][..self.width];
        let to = &self.out.cells()[row * self.width..][..self.width];
        columns.for_each(|at| to[at].set(from[at]));
    }
}

impl Kernel for Gather<'_> {
    const NAME: &'static CStr = c"gather";

    fn size(&self) -> [usize; 2] {
        [self.rows, self.width]
    }

    #[inline(always)]
    fn run(&self, row: usize, columns: Columns) {
        match self.word {
            8 => self.copy::<u64>(row, columns),
            4 => self.copy::<u32>(row, columns),
            2 => self.copy::<u16>(row, columns),
            _ => self.copy::<u8>(row, columns),
        }
    }
}
