//! The kernels in plain code, as loops over short arrays that the compiler vectorises.

use std::array::from_fn;

use super::dct::{Block, roundings, weights};
use super::rows::{Blend, Rows, covering};

/// Each pair of frequencies, for eight columns or rows.
type Pairs = [[[i16; 8]; 2]; 4];

#[inline(never)]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub(super) fn inverse_dct<const SIDE: usize>(
    block: &Block,
    steps: &Block,
    out: &mut [u8],
    stride: usize,
) {
    let [first, second] = roundings(SIDE);
    let scaled: Block = from_fn(|at| block[at].wrapping_mul(steps[at]));
    let columns: Pairs =
        from_fn(|pair| from_fn(|half| from_fn(|x| scaled[16 * pair + 2 * x + half])));
    let mut rows: Pairs = [[[0; 8]; 2]; 4];
    for (y, sums) in pass::<SIDE>(&columns, first).into_iter().enumerate() {
        for (x, sum) in sums
            .map(|sum| sum.clamp(-32768, 32767) as i16)
            .into_iter()
            .enumerate()
        {
            rows[x / 2][x % 2][y] = sum;
        }
    }
    let columns = pass::<SIDE>(&rows, second).map(|sums| sums.map(|sum| sum.clamp(0, 255) as u8));
    for y in 0..SIDE {
        out[y * stride..][..SIDE].copy_from_slice(&columns.map(|column| column[y]));
    }
}

#[inline(always)]
fn pass<const SIDE: usize>(pairs: &Pairs, (bias, shift): (i32, i32)) -> [[i32; 8]; SIDE] {
    let mut samples = [[0; 8]; SIDE];
    for sample in 0..SIDE / 2 {
        for lane in 0..8 {
            let term = |pair: usize| {
                let [a, b] = weights(SIDE, sample, pair).map(i32::from);
                a * i32::from(pairs[pair][0][lane]) + b * i32::from(pairs[pair][1][lane])
            };
            let even = (term(0).wrapping_add(term(1)) << u32::from(SIDE == 2)).wrapping_add(bias);
            let odd = term(2).wrapping_add(term(3));
            samples[sample][lane] = even.wrapping_add(odd) >> shift;
            samples[SIDE - 1 - sample][lane] = even.wrapping_sub(odd) >> shift;
        }
    }
    samples
}

pub(super) fn blend(source: Rows<'_>, blend: &Blend, out: &mut [u8]) {
    const CHUNK: usize = 256;
    let mut sums = [0; CHUNK];
    for (out, (start, weights)) in blend.sums(out, source.width) {
        for (out, x) in out.chunks_mut(CHUNK).zip((0..).step_by(CHUNK)) {
            let sums = &mut sums[..out.len()];
            sums.fill(1 << (blend.shift - 1));
            for (pair, weights) in weights.iter().enumerate() {
                let [upper, lower] = [0, 1].map(|half| &source.row(start + 2 * pair + half)[x..]);
                let [a, b] = weights.map(i32::from);
                for ((sum, &upper), &lower) in sums.iter_mut().zip(upper).zip(lower) {
                    *sum += a * i32::from(upper) + b * i32::from(lower);
                }
            }
            for (out, sum) in out.iter_mut().zip(sums) {
                *out = (*sum >> blend.shift).clamp(0, 255) as u8;
            }
        }
    }
}

pub(super) fn transpose(source: Rows<'_>, out: &mut [u8]) {
    let Rows { width, height, .. } = source;
    if width < 16 || height < 16 {
        for (x, column) in out.chunks_exact_mut(height).take(width).enumerate() {
            (0..height).for_each(|y| column[y] = source.row(y)[x]);
        }
        return;
    }
    for y in covering(height, 16) {
        for x in covering(width, 16) {
            let mut tile = [[0; 16]; 16];
            for (line, row) in tile.iter_mut().enumerate() {
                row.copy_from_slice(&source.row(y + line)[x..][..16]);
            }
            let mut tile: [u8; 256] = bytemuck::cast(tile);
            // Each riffle of the two halves rotates the bits of a byte's index by one.
            for _ in 0..4 {
                let halves = tile;
                for (at, pair) in tile.as_chunks_mut().0.iter_mut().enumerate() {
                    *pair = [halves[at], halves[128 + at]];
                }
            }
            for (line, column) in tile.chunks_exact(16).enumerate() {
                out[(x + line) * height + y..][..16].copy_from_slice(column);
            }
        }
    }
}

pub(super) fn look_up(table: &[u8; 256], bytes: &mut [u8]) {
    for byte in bytes {
        *byte = table[usize::from(*byte)];
    }
}

pub(super) fn split(source: Rows<'_>, [red, green, blue]: [&mut [u8]; 3]) {
    for y in 0..source.height {
        let pixels = source.row(y).as_chunks().0;
        let line = y * pixels.len()..;
        let planes = red[line.clone()].iter_mut().zip(&mut green[line.clone()]);
        for (((red, green), blue), &pixel) in planes.zip(&mut blue[line]).zip(pixels) {
            [*red, *green, *blue] = pixel;
        }
    }
}
