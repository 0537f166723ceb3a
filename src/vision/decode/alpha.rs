//! Takes the alpha out of pixels, by dropping it or by laying them over a background.

use crate::error::{Result, bad_sample};

/// One value of a pixel, of 8 or 16 bits.
pub(super) trait Level: Copy + PartialEq + Into<u32> {
    const MAX: u32;

    fn of(level: u32) -> Self;
}

impl Level for u8 {
    const MAX: u32 = 255;

    fn of(level: u32) -> Self {
        level as Self
    }
}

impl Level for u16 {
    const MAX: u32 = 65_535;

    fn of(level: u32) -> Self {
        level as Self
    }
}

/// Takes pixels of grey or RGB, with alpha if their `channels` are even. Returns pixels of grey or
/// RGB, and their channels.
pub(super) fn without_alpha<T: Level>(
    values: Vec<T>,
    channels: usize,
    background: Option<[u8; 3]>,
) -> Result<(Vec<T>, usize)> {
    Ok(match (channels, background) {
        (2, None) => (dropped::<T, 2, 1>(values.as_chunks().0)?, 1),
        (4, None) => (dropped::<T, 4, 3>(values.as_chunks().0)?, 3),
        (2 | 4, Some(background)) => (over(&values, channels, background), 3),
        _ => (values, channels),
    })
}

fn dropped<T: Level, const STORED: usize, const KEPT: usize>(
    pixels: &[[T; STORED]],
) -> Result<Vec<T>> {
    let is_one_colour = pixels
        .iter()
        .all(|pixel| pixel[..KEPT] == pixels[0][..KEPT]);
    if is_one_colour && pixels.iter().any(|pixel| pixel[KEPT] != pixels[0][KEPT]) {
        return Err(bad_sample(
            "the image is drawn only in its alpha, and is all one colour without it; give the \
             `Decoder` a `background`",
        ));
    }
    let colour = |pixel: &[T; STORED]| std::array::from_fn::<T, KEPT, _>(|index| pixel[index]);
    Ok(Vec::from_iter(pixels.iter().map(colour)).into_flattened())
}

fn over<T: Level>(values: &[T], channels: usize, background: [u8; 3]) -> Vec<T> {
    let background = background.map(|level| u32::from(level) * (T::MAX / 255));
    let sources = if channels == 2 { [0; 3] } else { [0, 1, 2] };
    let blend = |pixel: &[T]| {
        let alpha: u32 = pixel[channels - 1].into();
        [0, 1, 2].map(|index| {
            let sum = pixel[sources[index]].into() * alpha + background[index] * (T::MAX - alpha);
            T::of((sum + T::MAX / 2) / T::MAX)
        })
    };
    Vec::from_iter(values.chunks_exact(channels).map(blend)).into_flattened()
}
