//! `Plane`, one channel of an image or of a part of it.

use std::ops::Range;

use super::simd::Rows;

/// The luma, one of the two chromas, or one colour.
#[derive(Default)]
pub(super) struct Plane {
    /// The part that was decoded, row by row. Stale bytes may follow it.
    pub(super) values: Vec<u8>,
    pub(super) stride: usize,
    /// The column and row of the first value.
    pub(super) origin: [usize; 2],
    /// The width and height of the whole plane.
    pub(super) size: [usize; 2],
    /// How many samples it has for each pixel of the image, along each axis.
    pub(super) density: [f64; 2],
}

impl Plane {
    /// These columns of these rows, which must have been decoded.
    pub(super) fn part(&self, columns: &Range<usize>, rows: &Range<usize>) -> Rows<'_> {
        let first = (rows.start - self.origin[1]) * self.stride + columns.start - self.origin[0];
        Rows {
            bytes: &self.values[first..],
            stride: self.stride,
            width: columns.len(),
            height: rows.len(),
        }
    }
}

/// Returns the first `len` bytes of a reused buffer, which is replaced if it is too short.
pub(super) fn room(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}
