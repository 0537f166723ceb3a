//! The UCI digits. `README.md` in this folder has their credit.

use feedrail::prelude::*;
use feedrail::{BoxError, Rng};

/// Pixels from 0 to 1, the label, and the row in the file.
pub type Digit = (Vec<f32>, u8, usize);

pub fn load() -> Result<InMemory<Digit>, BoxError> {
    let rows = include_str!("digits.csv").lines().enumerate();
    rows.map(|(row, line)| {
        let (pixels, label) = line.rsplit_once(',').ok_or("a row has no label")?;
        let pixels = pixels
            .split(',')
            .map(|pixel| pixel.parse().map(|ink: f32| ink / 16.0));
        Ok((pixels.collect::<Result<_, _>>()?, label.parse()?, row))
    })
    .collect()
}

/// Moves a square image by up to half a pixel each way, and varies its ink.
pub fn augment(image: &[f32], rng: &mut Rng) -> Vec<f32> {
    let side = image.len().isqrt();
    let (dx, dy, ink) = (
        rng.range(-0.5..0.5),
        rng.range(-0.5..0.5),
        rng.range(0.9..1.1),
    );
    // The pixel itself and its neighbour towards the shift, with their weights.
    let taps = |at: usize, shift: f32| {
        let neighbour = at
            .saturating_add_signed(shift.signum() as isize)
            .min(side - 1);
        [(at, 1.0 - shift.abs()), (neighbour, shift.abs())]
    };
    (0..image.len())
        .map(|pixel| {
            let along =
                |y: usize| taps(pixel % side, dx).map(|(x, weight)| weight * image[y * side + x]);
            let rows =
                taps(pixel / side, dy).map(|(y, weight)| weight * along(y).iter().sum::<f32>());
            ink * rows.iter().sum::<f32>()
        })
        .collect()
}
