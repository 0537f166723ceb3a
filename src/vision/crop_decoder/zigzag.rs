//! The order in which a file has the coefficients of a block.

use crate::vision::simd::place_in_block;

/// Where in a `Block` each coefficient goes, in the zigzag order of the file.
pub(super) const PLACES: [u8; 64] = {
    let (mut places, mut index, mut row, mut column) = ([0; 64], 0, 0, 0);
    while index < 64 {
        places[index] = place_in_block(row, column) as u8;
        (row, column) = match ((row + column) % 2 == 0, row, column) {
            (true, _, 7) | (false, ..7, 0) => (row + 1, column),
            (true, 0, _) | (false, 7, _) => (row, column + 1),
            (true, ..) => (row - 1, column + 1),
            (false, ..) => (row + 1, column - 1),
        };
        index += 1;
    }
    places
};
