//! Checks that a page in a delta encoding holds the values that it should.
//!
//! The `parquet` crate decodes these, but makes up values for some pages that lack them.

use bytes::Buf;
use parquet::basic::Encoding;

use crate::error::Result;
use crate::formats::parquet::faults::too_few_values;

/// Reads only the headers of the blocks. A page in any other encoding passes.
pub(super) fn check(mut page: &[u8], encoding: Encoding, count: usize) -> Result<()> {
    let runs = match encoding {
        _ if count == 0 => 0,
        Encoding::DELTA_BINARY_PACKED | Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        // The lengths of the prefixes, and then those of the suffixes.
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => 0,
    };
    match (0..runs).all(|_| skip_run(&mut page).is_some_and(|found| found >= count as u64)) {
        true => Ok(()),
        false => Err(too_few_values()),
    }
}

/// Passes over one run of packed numbers, if all of it is there, and returns how many it has.
fn skip_run(bytes: &mut &[u8]) -> Option<u64> {
    let (in_block, parts, count) = (varint(bytes)?, varint(bytes)?, varint(bytes)?);
    let (_first, in_part) = (varint(bytes)?, in_block.checked_div(parts)?);
    let mut left = count.saturating_sub(1);
    while left > 0 {
        let _least_delta = varint(bytes)?;
        for &width in bytes.split_off(..parts.try_into().ok()?)? {
            // The parts after the last value have a width, but no bytes.
            if left > 0 {
                let len = in_part.checked_mul(width.into())? / 8;
                bytes.split_off(..len.try_into().ok()?)?;
                left = left.saturating_sub(in_part);
            }
        }
    }
    Some(count)
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.try_get_u8().ok()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
