//! The arithmetic of the inverse DCT, which every instruction set shares.
//!
//! It gives the results of libjpeg's accurate integer transform, and of its reduced ones. A pass down
//! the columns is rounded to 16 bits, and then a pass along the rows gives the samples.

/// The coefficients of a block, in the order of [`place_in_block`].
pub(in crate::vision) type Block = [i16; 64];

/// The frequencies, in pairs that are multiplied and added in one instruction. The first two pairs
/// are the even ones.
pub(super) const PAIRS: [[usize; 2]; 4] = [[0, 4], [2, 6], [1, 3], [5, 7]];

/// Where a block has the coefficient of these frequencies. Each pair of rows is interleaved, and the
/// columns are in the order of the pairs, so that neither pass has much to shuffle.
pub(in crate::vision) const fn place_in_block(row: usize, column: usize) -> usize {
    const POSITIONS: [usize; 8] = [0, 4, 2, 5, 1, 6, 3, 7];
    16 * (POSITIONS[row] / 2) + 2 * POSITIONS[column] + POSITIONS[row] % 2
}

/// The weights of one pair of frequencies in a sample of the first half of a side. The sample
/// opposite to it has the same even weights, and the odd ones negated.
#[inline(always)]
pub(super) const fn weights(side: usize, sample: usize, pair: usize) -> [i16; 2] {
    const EIGHT: [[i16; 8]; 4] = [
        [8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260],
        [8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436],
        [8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633],
        [8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363],
    ];
    const FOUR: [[i16; 8]; 2] = [
        [16384, 20995, 15137, 7373, 0, -4926, -6270, -4176],
        [16384, 8697, -15137, -17799, 0, 11893, 6270, -1730],
    ];
    // The first weight is 32,768, which does not fit. So the even part is doubled after its sum.
    const TWO: [i16; 8] = [16384, 29692, 0, -10426, 0, 6967, 0, -5906];
    let all = match side {
        8 => &EIGHT[sample],
        4 => &FOUR[sample],
        _ => &TWO,
    };
    [all[PAIRS[pair][0]], all[PAIRS[pair][1]]]
}

/// What each of the two passes adds to its sums, and then shifts them right by. The second also
/// adds the 128 that the encoder took away.
#[inline(always)]
pub(super) const fn roundings(side: usize) -> [(i32, i32); 2] {
    let first = 14 - side.ilog2() as i32;
    let second = first + 7;
    [(1 << (first - 1), first), (257 << (second - 1), second)]
}

/// A block that is shrunk to one sample.
#[inline(always)]
pub(super) fn mean(block: &Block, steps: &Block) -> u8 {
    let dc = i32::from(block[0].wrapping_mul(steps[0]));
    (((dc + 4) >> 3) + 128).clamp(0, 255) as u8
}
