//! The 14 operations of RandAugment and TrivialAugment, and how strong each may be.

use super::Canvas;
use crate::rng::Rng;

/// The number of magnitudes, of which the first changes nothing.
pub(super) const BINS: usize = 31;

/// What the operations do at the highest magnitude.
pub(super) struct Policy {
    shear: f64,
    /// In pixels, along each axis.
    shift: [f64; 2],
    degrees: f64,
    /// How far the factors of brightness and its kin are from 1.
    factor: f64,
    dropped_bits: f64,
    is_smooth: bool,
}

impl Policy {
    pub(super) fn rand_augment(size: [usize; 2], is_smooth: bool) -> Self {
        Self {
            shear: 0.3,
            shift: size.map(|side| side as f64 * 150.0 / 331.0),
            degrees: 30.0,
            factor: 0.9,
            dropped_bits: 4.0,
            is_smooth,
        }
    }

    pub(super) fn trivial_augment(is_smooth: bool) -> Self {
        Self {
            shear: 0.99,
            shift: [32.0; 2],
            degrees: 135.0,
            factor: 0.99,
            dropped_bits: 6.0,
            is_smooth,
        }
    }

    /// Draws an operation and its sign, and applies it at the magnitude `bin`.
    pub(super) fn apply_one(&self, canvas: &mut Canvas, bin: usize, rng: &mut Rng) {
        let scaled = |most: f64| most * bin as f64 / (BINS - 1) as f64;
        let (operation, sign) = (
            rng.range(0..14u32),
            if rng.chance(0.5) { -1.0 } else { 1.0 },
        );
        let (shear, factor) = (sign * scaled(self.shear), 1.0 + sign * scaled(self.factor));
        let [right, down] = self.shift.map(|most| (sign * scaled(most)) as isize);
        match operation {
            0 => {}
            // A shear leaves the top left corner in its place.
            1 => canvas.warp([[1.0, shear, shear / 2.0], [0.0, 1.0, 0.0]], self.is_smooth),
            2 => canvas.warp([[1.0, 0.0, 0.0], [shear, 1.0, shear / 2.0]], self.is_smooth),
            3 => canvas.shift([right, 0]),
            4 => canvas.shift([0, down]),
            5 => canvas.rotate(sign * scaled(self.degrees), self.is_smooth),
            6 => canvas.brightness(factor),
            7 => canvas.saturation(factor),
            8 => canvas.contrast(factor),
            9 => canvas.sharpness(factor),
            10 => canvas.drop_bits(scaled(self.dropped_bits).round_ties_even() as u32),
            11 => canvas.solarize(solarize_threshold(bin)),
            12 => canvas.stretch_contrast(),
            _ => canvas.equalize(),
        }
    }
}

/// torchvision's threshold is an `f32`, whose rounding decides whether a whole number is inverted.
fn solarize_threshold(bin: usize) -> f64 {
    let (last, step) = (BINS - 1, 1.0 / (BINS - 1) as f32);
    let share = if bin < BINS / 2 {
        1.0 - step * bin as f32
    } else {
        step * (last - bin) as f32
    };
    (255.0 * share).into()
}
