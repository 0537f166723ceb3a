//! Reads what one scan has of a block's AC coefficients.

use super::blocks::BlockMut;
use super::pass::Pass;
use super::reader::{Reader, Table};
use super::zeros::Zeros;
use crate::vision::crop_decoder::huffman::END_OF_BLOCK;
use crate::vision::crop_decoder::zigzag::PLACES;
use crate::vision::simd::Block;

/// Each method takes `ended`, the number of blocks from this one on that have no symbols, and
/// returns `None` at a flaw.
pub(super) struct Band<'a> {
    table: Table<'a>,
    first: usize,
    last: usize,
    /// The value of the lowest bit that the scan brings.
    unit: i16,
    zeros: Zeros,
    /// Takes the coefficients of the blocks outside the crop, which saves a branch for each.
    spare: Block,
}

impl<'a> Band<'a> {
    pub(super) fn new(pass: &Pass<'_>, table: Table<'a>) -> Self {
        Self {
            table,
            first: *pass.indices.start(),
            last: *pass.indices.end(),
            unit: 1 << pass.shift,
            zeros: Zeros::new(),
            spare: [0; 64],
        }
    }

    /// Reads the high bits of the coefficients.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        reader: &mut Reader<'_>,
        ended: &mut i16,
        block: BlockMut<'_>,
    ) -> Option<()> {
        if *ended > 0 {
            *ended -= 1;
            return Some(());
        }
        let values = block.values.unwrap_or(&mut self.spare);
        let (mut index, mut nonzero) = (self.first, *block.nonzero);
        while index <= self.last {
            let (run, value) = reader.symbol(&self.table)?;
            index += usize::from(run);
            if index > self.last {
                *ended = (run == END_OF_BLOCK).then_some(value)?;
                break;
            }
            *coefficient(values, index) = value.wrapping_mul(self.unit);
            nonzero |= u64::from(value != 0) << index;
            index += 1;
        }
        *block.nonzero = nonzero;
        Some(())
    }

    /// Reads one more bit of the coefficients. Symbols place those that were zero until now. Each
    /// of the others has a plain bit, after the symbol whose run passes it.
    #[inline(always)]
    pub(super) fn refine(
        &mut self,
        reader: &mut Reader<'_>,
        ended: &mut i16,
        block: BlockMut<'_>,
    ) -> Option<()> {
        let band = (u64::MAX << self.first) & (u64::MAX >> (63 - self.last));
        let (known, is_kept) = (*block.nonzero & band, block.values.is_some());
        let values = block.values.unwrap_or(&mut self.spare);
        let (mut corrections, mut corrected) = (0, 0);
        if *ended > 0 {
            *ended -= 1;
        } else {
            let zeros = self.zeros.list(band & !known);
            let (mut passed, mut nonzero) = (0, *block.nonzero);
            loop {
                let (run, value) = reader.symbol(&self.table)?;
                passed += usize::from(run);
                let (Some(&index), -1..=1) = (zeros.get(passed), value) else {
                    *ended = (run == END_OF_BLOCK).then_some(value)?;
                    break;
                };
                let index = usize::from(index);
                let known_before = (index - self.first - passed) as u32;
                reader.append(known_before - corrected, &mut corrections);
                (corrected, passed) = (known_before, passed + 1);
                *coefficient(values, index) = value * self.unit;
                nonzero |= u64::from(value != 0) << index;
                if index == self.last {
                    break;
                }
            }
            *block.nonzero = nonzero;
        }
        reader.refill();
        reader.append(known.count_ones() - corrected, &mut corrections);
        if is_kept {
            correct(values, known, corrections, self.unit);
        }
        Some(())
    }
}

/// Moves each of the `known` coefficients away from zero by `unit`, if its correction is set. The
/// last of them has the lowest bit of `corrections`.
#[inline(always)]
fn correct(values: &mut Block, mut known: u64, corrections: u64, unit: i16) {
    let mut corrections = corrections.rotate_right(known.count_ones());
    while known != 0 {
        let value = coefficient(values, known.trailing_zeros() as usize);
        let change = unit & (corrections as i64 >> 63) as i16;
        *value = value.wrapping_add((*value >> 15 | 1) * change);
        (known, corrections) = (known & (known - 1), corrections << 1);
    }
}

/// The remainders change nothing, and spare the checks of bounds.
#[inline(always)]
fn coefficient(values: &mut Block, index: usize) -> &mut i16 {
    &mut values[usize::from(PLACES[index % 64]) % 64]
}
