//! Reads the segments that come before a scan.

use super::huffman::Codes;
use super::zigzag::PLACES;
use crate::vision::simd::Block;

/// What the segments have defined so far.
#[derive(Default)]
pub(super) struct Segments<'a> {
    /// The content of the segment that starts the frame.
    pub(super) frame: Option<&'a [u8]>,
    pub(super) is_progressive: bool,
    pub(super) steps: [Option<Block>; 4],
    /// Four Huffman tables for DC coefficients, and then four for AC.
    pub(super) codes: [Option<Codes<'a>>; 8],
    /// The number of units from one restart marker to the next, or zero.
    interval: usize,
    has_scanned: bool,
}

impl<'a> Segments<'a> {
    /// Returns the content of the segment that starts the next scan, and all that follows it.
    /// Between two scans, only the codes and the interval may change.
    pub(super) fn read(&mut self, mut rest: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        loop {
            let (&[0xff, marker, high, low], after) = rest.split_first_chunk()? else {
                return None;
            };
            let content;
            (content, rest) = after.split_at_checked(number([high, low]).checked_sub(2)?)?;
            match marker {
                0xc4 => self.define_codes(content)?,
                0xda => {
                    self.has_scanned = true;
                    return Some((content, rest));
                }
                0xdd => self.interval = number(content.try_into().ok()?),
                _ if self.has_scanned => return None,
                0xc0..=0xc2 if self.frame.is_none() => {
                    (self.frame, self.is_progressive) = (Some(content), marker == 0xc2);
                }
                0xdb => self.define_steps(content)?,
                0xe0..=0xef | 0xfe => {}
                _ => return None,
            }
        }
    }

    /// The number of units from one restart marker to the next, in a scan of so many.
    pub(super) fn interval(&self, units: usize) -> usize {
        match self.interval {
            0 => units,
            interval => interval,
        }
    }

    fn define_codes(&mut self, mut rest: &'a [u8]) -> Option<()> {
        while let Some((&name, table)) = rest.split_first() {
            let [class @ 0..2, id @ 0..4] = nibbles(name) else {
                return None;
            };
            let codes;
            (codes, rest) = Codes::parse(table, class == 1)?;
            self.codes[4 * class + id] = Some(codes);
        }
        Some(())
    }

    fn define_steps(&mut self, mut rest: &[u8]) -> Option<()> {
        while let Some((&name, table)) = rest.split_first() {
            let [precision @ 0..2, id @ 0..4] = nibbles(name) else {
                return None;
            };
            let (values, mut steps);
            ((values, rest), steps) = (table.split_at_checked(64 << precision)?, [0; 64]);
            for (value, place) in values.chunks(1 << precision).zip(PLACES) {
                steps[usize::from(place)] = match *value {
                    [high, low] => i16::from_be_bytes([high, low]),
                    _ => value[0].into(),
                };
            }
            self.steps[id] = Some(steps);
        }
        Some(())
    }
}

pub(super) fn number(bytes: [u8; 2]) -> usize {
    u16::from_be_bytes(bytes).into()
}

pub(super) fn nibbles(byte: u8) -> [usize; 2] {
    [byte >> 4, byte & 15].map(usize::from)
}
