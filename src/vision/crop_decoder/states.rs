//! Where a stream stands within a unit, as a table, so that no step branches on the data.
//!
//! A state is the block of the unit times 128, plus the index of the coefficient that was just read.
//! A step adds the symbol's run to the state's `next`. Any index from 63 on ends the block.

use bytemuck::Zeroable;

use super::frame::Frame;
use super::huffman::TABLE_LEN;
use super::zigzag::PLACES;

/// The length of an array that any `u16`, plus any index of a table, can index. The compiler then
/// needs no check of bounds. Only the pages that are used take memory.
pub(super) const UNCHECKED: usize = (1 << 16) + TABLE_LEN;

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(8))]
pub(super) struct State {
    /// Where the table for the next look-up starts.
    pub(super) table: u16,
    /// The state after the next coefficient, if no zeros come before it.
    pub(super) next: u16,
    /// How far the output moves on, which is zero unless the block has ended.
    pub(super) advance: u16,
    /// Where in its block the coefficient that was just read goes.
    pub(super) place: u8,
}

/// The state of a stream that is about to read this block of a unit.
pub(super) fn before_block(frame: &Frame<'_>, block: usize) -> u16 {
    let blocks = frame.blocks.len();
    (128 * ((block + blocks - 1) % blocks) + 63) as u16
}

/// Writes the states of `frame`. `table_of` is given the usual table for the next coefficient and
/// its index, and returns the table to use.
pub(super) fn fill(
    states: &mut [State],
    frame: &Frame<'_>,
    advance: u16,
    table_of: impl Fn(usize, usize) -> usize,
) {
    let tables = |block: usize| frame.tables[frame.blocks[block].0];
    for (block, states) in states.chunks_mut(128).take(frame.blocks.len()).enumerate() {
        let (ac, following) = (tables(block)[1], (block + 1) % frame.blocks.len());
        for (index, state) in states[..63].iter_mut().enumerate() {
            *state = State {
                table: (table_of(ac, index + 1) * TABLE_LEN) as u16,
                next: (128 * block + index + 1) as u16,
                advance: 0,
                place: PLACES[index],
            };
        }
        // As in libjpeg, a run that is too long puts its coefficient last.
        states[63..].fill(State {
            table: (table_of(tables(following)[0], 0) * TABLE_LEN) as u16,
            next: 128 * following as u16,
            advance,
            place: PLACES[63],
        });
    }
}

/// Repeats code for each number below a count of up to four. The compiler would not unroll a loop
/// around a step, and so would keep the streams in memory and not in registers.
macro_rules! each {
    ($n:ident in $count:expr => $body:expr) => {
        each!($n in $count => $body; 0 1 2 3)
    };
    ($n:ident in $count:expr => $body:expr; $($value:literal)*) => {{$(
        if let Some($n) = (0..$count).nth($value) {
            $body;
        }
    )*}};
}
pub(super) use each;
