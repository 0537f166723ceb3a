//! What a kernel is, and how a GPU's threads share its work.

use core::ffi::CStr;

/// The threads of a warp, which take neighbouring columns so that their accesses coalesce.
pub(crate) const LANES: usize = 32;
/// A warp takes this many columns of a row at most, so that a few long rows still fill a GPU.
const PIECE: usize = 1024;

/// Work on a table, of which no cell depends on another.
///
/// A GPU gets the whole struct as its one argument, so it must be `repr(C)`.
pub(crate) trait Kernel {
    /// The name of its entry in `device.rs`.
    const NAME: &'static CStr;

    /// The number of rows, and of columns.
    fn size(&self) -> [usize; 2];

    /// Does some cells of one row.
    fn run(&self, row: usize, columns: Columns);

    /// How many pieces of rows there are for warps to take.
    fn pieces(&self) -> usize {
        let [rows, width] = self.size();
        rows * width.div_ceil(PIECE)
    }

    /// Does the share of one of a GPU's `threads`, which are a whole number of warps.
    #[cfg(target_arch = "nvptx64")]
    fn run_thread(&self, thread: usize, threads: usize) {
        let width = self.size()[1];
        let (mut piece, per_row) = (thread / LANES, width.div_ceil(PIECE));
        while piece < self.pieces() {
            let start = piece % per_row * PIECE;
            let columns = Columns {
                next: start + thread % LANES,
                end: width.min(start + PIECE),
            };
            if columns.next < columns.end {
                self.run(piece / per_row, columns);
            }
            piece += threads / LANES;
        }
    }

    /// Does all of it on this thread.
    #[inline]
    fn run_all(&self) {
        let [rows, end] = self.size();
        (0..rows).for_each(|row| self.run(row, Columns { next: 0, end }));
    }
}

/// One thread's columns of a row. On the host, those are all of them.
#[derive(Clone)]
pub(crate) struct Columns {
    next: usize,
    end: usize,
}

impl Columns {
    const STEP: usize = if cfg!(target_arch = "nvptx64") {
        LANES
    } else {
        1
    };

    /// Leaves out the columns from `end` on.
    pub(crate) fn before(self, end: usize) -> Self {
        let end = end.min(self.end);
        Self { end, ..self }
    }
}

impl Iterator for Columns {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let column = self.next;
        self.next += Self::STEP;
        (column < self.end).then_some(column)
    }
}
