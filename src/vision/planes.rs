//! Moves bytes between planes and pixels. Each loop is written so that it is vectorised.

use multiversion::multiversion;

#[multiversion(targets("x86_64+avx2"))]
pub(super) fn deinterleave<const N: usize>(pixels: &[[u8; N]], planes: &mut [Vec<u8>; 3]) {
    let [a, b, c] = planes;
    for (((pixel, a), b), c) in pixels.iter().zip(a).zip(b).zip(c) {
        (*a, *b, *c) = (pixel[0], pixel[1], pixel[2]);
    }
}

#[multiversion(targets("x86_64+avx2"))]
pub(super) fn interleave(planes: &[Vec<u8>; 3], pixels: &mut [[u8; 4]]) {
    let [a, b, c] = planes;
    for (((pixel, &a), &b), &c) in pixels.iter_mut().zip(a).zip(b).zip(c) {
        *pixel = (u32::from(a) | u32::from(b) << 8 | u32::from(c) << 16).to_le_bytes();
    }
}

/// Doubles a row's width. Each new sample is three quarters of the old one, and a quarter of its
/// neighbour on that side.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn double(row: &[u8], out: &mut [[u8; 2]]) {
    let pair = |left: u8, own: u8, right: u8| {
        [left, right].map(|side| ((3 * u16::from(own) + u16::from(side) + 2) / 4) as u8)
    };
    let last = row.len() - 1;
    for (((out, &left), &own), &right) in out[1..]
        .iter_mut()
        .zip(row)
        .zip(&row[1..])
        .zip(row.get(2..).unwrap_or_default())
    {
        *out = pair(left, own, right);
    }
    for end in [0, last] {
        out[end] = pair(
            row[end.saturating_sub(1)],
            row[end],
            row[(end + 1).min(last)],
        );
    }
}

/// Returns the first `len` bytes of a reused buffer, which is replaced if it is too short.
pub(super) fn room(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}
