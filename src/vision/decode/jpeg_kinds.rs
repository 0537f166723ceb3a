//! Names the kinds of JPEG that are valid, but that the decoder does not take.

use std::fmt::Display;

use super::damage::{damaged, unsupported};
use crate::error::{Error, Result};

const LOSSLESS: u8 = 0xc3;

/// Refuses a JPEG of such a kind. Damage is left for the decoder to find.
pub(super) fn check(jpeg: &[u8]) -> Result<()> {
    match Frame::find(jpeg).and_then(|frame| frame.unsupported_kind()) {
        Some(kind) => Err(unsupported(kind)),
        None => Ok(()),
    }
}

/// The error for a failed decode to RGB. A few rare samplings decode to planes, but not to that.
pub(super) fn explain(jpeg: &[u8], cause: impl Display) -> Error {
    match Frame::find(jpeg).filter(Frame::defeats_upsampling) {
        Some(frame) => unsupported(format_args!("a JPEG with {}", frame.sampling())),
        None => damaged(cause),
    }
}

/// The segment that says how the image is coded.
struct Frame<'a> {
    marker: u8,
    bits: u8,
    has_height: bool,
    components: &'a [[u8; 3]],
}

impl<'a> Frame<'a> {
    /// Returns `None` if the segment is missing or is not valid.
    fn find(mut rest: &'a [u8]) -> Option<Self> {
        loop {
            rest = match &rest[memchr::memchr(0xff, rest)? + 1..] {
                padded @ [0xff, ..] => padded,
                [0 | 1 | 0xd0..=0xd8, rest @ ..] => rest,
                [0xd9 | 0xda, ..] => return None,
                [marker, high, low, rest @ ..] => {
                    let len = usize::from(u16::from_be_bytes([*high, *low])).checked_sub(2)?;
                    let (content, rest) = rest.split_at_checked(len)?;
                    match marker {
                        0xc4 | 0xc8 | 0xcc => rest,
                        0xc0..=0xcf | 0xde | 0xf7 => return Self::parse(*marker, content),
                        _ => rest,
                    }
                }
                _ => return None,
            };
        }
    }

    fn parse(marker: u8, content: &'a [u8]) -> Option<Self> {
        let (&[bits, height @ .., _, _, count], components) = content.split_first_chunk::<6>()?;
        let frame = Self {
            marker,
            bits,
            has_height: height != [0, 0],
            components: components.as_chunks().0,
        };
        let is_valid = components.len() == 3 * usize::from(count)
            && (frame.factors().flatten()).all(|factor| (1..=4).contains(&factor));
        is_valid.then_some(frame)
    }

    /// Each component's sampling factors, across and down.
    fn factors(&self) -> impl Iterator<Item = [u8; 2]> {
        (self.components.iter()).map(|[_, both, _]| [both >> 4, both & 15])
    }

    fn largest_factors(&self) -> [u8; 2] {
        [0, 1].map(|axis| self.factors().map(|both| both[axis]).fold(1, u8::max))
    }

    fn sampling(&self) -> String {
        let shown = Vec::from_iter(self.factors().map(|[x, y]| format!("{x}x{y}")));
        format!("the sampling factors {}", shown.join(", "))
    }

    fn unsupported_kind(&self) -> Option<String> {
        let (bits, count, largest) = (self.bits, self.components.len(), self.largest_factors());
        let is_uneven = |[across, down]: [u8; 2]| across == 3 || largest[1] % down != 0;
        Some(match self.marker {
            0xf7 => "JPEG-LS".to_owned(),
            0xc5..=0xc7 | 0xcd..=0xcf | 0xde => "a hierarchical JPEG".to_owned(),
            0xc9..=0xcb => "a JPEG with arithmetic coding".to_owned(),
            LOSSLESS if bits != 8 => format!("a lossless JPEG with {bits}-bit samples"),
            LOSSLESS if count == 4 => "a lossless JPEG with 4 components".to_owned(),
            LOSSLESS if count == 3 && largest != [1, 1] => {
                format!("a lossless JPEG with {}", self.sampling())
            }
            _ if bits == 12 => "a JPEG with 12-bit samples".to_owned(),
            _ if !self.has_height => "a JPEG whose height follows its pixels (DNL)".to_owned(),
            _ if count == 2 || count > 4 => format!("a JPEG with {count} components"),
            _ if self.factors().any(is_uneven) => format!("a JPEG with {}", self.sampling()),
            _ => return None,
        })
    }

    /// Whether a component has several rows of blocks in each unit, and a ratio that the decoder
    /// can upsample only for one row.
    fn defeats_upsampling(&self) -> bool {
        let [wide, high] = self.largest_factors();
        (self.factors()).any(|[across, down]| down > 1 && (wide / across == 4 || high / down == 2))
    }
}
