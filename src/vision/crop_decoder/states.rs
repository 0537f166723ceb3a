//! Where a stream stands within a unit, as a table, so that no step branches on the data.
//!
//! A state is the block of the unit times 128, plus the index of the coefficient that was just read.
//! A step goes to the next coefficient, and adds the symbol's run. Any index from 63 on ends the block.

use bytemuck::Zeroable;

use super::frame::Frame;
use super::huffman::{Skip, TABLE_LEN};
use super::zigzag::PLACES;

/// The length of an array that any `u16`, plus any index of a table, can index. The compiler then
/// needs no check of bounds. Only the pages that are used take memory.
pub(super) const UNCHECKED: usize = (1 << 16) + TABLE_LEN;

/// What follows from each state.
#[derive(Zeroable)]
#[repr(C)]
pub(super) struct States {
    /// What to add to a cursor before its next symbol. That leads to the state after the next
    /// coefficient, if no zeros come before it, and moves the output on if the block has ended.
    moves: [u64; UNCHECKED],
    /// Where the table for the next look-up starts.
    tables: [u16; UNCHECKED],
    /// Where in its block the coefficient that was just read goes.
    places: [u8; UNCHECKED],
}

/// A stream's bit, state and place in its output. They share a word, so that a step is two additions
/// and all streams fit in the registers.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Cursor(u64);

/// Where the state and the output are in a cursor. A `Skip` has its run in the place of the state.
const STATE: u32 = 24;
const OUTPUT: u32 = 48;

impl Cursor {
    /// The bits that it has passed.
    #[inline(always)]
    pub(super) fn bits(self) -> u32 {
        self.0 as u32 % (1 << STATE)
    }

    #[inline(always)]
    pub(super) fn state(self) -> u16 {
        (self.0 >> STATE) as u16
    }

    /// The place in the output of the block that its last symbol was part of.
    #[inline(always)]
    pub(super) fn output(self) -> usize {
        (self.0 >> OUTPUT) as usize
    }

    #[inline(always)]
    pub(super) fn pass(&mut self, skip: Skip) {
        self.0 = self.0.wrapping_add(skip.0.into());
    }
}

/// The state of a stream that is about to read this block of a unit.
pub(super) fn before_block(frame: &Frame<'_>, block: usize) -> u16 {
    let blocks = frame.blocks.len();
    (128 * ((block + blocks - 1) % blocks) + 63) as u16
}

impl States {
    /// Writes the states of `frame`, in which each block moves the output on by `advance`.
    /// `table_of` is given the usual table for the next coefficient and its index, and returns the
    /// table to use.
    pub(super) fn fill(
        &mut self,
        frame: &Frame<'_>,
        advance: u64,
        table_of: impl Fn(usize, usize) -> usize,
    ) {
        let tables = |block: usize| frame.tables[frame.blocks[block].0];
        for block in 0..frame.blocks.len() {
            let (first, following) = (128 * block, (block + 1) % frame.blocks.len());
            for index in 0..63 {
                self.moves[first + index] = 1 << STATE;
                self.tables[first + index] =
                    (table_of(tables(block)[1], index + 1) * TABLE_LEN) as u16;
            }
            let (ended, next) = (first + 63..first + 128, (128 * following as u64) << STATE);
            for state in ended.clone() {
                self.moves[state] = (advance << OUTPUT) + next - ((state as u64) << STATE);
            }
            self.tables[ended.clone()].fill((table_of(tables(following)[0], 0) * TABLE_LEN) as u16);
            self.places[first..first + 64].copy_from_slice(&PLACES);
            // As in libjpeg, a run that is too long puts its coefficient last.
            self.places[ended].fill(PLACES[63]);
        }
    }

    /// A cursor that has passed `bits`, and whose next symbol goes to `output`.
    #[inline(always)]
    pub(super) fn cursor(&self, bits: u32, state: u16, output: u16) -> Cursor {
        let cursor = Cursor(u64::from(bits) | u64::from(state) << STATE);
        let behind = output.wrapping_sub(self.next_output(cursor));
        Cursor(cursor.0 | u64::from(behind) << OUTPUT)
    }

    /// The place in the output of the block that the cursor's next symbol is part of.
    #[inline(always)]
    pub(super) fn next_output(&self, mut cursor: Cursor) -> u16 {
        self.begin(&mut cursor);
        cursor.output() as u16
    }

    /// Readies a cursor to pass its next symbol, and returns where that symbol's table starts.
    #[inline(always)]
    pub(super) fn begin(&self, cursor: &mut Cursor) -> usize {
        let state = usize::from(cursor.state());
        cursor.0 = cursor.0.wrapping_add(self.moves[state]);
        self.tables[state].into()
    }

    /// Where in the output the coefficient that the cursor has just passed goes.
    #[inline(always)]
    pub(super) fn place(&self, cursor: Cursor) -> usize {
        cursor.output() + usize::from(self.places[usize::from(cursor.state())])
    }
}

/// Repeats code for each number below a count of up to five. The compiler would not unroll a loop
/// around a step, and so would keep the streams in memory and not in registers.
macro_rules! each {
    ($n:ident in $count:expr => $body:expr) => {
        each!($n in $count => $body; 0 1 2 3 4)
    };
    ($n:ident in $count:expr => $body:expr; $($value:literal)*) => {{$(
        if let Some($n) = (0..$count).nth($value) {
            $body;
        }
    )*}};
}
pub(super) use each;
