//! Paints a mask from its runs, straight at the size of the output.
//!
//! Runs go down the columns, and memory goes along the rows. So only the two ends of each run are
//! marked, and then each row takes over the marks of the row above it.

use std::ops::Range;

use crate::vision::Geometry;

/// Where the columns and rows of an image go in the output.
pub(super) struct Painter {
    /// The width and height of the output.
    size: [usize; 2],
    /// For each axis, the output's border that each border between the image's pixels becomes.
    borders: [Vec<u32>; 2],
}

impl Painter {
    /// Paints an image of this width and height as it is.
    pub(super) fn unmoved(size: [usize; 2]) -> Self {
        let borders = size.map(|side| Vec::from_iter(0..=side as u32));
        Self { size, borders }
    }

    /// Paints what [`Geometry::mask`] would make of that.
    pub(super) fn moved(geometry: &Geometry) -> Self {
        let borders = [0, 1].map(|axis| {
            let sources = geometry.sources(axis);
            let mut copies = vec![0; geometry.from[axis] + 1];
            sources
                .iter()
                .flatten()
                .for_each(|&source| copies[source] += 1);
            let is_flipped = geometry.flips()[axis];
            let start = match is_flipped {
                true => sources
                    .iter()
                    .rposition(Option::is_some)
                    .map(|last| last + 1),
                false => sources.iter().position(Option::is_some),
            };
            let mut next = start.unwrap_or(0) as u32;
            Vec::from_iter(copies.into_iter().map(|copies: u32| {
                let border = next;
                next = if is_flipped {
                    next - copies
                } else {
                    next + copies
                };
                border
            }))
        });
        let size = geometry.to;
        Self { size, borders }
    }

    /// Sets the pixels of `runs` to 1 in `plane`, which must be all zeros.
    pub(super) fn paint(&self, runs: &[Range<u64>], plane: &mut [u8]) {
        let ([width, height], stride) = (self.size, self.borders[1].len() as u64 - 1);
        let (mut least, mut most) = (self.size, [0; 2]);
        for run in runs.iter().filter(|run| !run.is_empty()) {
            let (mut column, mut top, mut left) =
                (run.start / stride, run.start % stride, run.end - run.start);
            while left > 0 {
                let bottom = stride.min(top + left);
                let parts = [
                    self.place(0, column..column + 1),
                    self.place(1, top..bottom),
                ];
                (column, top, left) = (column + 1, 0, left - (bottom - top));
                for axis in [0, 1] {
                    least[axis] = least[axis].min(parts[axis].start);
                    most[axis] = most[axis].max(parts[axis].end);
                }
                let [columns, rows] = parts;
                for y in [rows.start, rows.end].into_iter().filter(|&y| y < height) {
                    (columns.clone()).for_each(|x| plane[y * width + x] ^= 1);
                }
            }
        }
        for y in least[1]..most[1].min(height - 1) {
            let (above, row) = plane[y * width..].split_at_mut(width);
            let pixels = row[least[0]..most[0]].iter_mut().zip(&above[least[0]..]);
            pixels.for_each(|(pixel, above)| *pixel ^= above);
        }
    }

    /// The output's pixels that are copies of these of the image, along an axis.
    #[inline]
    fn place(&self, axis: usize, pixels: Range<u64>) -> Range<usize> {
        let [a, b] = [pixels.start, pixels.end].map(|at| self.borders[axis][at as usize] as usize);
        a.min(b)..a.max(b)
    }
}
