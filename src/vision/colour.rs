//! Converts between luma and chroma, grey, and red, green and blue.

use super::planes::{Plane, room};
use crate::kernels::image::luma;
use crate::kernels::number::{ROUNDER, round};

/// The whole number that is next below `value` or equal to it, for values within 2²².
#[inline(always)]
pub(super) fn floor(value: f32) -> f32 {
    let nearest = value + ROUNDER - ROUNDER;
    if nearest > value {
        nearest - 1.0
    } else {
        nearest
    }
}

/// The factors are JFIF's, in 16-bit fixed point. Each is split into a whole part and a rest that
/// fits in 16 bits, so that vectors need no wider lanes than they must.
#[inline(always)]
fn rgb([y, blueness, redness]: [u8; 3]) -> [u8; 3] {
    let (y, cb, cr) = (
        i16::from(y),
        i16::from(blueness) - 128,
        i16::from(redness) - 128,
    );
    // A product's high half, with one more bit to round by.
    let times = |factor: i16, chroma: i16| {
        ((((i32::from(factor) * i32::from(2 * chroma)) >> 16) as i16) + 1) >> 1
    };
    let green = (18_734 * i32::from(cr) - 22_554 * i32::from(cb) + (1 << 15)) >> 16;
    [
        y + cr + times(26_345, cr),
        y - cr + green as i16,
        y + 2 * cb + times(-14_942, cb),
    ]
    .map(|value| value.clamp(0, 255) as u8)
}

/// Converts the first `rows` rows of the planes of a shrunk JPEG, which then all have the luma's
/// shape. Chroma may be halved along one axis. `is_smooth` interpolates it as libjpeg does, in place
/// of repeating it.
#[inline(always)]
pub(super) fn convert_planes(
    planes: &mut [Plane; 3],
    rows: usize,
    is_smooth: bool,
    spare: &mut Vec<u8>,
) {
    let [luma, chromas @ ..] = planes;
    let len = rows * luma.stride;
    for chroma in chromas
        .iter_mut()
        .filter(|chroma| chroma.density != luma.density)
    {
        let out = room(spare, len).chunks_exact_mut(luma.stride);
        match chroma.density[0] == luma.density[0] {
            true => double_down(chroma, out, rows.div_ceil(2), is_smooth),
            false => double_across(chroma, out, is_smooth),
        }
        *chroma = Plane {
            values: std::mem::replace(spare, std::mem::take(&mut chroma.values)),
            ..*luma
        };
    }
    to_rgb(planes.each_mut().map(|plane| &mut plane.values[..len]));
}

/// Makes the first of the planes grey if there is to be one channel, or else all three RGB.
#[inline(always)]
pub(super) fn to_channels([a, b, c]: [&mut [u8]; 3], is_ycbcr: bool, channels: usize) {
    match (is_ycbcr, channels) {
        (true, 3) => to_rgb([a, b, c]),
        (false, 1) => {
            for ((a, b), c) in a.iter_mut().zip(b).zip(c) {
                *a = round(luma([(*a).into(), (*b).into(), (*c).into()]));
            }
        }
        _ => {}
    }
}

#[inline(always)]
fn to_rgb([a, b, c]: [&mut [u8]; 3]) {
    for ((a, b), c) in a.iter_mut().zip(b).zip(c) {
        [*a, *b, *c] = rgb([*a, *b, *c]);
    }
}

/// The half of a sample that lies towards `neighbour`. The second half is rounded upwards.
#[inline(always)]
fn half_of(own: u8, neighbour: u8, is_second: bool, is_smooth: bool) -> u8 {
    let smooth = (3 * u16::from(own) + u16::from(neighbour) + 1 + u16::from(is_second)) / 4;
    if is_smooth { smooth as u8 } else { own }
}

#[inline(always)]
fn double_down<'a>(
    plane: &Plane,
    out: impl Iterator<Item = &'a mut [u8]>,
    rows: usize,
    is_smooth: bool,
) {
    let last = rows.min(plane.size[1] - plane.origin[1]) - 1;
    let row = |y: usize| &plane.values[y.min(last) * plane.stride..][..plane.stride];
    for (y, out) in out.enumerate() {
        let is_second = y % 2 == 1;
        let neighbours = row(if is_second {
            y / 2 + 1
        } else {
            (y / 2).saturating_sub(1)
        });
        for ((out, &own), &neighbour) in out.iter_mut().zip(row(y / 2)).zip(neighbours) {
            *out = half_of(own, neighbour, is_second, is_smooth);
        }
    }
}

#[inline(always)]
fn double_across<'a>(plane: &Plane, out: impl Iterator<Item = &'a mut [u8]>, is_smooth: bool) {
    let len = plane.stride.min(plane.size[0] - plane.origin[0]);
    for (out, row) in out.zip(plane.values.chunks(plane.stride)) {
        (out[0], out[2 * len - 1]) = (row[0], row[len - 1]);
        let between = out[1..].as_chunks_mut().0.iter_mut();
        for ((pair, &left), &right) in between.zip(row).zip(&row[1..len]) {
            *pair = [
                half_of(left, right, true, is_smooth),
                half_of(right, left, false, is_smooth),
            ];
        }
    }
}
