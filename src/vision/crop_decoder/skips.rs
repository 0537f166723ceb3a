//! The tables of a skim, which pass over several symbols in one look-up.
//!
//! Tables 0 to 7 take one symbol of the file's table of that number. Tables 8 to 11 take as many
//! symbols of the AC tables 4 to 7 as the bits of a look-up show.

use bytemuck::Zeroable;

use super::frame::Frame;
use super::huffman::{Codes, END_OF_BLOCK, LOOKUP_BITS, Skip, Symbol, TABLE_LEN};

/// The longest run of a skip over several symbols. A block may end at its last coefficient with no
/// symbol to say so, so nearer to that than this, symbols are taken one at a time.
const LONGEST_RUN: u8 = 8;

impl Skip {
    fn of(symbol: Symbol) -> Self {
        Self::new((symbol.len + symbol.size) as u8, symbol.run)
    }

    /// This and `rest` in one skip, if they may be joined.
    #[inline(always)]
    fn then(self, rest: Self) -> Self {
        let joined = Self(self.0 + Self::new(0, 1).0 + rest.0);
        let joins = rest.0 != 0 && joined.run() % END_OF_BLOCK <= LONGEST_RUN;
        if joins { joined } else { self }
    }
}

/// The table to read the coefficient of this index with, given the file's table for it.
pub(super) fn table_of(codes: usize, index: usize) -> usize {
    match index {
        1.. if index + usize::from(LONGEST_RUN) <= 63 => codes + 4,
        _ => codes,
    }
}

/// The file's table that a table was made from.
pub(super) fn codes_of(table: usize) -> usize {
    if table < 8 { table } else { table - 4 }
}

#[inline(always)]
pub(super) fn fill(skips: &mut [Skip], frame: &Frame<'_>) {
    for (number, codes) in frame.used_codes() {
        let single = &mut skips[number * TABLE_LEN..][..TABLE_LEN];
        single.fill(Skip::zeroed());
        codes.for_each(LOOKUP_BITS, |symbol| {
            starting_with(single, symbol, LOOKUP_BITS).fill(Skip::of(symbol));
        });
        if number >= 4 {
            fill_joined(&mut skips[(number + 4) * TABLE_LEN..][..TABLE_LEN], codes);
        }
    }
}

/// Builds the table for each width of look-up from the narrower ones: a skip is its first symbol,
/// and then the skip for the bits that are left.
#[inline(always)]
fn fill_joined(widest: &mut [Skip], codes: &Codes<'_>) {
    // The table for a width of `n` bits starts at `1 << n`.
    let mut tables = [Skip::zeroed(); 2 * TABLE_LEN];
    for width in 1..=LOOKUP_BITS {
        let (narrower, table) = tables.split_at_mut(1 << width);
        codes.for_each(width, |symbol| {
            let (skips, first) = (starting_with(table, symbol, width), Skip::of(symbol));
            let left = width.saturating_sub(first.bits().into());
            if left == 0 || symbol.run == END_OF_BLOCK {
                return skips.fill(first);
            }
            for skips in skips.chunks_exact_mut(1 << left) {
                for (skip, &rest) in skips.iter_mut().zip(&narrower[1 << left..]) {
                    *skip = first.then(rest);
                }
            }
        });
    }
    widest.copy_from_slice(&tables[TABLE_LEN..]);
}

/// The part of a table for `width` bits whose look-ups start with the symbol's code.
fn starting_with(table: &mut [Skip], symbol: Symbol, width: u32) -> &mut [Skip] {
    let len = 1 << (width - symbol.len);
    &mut table[symbol.code as usize * len..][..len]
}
