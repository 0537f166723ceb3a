//! A random permutation that can be read at any place, in constant memory.

use super::{GOLDEN_GAMMA, Rng};

/// A shuffle of `0..len` that is computed, not stored.
///
/// A Feistel network permutes the next power of two. A result past `len` is
/// fed back in until it lands inside, which keeps the map one-to-one.
#[derive(Clone, Debug)]
pub(crate) struct Permutation {
    len: u64,
    low_bits: u32,
    high_bits: u32,
    keys: [[u64; 2]; 4],
}

impl Permutation {
    /// The narrowest network that is used. Narrower ones are measurably far from uniform.
    const MIN_BITS: u32 = 8;

    pub(crate) fn new(len: u64, key: u64) -> Self {
        let bits = (u64::BITS - len.saturating_sub(1).leading_zeros()).max(Self::MIN_BITS);
        let mut rng = Rng::new(key);
        Self {
            len,
            low_bits: bits / 2,
            high_bits: bits - bits / 2,
            keys: std::array::from_fn(|_| [rng.next_u64(), rng.next_u64()]),
        }
    }

    #[inline]
    pub(crate) fn get(&self, place: u64) -> u64 {
        debug_assert!(place < self.len);
        let mut value = self.encrypt(place);
        while value >= self.len {
            value = self.encrypt(value);
        }
        value
    }

    #[inline]
    fn encrypt(&self, value: u64) -> u64 {
        let (mut high, mut low) = (value >> self.low_bits, value & mask(self.low_bits));
        // Adding, unlike xor, also reaches the odd permutations.
        for [first, second] in self.keys {
            high = high.wrapping_add(round(low, first)) & mask(self.high_bits);
            low = low.wrapping_add(round(high, second)) & mask(self.low_bits);
        }
        high << self.low_bits | low
    }
}

#[inline]
fn mask(bits: u32) -> u64 {
    (1 << bits) - 1
}

#[inline]
fn round(half: u64, key: u64) -> u64 {
    let x = (half ^ key).wrapping_mul(GOLDEN_GAMMA);
    (x ^ (x >> 32)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32
}
