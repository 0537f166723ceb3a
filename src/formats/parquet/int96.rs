//! Refuses the times of Spark and Impala that do not fit in 64 bits of nanoseconds.
//!
//! The decoder would wrap them round in silence, and turn the year 9999 into 1816.

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use crate::error::{Result, unreadable};

const JULIAN_DAY_OF_1970: i128 = 2_440_588;
const NANOSECONDS_IN_A_DAY: i128 = 86_400_000_000_000;

/// Checks a page of an `INT96` column.
pub(super) fn check(page: &Page, column: &ColumnDescriptor) -> Result<()> {
    let fits = |&[nanoseconds @ .., a, b, c, d]: &[u8; 12]| {
        let day = i128::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_DAY_OF_1970;
        let time = day * NANOSECONDS_IN_A_DAY + i128::from(i64::from_le_bytes(nanoseconds));
        i64::try_from(time).is_ok()
    };
    match values(page, column)
        .unwrap_or_default()
        .as_chunks()
        .0
        .iter()
        .all(fits)
    {
        true => Ok(()),
        false => Err(unreadable(format!(
            "the INT96 column {} has a time outside the years 1678 to 2261, which nanoseconds \
             cannot hold; leave the column out, or write it as TIMESTAMP_MICROS",
            column.path()
        ))),
    }
}

/// The values that follow the page's levels, unless they are indices into a dictionary.
fn values<'a>(page: &'a Page, column: &ColumnDescriptor) -> Option<&'a [u8]> {
    let bytes = &page.buffer()[..];
    match *page {
        Page::DictionaryPage { .. } => Some(bytes),
        _ if page.encoding() != Encoding::PLAIN => None,
        Page::DataPageV2 {
            rep_levels_byte_len,
            def_levels_byte_len,
            ..
        } => bytes.get(rep_levels_byte_len as usize + def_levels_byte_len as usize..),
        Page::DataPage {
            num_values,
            rep_level_encoding,
            def_level_encoding,
            ..
        } => {
            let levels = [
                (column.max_rep_level(), rep_level_encoding),
                (column.max_def_level(), def_level_encoding),
            ];
            levels
                .into_iter()
                .try_fold(bytes, |bytes, (most, encoding)| {
                    match most.checked_ilog2() {
                        None => Some(bytes),
                        Some(_) if encoding == Encoding::RLE => {
                            let (len, rest) = bytes.split_first_chunk()?;
                            rest.get(u32::from_le_bytes(*len) as usize..)
                        }
                        Some(log) => {
                            bytes.get((num_values as usize * (log as usize + 1)).div_ceil(8)..)
                        }
                    }
                })
        }
    }
}
