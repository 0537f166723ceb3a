//! Decodes Parquet's mix of repeated and bit-packed runs, which holds levels and dictionary indices.
//!
//! The `parquet` crate keeps its own decoder private, and looks each index up before it returns.
//! With the indices at hand, a dictionary's values are cast or hashed once, and not in every row.

use std::ops::Range;

use bytes::{Buf, Bytes};

use crate::error::Result;
use crate::formats::parquet::faults::{damaged, too_few_values};

#[derive(Clone)]
pub(super) struct Runs {
    /// What follows the current run's header.
    bytes: Bytes,
    width: usize,
    /// How many more times `value` comes.
    repeats: usize,
    value: u32,
    /// How many groups of eight values are left in the current bit-packed run.
    groups: usize,
    /// A group that has been unpacked, and how many of its values have been given.
    group: ([u32; 8], usize),
    /// Whether a bit-packed run must have bytes for each of its groups. Some writers cut the last
    /// run of a page's indices after its last value.
    are_runs_whole: bool,
}

impl Runs {
    /// Each value has `width` bits.
    pub(super) fn new(bytes: Bytes, width: usize) -> Result<Self> {
        if width > 32 {
            return Err(damaged("a page's values are over 32 bits wide"));
        }
        Ok(Self {
            bytes,
            width,
            repeats: 0,
            value: 0,
            groups: 0,
            group: ([0; 8], 8),
            are_runs_whole: false,
        })
    }

    pub(super) fn of_levels(bytes: Bytes, width: usize) -> Result<Self> {
        Ok(Self {
            are_runs_whole: true,
            ..Self::new(bytes, width)?
        })
    }

    fn is_between_runs(&self) -> bool {
        self.repeats == 0 && self.groups == 0 && self.group.1 == 8
    }

    #[inline]
    fn begin_run(&mut self) -> Result<()> {
        let header = match self.bytes.try_get_u8() {
            Ok(byte @ ..0x80) => usize::from(byte),
            first => self.long_header(first.ok()).ok_or_else(too_few_values)?,
        };
        if header & 1 == 1 {
            self.groups = header >> 1;
            let is_cut = self.groups.saturating_mul(self.width) >= self.bytes.len() + self.width;
            return match self.are_runs_whole && is_cut {
                true => Err(too_few_values()),
                false => Ok(()),
            };
        }
        let len = self.width.div_ceil(8);
        let value = self.bytes.get(..len).ok_or_else(too_few_values)?;
        self.value = value
            .iter()
            .rfold(0, |sum, &byte| sum << 8 | u32::from(byte));
        if u64::from(self.value) >> self.width != 0 {
            return Err(damaged("a page has a value that is wider than it says"));
        }
        self.repeats = header >> 1;
        self.bytes.advance(len);
        Ok(())
    }

    /// Reads the rest of a header, which has seven bits in each byte.
    fn long_header(&mut self, first: Option<u8>) -> Option<usize> {
        let len = 1 + self.bytes.iter().take(4).position(|&byte| byte < 0x80)?;
        let bytes = self.bytes[..len].iter().rev().copied().chain([first?]);
        let header = bytes.fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
        self.bytes.advance(len);
        header.try_into().ok()
    }

    /// Skips the next `count` values if they are one run of `value`, and returns whether they were.
    pub(super) fn skip_repeats(&mut self, value: u32, count: usize) -> Result<bool> {
        if self.is_between_runs() {
            self.begin_run()?;
        }
        let are_repeats = self.value == value && self.repeats >= count;
        self.repeats -= if are_repeats { count } else { 0 };
        Ok(are_repeats)
    }

    /// Reads a value for each of `places`, and adds those whose value is 0 to `zeros`.
    pub(super) fn find_zeros(
        &mut self,
        mut places: Range<usize>,
        zeros: &mut Vec<usize>,
    ) -> Result<()> {
        const MOST: usize = 64;
        while !places.is_empty() {
            let packed = self.groups.saturating_mul(8).min(MOST - 8) + 8 - self.group.1;
            let len = if packed > 0 {
                let (mut values, mut found, mut count) = ([0; MOST], [0; MOST], 0);
                let values = &mut values[..packed.min(places.len())];
                self.read(values)?;
                for (place, &value) in places.clone().zip(&*values) {
                    found[count % MOST] = place;
                    count += usize::from(value == 0);
                }
                zeros.extend_from_slice(&found[..count]);
                values.len()
            } else if self.repeats > 0 {
                let len = self.repeats.min(places.len());
                zeros.extend(places.clone().take(if self.value == 0 { len } else { 0 }));
                self.repeats -= len;
                len
            } else {
                self.begin_run().map(|()| 0)?
            };
            places.start += len;
        }
        Ok(())
    }

    pub(super) fn read(&mut self, mut out: &mut [u32]) -> Result<()> {
        while !out.is_empty() {
            let len = if self.group.1 < 8 {
                let len = out.len().min(8 - self.group.1);
                out[..len].copy_from_slice(&self.group.0[self.group.1..][..len]);
                self.group.1 += len;
                len
            } else if self.repeats > 0 {
                let len = out.len().min(self.repeats);
                out[..len].fill(self.value);
                self.repeats -= len;
                len
            } else if self.groups > 0 {
                self.unpack(out.as_chunks_mut().0)?
            } else {
                self.begin_run().map(|()| 0)?
            };
            out = &mut out[len..];
        }
        Ok(())
    }

    /// Unpacks whole groups into `out`, and returns the number of values. If there is no room for
    /// one, or it is too near the page's end, it unpacks one into `group`.
    #[inline]
    fn unpack(&mut self, out: &mut [[u32; 8]]) -> Result<usize> {
        let mut count = out.len().min(self.groups);
        if count * self.width + WINDOW > self.bytes.len() {
            count = self.bytes.len().saturating_sub(WINDOW) / self.width.max(1);
        }
        if count == 0 {
            // Some writers leave out the last group's padding. Only whole values count there.
            let (mut padded, len) = ([0; WINDOW], self.bytes.len().min(self.width));
            let whole = (8 * len).checked_div(self.width).unwrap_or(8);
            if whole == 0 {
                return Err(too_few_values());
            }
            self.bytes.copy_to_slice(&mut padded[..len]);
            UNPACKERS[self.width](&padded, std::slice::from_mut(&mut self.group.0));
            self.group.0.rotate_left(whole);
            (self.group.1, self.groups) = (8 - whole, self.groups - 1);
            return Ok(0);
        }
        UNPACKERS[self.width](&self.bytes, &mut out[..count]);
        self.bytes.advance(count * self.width);
        self.groups -= count;
        Ok(8 * count)
    }
}

/// How many bytes from a group's start may be loaded.
const WINDOW: usize = 40;

/// With the width as a constant, each value takes one load, one shift and one mask.
fn unpack<const WIDTH: usize>(bytes: &[u8], out: &mut [[u32; 8]]) {
    for (index, group) in out.iter_mut().enumerate() {
        let window = &bytes[index * WIDTH..][..WINDOW];
        *group = std::array::from_fn(|at| {
            let word = window[at * WIDTH / 8..]
                .first_chunk()
                .map_or(0, |&word| u64::from_le_bytes(word));
            (word >> (at * WIDTH % 8) & ((1 << WIDTH) - 1)) as u32
        });
    }
}

type Unpacker = fn(&[u8], &mut [[u32; 8]]);

macro_rules! unpackers {
    ($($width:literal)*) => { [$(unpack::<$width>),*] };
}

static UNPACKERS: [Unpacker; 33] = unpackers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
