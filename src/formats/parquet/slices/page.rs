//! Takes a data page apart into its levels and its values.
//!
//! A page has one entry for each value, null and empty list. An entry's definition level tells
//! which of those it is, and a repetition level of 0 starts a row.

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::delta;
use super::runs::Runs;
use super::values::{STEP, Stored};
use crate::error::{Result, unreadable};
use crate::formats::parquet::faults::damaged;
use crate::formats::tensors::Cast;

pub(super) struct DataPage {
    /// The entries that have not been read.
    pub(super) left: usize,
    pub(super) repetitions: Option<Runs>,
    pub(super) definitions: Option<Runs>,
    pub(super) values: Values,
}

pub(super) enum Values {
    Indices(Runs),
    Stored(Stored),
}

impl DataPage {
    pub(super) fn new(page: &Page, column: &ColumnDescriptor, cast: &Cast) -> Result<Self> {
        let (mut bytes, left) = (page.buffer().clone(), page.num_values() as usize);
        let (most_repeated, most_defined) = (column.max_rep_level(), column.max_def_level());
        let (repetitions, definitions) = match *page {
            Page::DataPageV2 {
                rep_levels_byte_len,
                def_levels_byte_len,
                ..
            } => (
                levels(take(&mut bytes, rep_levels_byte_len)?, most_repeated)?,
                levels(take(&mut bytes, def_levels_byte_len)?, most_defined)?,
            ),
            Page::DataPage {
                rep_level_encoding,
                def_level_encoding,
                ..
            } => (
                prefixed_levels(&mut bytes, rep_level_encoding, most_repeated)?,
                prefixed_levels(&mut bytes, def_level_encoding, most_defined)?,
            ),
            Page::DictionaryPage { .. } => return Err(damaged("a column has two dictionaries")),
        };
        let values = match page.encoding() {
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let width = bytes.split_to(bytes.len().min(1)).first().copied();
                Values::Indices(Runs::new(bytes, width.unwrap_or(0).into())?)
            }
            encoding => {
                let count = count_values(definitions.clone(), most_defined as u32, left)?;
                delta::check(&bytes, encoding, count)?;
                Values::Stored(Stored::new(column, bytes, count, encoding, cast))
            }
        };
        Ok(Self {
            left,
            repetitions,
            definitions,
            values,
        })
    }
}

/// How many rows start in a page of lists of version 1, and whether its first entry starts one.
pub(in crate::formats::parquet) fn rows_of_lists(
    page: &Page,
    column: &ColumnDescriptor,
) -> Result<(u64, bool)> {
    let Page::DataPage {
        buf,
        num_values: entries @ 1..,
        rep_level_encoding,
        ..
    } = page
    else {
        return Ok((0, false));
    };
    let repetitions = prefixed_levels(
        &mut buf.clone(),
        *rep_level_encoding,
        column.max_rep_level(),
    )?;
    let mut first = [0];
    repetitions
        .clone()
        .map(|mut runs| runs.read(&mut first))
        .transpose()?;
    Ok((
        count_values(repetitions, 0, *entries as usize)? as u64,
        first == [0],
    ))
}

fn take(bytes: &mut Bytes, len: u32) -> Result<Bytes> {
    match len as usize <= bytes.len() {
        true => Ok(bytes.split_to(len as usize)),
        false => Err(damaged("a page's levels are longer than the page")),
    }
}

/// A column whose levels are all 0 stores none.
fn levels(bytes: Bytes, most: i16) -> Result<Option<Runs>> {
    let width = most.checked_ilog2().map(|log| log as usize + 1);
    width.map(|width| Runs::of_levels(bytes, width)).transpose()
}

/// In a page of version 1, levels stand behind their length.
fn prefixed_levels(bytes: &mut Bytes, encoding: Encoding, most: i16) -> Result<Option<Runs>> {
    if most == 0 {
        return Ok(None);
    }
    if encoding != Encoding::RLE {
        return Err(unreadable(format!(
            "its levels have the outdated encoding {encoding}; write it again, or read it by rows"
        )));
    }
    let len = bytes::Buf::get_u32_le(&mut take(bytes, 4)?);
    levels(take(bytes, len)?, most)
}

/// Counts the entries that have the level `defined`.
fn count_values(definitions: Option<Runs>, defined: u32, mut left: usize) -> Result<usize> {
    let Some(mut definitions) = definitions.filter(|_| left > 0) else {
        return Ok(left);
    };
    if definitions.skip_repeats(defined, left)? {
        return Ok(left);
    }
    let (mut levels, mut count) = ([0; STEP], 0);
    while left > 0 {
        let levels = &mut levels[..left.min(STEP)];
        definitions.read(levels)?;
        count += levels.iter().filter(|&&level| level == defined).count();
        left -= levels.len();
    }
    Ok(count)
}
