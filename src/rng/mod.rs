//! Randomness that never changes between versions.
//!
//! Checkpoints depend on every bit that this module produces, and
//! `tests/order/vectors.rs` pins them.

mod permutation;
mod range;

pub(crate) use permutation::{Permutation, Tabulated};
pub use range::UniformRange;

use crate::kernels::random::{GOLDEN_GAMMA, advance, scramble, unit};

/// Derives a key from a parent and a part. Different parts never collide.
#[inline]
pub(crate) fn derive(parent: u64, part: u64) -> u64 {
    let parent = scramble(parent.wrapping_add(GOLDEN_GAMMA));
    scramble(parent ^ part.wrapping_mul(GOLDEN_GAMMA))
}

/// Folds `bytes` into a running hash. It detects accidents, not forgeries.
pub(crate) fn digest(hash: u64, bytes: &[u8]) -> u64 {
    let hash = derive(hash, bytes.len() as u64);
    bytes.chunks(8).fold(hash, |hash, chunk| {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        derive(hash, u64::from_le_bytes(word))
    })
}

/// The uses of a key, kept apart so that no two share a stream of numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Items = 1,
    Order = 2,
    Split = 3,
    Stage = 4,
    Child = 5,
    Group = 6,
    Substitute = 7,
    Source = 8,
    Lane = 9,
    Input = 10,
    Replay = 11,
}

impl Purpose {
    /// The `part`th key for this purpose under `parent`.
    #[inline]
    pub(crate) fn key(self, parent: u64, part: u64) -> u64 {
        derive(derive(parent, self as u64), part)
    }
}

/// A small, fast generator (SplitMix64) whose output is the same in every release.
///
/// [`with_rng`](crate::Pipeline::with_rng) gives each item one of its own. It is
/// not for secrets. To use another library's distributions, seed its generator
/// from [`next_u64`](Self::next_u64).
///
/// ```
/// let mut rng = feedrail::Rng::new(7);
/// let shift = rng.range(-4..=4);
/// let scale = rng.range(0.8..1.2);
/// assert!((-4..=4).contains(&shift) && (0.8..1.2).contains(&scale));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rng {
    state: u64,
}

impl Rng {
    /// Creates a generator from a seed.
    pub fn new(seed: u64) -> Self {
        Self { state: seed }
    }

    /// Draws 64 uniform bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.skip(1);
        scramble(self.state)
    }

    /// Passes over some draws, and returns the state from before them.
    #[inline]
    pub(crate) fn skip(&mut self, draws: u64) -> u64 {
        let before = self.state;
        self.state = advance(before, draws);
        before
    }

    /// Draws uniformly from `0.0..1.0`.
    #[inline]
    pub fn f32(&mut self) -> f32 {
        (self.next_u64() >> 40) as f32 / (1u32 << 24) as f32
    }

    /// Draws uniformly from `0.0..1.0`.
    #[inline]
    pub fn f64(&mut self) -> f64 {
        unit(self.next_u64())
    }

    /// Returns `true` with the given probability.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.f64() < probability
    }

    /// Draws from the standard normal distribution.
    ///
    /// The last bit of the result depends on the platform's `ln` and `cos`.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.f64()).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.f64()).cos()
    }

    /// Puts `items` in a uniformly random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last as u64 + 1) as usize);
        }
    }

    /// Draws from `0..bound` without bias, by Lemire's multiply and reject.
    #[inline]
    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        loop {
            let product = u128::from(self.next_u64()) * u128::from(bound);
            let low = product as u64;
            if low >= bound || low >= bound.wrapping_neg() % bound {
                return (product >> 64) as u64;
            }
        }
    }
}
