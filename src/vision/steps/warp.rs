//! The steps that move pixels. What they uncover gets the canvas's fill.

use super::Canvas;
use crate::kernels::number::ROUNDER;
use crate::vision::colour::floor;

/// How many pixels go through the passes of a warp together.
const CHUNK: usize = 64;

impl Canvas {
    /// Moves the image right and down by whole pixels.
    pub(super) fn shift(&mut self, by: [isize; 2]) {
        let (size, fill) = (self.size, self.fill);
        let kept = [0, 1].map(|axis| size[axis].saturating_sub(by[axis].unsigned_abs()));
        let from = [0, 1].map(|axis| {
            if by[axis] < 0 {
                size[axis] - kept[axis]
            } else {
                0
            }
        });
        let to = [0, 1].map(|axis| size[axis] - kept[axis] - from[axis]);
        self.redraw(|channel, old, new| {
            new.fill(fill[channel]);
            for y in 0..kept[1] {
                let [from, to] = [from, to].map(|[left, top]| (top + y) * size[0] + left);
                new[to..][..kept[0]].copy_from_slice(&old[from..][..kept[0]]);
            }
        });
    }

    /// Turns the image anticlockwise about its middle.
    pub(super) fn rotate(&mut self, degrees: f64, is_smooth: bool) {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let [x, y] = self.size.map(|side| (side - 1) as f64 / 2.0);
        self.warp(
            [
                [cos, -sin, x - cos * x + sin * y],
                [sin, cos, y - sin * x - cos * y],
            ],
            is_smooth,
        );
    }

    /// Takes the pixel at `x` and `y` from the column and row that are `matrix` times `[x, y, 1]`.
    ///
    /// Only fetching the pixels is scalar. So finding them and blending them are passes of their own.
    pub(super) fn warp(&mut self, matrix: [[f64; 3]; 2], is_smooth: bool) {
        self.pack();
        let (size, area, words, pixels) = (self.size, self.area(), &self.words, &mut self.pixels);
        let stride = size[0] + 3;
        self.isa.run_wide(
            #[inline(always)]
            || {
                let (mut whole, mut parts) = ([[0; CHUNK]; 2], [[0.0; CHUNK]; 2]);
                let (mut corners, mut blended) = ([[0; CHUNK]; 4], [0; CHUNK]);
                for (y, x) in
                    (0..size[1]).flat_map(|y| (0..size[0]).step_by(CHUNK).map(move |x| (y, x)))
                {
                    for (axis, [step, down, offset]) in matrix.into_iter().enumerate() {
                        let line = [step * x as f64 + down * y as f64 + offset, step]
                            .map(|value| value as f32);
                        locate(
                            line,
                            size[axis],
                            is_smooth,
                            &mut whole[axis],
                            &mut parts[axis],
                        );
                    }
                    let len = CHUNK.min(size[0] - x);
                    for at in 0..len {
                        let first = whole[1][at] as usize * stride + whole[0][at] as usize;
                        let square = &words[first..][..stride + 2];
                        (corners[0][at], corners[1][at]) = (square[0], square[1]);
                        (corners[2][at], corners[3][at]) = (square[stride], square[stride + 1]);
                    }
                    for (plane, shift) in pixels.chunks_exact_mut(area).zip([0, 8, 16]) {
                        blend(&corners, &parts, shift, &mut blended);
                        plane[y * size[0] + x..][..len].copy_from_slice(&blended[..len]);
                    }
                }
            },
        );
    }

    /// Writes each pixel to `words` as one word. They get a border of the fill: one pixel at the
    /// left and the top, and two at the right and the bottom.
    fn pack(&mut self) {
        self.settle();
        let ([width, height], mut words) = (self.size, std::mem::take(&mut self.words));
        let word = |[red, green, blue]: [u8; 3]| {
            u32::from(red) | u32::from(green) << 8 | u32::from(blue) << 16
        };
        words.clear();
        words.resize((width + 3) * (height + 3), word(self.fill));
        let [red, green, blue] = self.planes().map(|plane| plane.chunks_exact(width));
        self.isa.run_wide(
            #[inline(always)]
            || {
                for (words, ((red, green), blue)) in words
                    .chunks_exact_mut(width + 3)
                    .skip(1)
                    .zip(red.zip(green).zip(blue))
                {
                    for (out, ((&red, &green), &blue)) in
                        words[1..].iter_mut().zip(red.iter().zip(green).zip(blue))
                    {
                        *out = word([red, green, blue]);
                    }
                }
            },
        );
        self.words = words;
    }
}

/// Splits the coordinates from `first` on into whole pixels, which count from the border, and the rest.
#[inline(always)]
fn locate(
    [first, step]: [f32; 2],
    len: usize,
    is_smooth: bool,
    whole: &mut [u32; CHUNK],
    parts: &mut [f32; CHUNK],
) {
    let end = len as f32;
    for at in 0..CHUNK {
        let exact = first + step * at as i32 as f32;
        let exact = if exact < -1.0 {
            -1.0
        } else if exact > end {
            end
        } else {
            exact
        };
        let exact = if is_smooth {
            exact
        } else {
            exact + ROUNDER - ROUNDER
        };
        parts[at] = exact - floor(exact);
        whole[at] = (floor(exact) + 1.0 + ROUNDER).to_bits() - ROUNDER.to_bits();
    }
}

/// Interpolates the channel that is `shift` bits up in the words.
#[inline(always)]
fn blend(
    corners: &[[u32; CHUNK]; 4],
    [across, down]: &[[f32; CHUNK]; 2],
    shift: u32,
    out: &mut [u8; CHUNK],
) {
    for at in 0..CHUNK {
        let value = |corner: usize| (corners[corner][at] >> shift & 255) as i32 as f32;
        let upper = value(0) + across[at] * (value(1) - value(0));
        let lower = value(2) + across[at] * (value(3) - value(2));
        out[at] = (upper + down[at] * (lower - upper) + ROUNDER).to_bits() as u8;
    }
}
