//! SplitMix64, of which any thread can compute any draw, and the noise of random erasing.

use core::f64::consts::{LN_2, SQRT_2, TAU};

pub(crate) const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// SplitMix64's output function: a bijection in which every bit affects every other.
#[inline]
pub(crate) fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// The state of a generator after this many draws.
#[inline]
pub(crate) fn advance(state: u64, draws: u64) -> u64 {
    state.wrapping_add(draws.wrapping_mul(GOLDEN_GAMMA))
}

/// Turns a draw into a number in `0.0..1.0`.
#[inline]
pub(crate) fn unit(draw: u64) -> f64 {
    (draw >> 11) as f64 / (1u64 << 53) as f64
}

/// How many draws a value of noise takes.
pub(crate) const NOISE_DRAWS: u64 = 2;

/// The standard normal variate of this index, from a generator in `state`.
///
/// It is Box and Muller's, as `Rng::normal` is, but does not depend on the platform.
#[inline]
pub(crate) fn noise(state: u64, index: u64) -> f32 {
    let uniform = |draw| unit(scramble(advance(state, NOISE_DRAWS * index + draw)));
    (sqrt(-2.0 * ln(1.0 - uniform(1))) * cos_of_turns(uniform(2))) as f32
}

#[inline(always)]
fn sqrt(x: f64) -> f64 {
    #[cfg(target_arch = "nvptx64")]
    return core::intrinsics::sqrtf64(x);
    #[cfg(not(target_arch = "nvptx64"))]
    x.sqrt()
}

/// The logarithm of a normal number, by the series of the inverse hyperbolic tangent.
#[inline(always)]
fn ln(x: f64) -> f64 {
    // This leaves a fraction from the root of 1/2 to that of 2.
    let exponent = ((x * SQRT_2).to_bits() >> 52) as i64 - 1023;
    let fraction = f64::from_bits(x.to_bits().wrapping_sub((exponent << 52) as u64));
    let s = (fraction - 1.0) / (fraction + 1.0);
    let term = |sum: f64, n: u8| sum * (s * s) + 1.0 / f64::from(2 * n + 1);
    exponent as f64 * LN_2 + 2.0 * s * (0..11).rev().fold(0.0, term)
}

/// The cosine of a share of a full turn, by the series of a sine within a quarter turn.
#[inline(always)]
fn cos_of_turns(turns: f64) -> f64 {
    let x = TAU * ((turns - 0.5).abs() - 0.25);
    let term = |sum: f64, n: u16| 1.0 - sum * (x * x * (1.0 / f64::from(2 * n * (2 * n + 1))));
    x * (1..11).rev().fold(1.0, term)
}

#[cfg(test)]
mod tests {
    use super::noise;
    use crate::Rng;

    #[test]
    fn noise_is_what_the_platform_computes() {
        let mut rng = Rng::new(7);
        for index in 0..200_000 {
            assert_eq!(noise(7, index), rng.normal() as f32, "value {index}");
        }
    }
}
