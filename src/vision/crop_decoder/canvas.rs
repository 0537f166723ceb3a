//! The planes that a crop's units are transformed into.

use std::ops::Range;

use super::frame::{Component, Frame};
use crate::vision::planes::{Plane, room};
use crate::vision::simd::{Block, Isa};

pub(super) struct Canvas<'a> {
    isa: Isa,
    frame: &'a Frame<'a>,
    /// The columns and rows of units that it holds.
    pub(super) units: [Range<usize>; 2],
    /// The number of units in a row of the image.
    across: usize,
    planes: &'a mut [Plane],
    /// The side of a block in each plane.
    sides: [usize; 3],
}

impl<'a> Canvas<'a> {
    /// Makes room in `planes` for the units that these columns and rows of pixels touch, with each
    /// side divided by `shrink`.
    pub(super) fn new(
        isa: Isa,
        frame: &'a Frame<'a>,
        pixels: &[Range<usize>; 2],
        shrink: usize,
        planes: &'a mut [Plane],
    ) -> Self {
        let unit = frame.factors().map(|factor| 8 * factor);
        let units = [0, 1].map(|axis| {
            let end = pixels[axis].end.min(frame.size[axis]);
            pixels[axis].start / unit[axis]..end.div_ceil(unit[axis])
        });
        let mut sides = [8 / shrink; 3];
        // As in libjpeg, chroma that is halved both ways is shrunk less, and needs no upsampling.
        if shrink > 1 && frame.subsampling() == [2, 2] {
            sides = [sides[0], 2 * sides[0], 2 * sides[0]];
        }
        for ((plane, component), side) in planes.iter_mut().zip(&frame.components).zip(sides) {
            let samples = component.factors.map(|factor| factor * side);
            let held = [0, 1].map(|axis| units[axis].len() * samples[axis]);
            plane.size = [0, 1].map(|axis| (frame.size[axis] * samples[axis]).div_ceil(unit[axis]));
            plane.density = [0, 1].map(|axis| samples[axis] as f64 / unit[axis] as f64);
            plane.origin = [0, 1].map(|axis| units[axis].start * samples[axis]);
            plane.stride = held[0];
            room(&mut plane.values, held[0] * held[1]);
        }
        Self {
            isa,
            frame,
            units,
            across: frame.grid()[0],
            planes,
            sides,
        }
    }

    /// Transforms all the blocks that it holds of one component, which are given row by row.
    #[inline(always)]
    pub(super) fn draw_component(&mut self, index: usize, blocks: &[Block]) {
        let (plane, side) = (&mut self.planes[index], self.sides[index]);
        let steps = &self.frame.components[index].steps;
        for (y, row) in blocks.chunks_exact(plane.stride / side).enumerate() {
            for (x, block) in row.iter().enumerate() {
                let out = &mut plane.values[(y * plane.stride + x) * side..];
                self.isa.inverse_dct(block, steps, side, out, plane.stride);
            }
        }
    }

    /// Transforms those of the units that it holds. `at` is the column and row of the first, and
    /// is moved past the last.
    #[inline(always)]
    pub(super) fn draw(&mut self, blocks: &[Block], at: &mut [usize; 2]) {
        for unit in blocks.chunks_exact(self.frame.blocks.len()) {
            let [x, y] = [0, 1].map(|axis| at[axis].wrapping_sub(self.units[axis].start));
            if x < self.units[0].len() && y < self.units[1].len() {
                for (block, &(index, [column, row])) in unit.iter().zip(&self.frame.blocks) {
                    let Component { factors, steps, .. } = &self.frame.components[index];
                    let (plane, side) = (&mut self.planes[index], self.sides[index]);
                    let first = (y * factors[1] + row) * plane.stride + x * factors[0] + column;
                    let out = &mut plane.values[first * side..];
                    self.isa.inverse_dct(block, steps, side, out, plane.stride);
                }
            }
            *at = if at[0] + 1 == self.across {
                [0, at[1] + 1]
            } else {
                [at[0] + 1, at[1]]
            };
        }
    }
}
