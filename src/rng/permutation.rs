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
        let mut value = self.encrypt([place]);
        while value[0] >= self.len {
            value = self.encrypt(value);
        }
        value[0]
    }

    /// Replaces each place with what [`get`](Self::get) gives for it.
    ///
    /// One value's rounds wait for each other, and whether it lands inside cannot be predicted. So
    /// this works on several values at once, and has no branch on any of them.
    pub(crate) fn get_all(&self, places: &mut [u64]) {
        const RUN: usize = 64;
        for places in places.chunks_mut(RUN) {
            let (mut values, mut left) = ([0; RUN], places.len());
            let mut homes: [usize; RUN] = std::array::from_fn(|home| home);
            values[..left].copy_from_slice(places);
            while left > 0 {
                for four in &mut values.as_chunks_mut::<4>().0[..left.div_ceil(4)] {
                    *four = self.encrypt(*four);
                }
                for at in 0..std::mem::take(&mut left) {
                    places[homes[at]] = values[at];
                    (values[left], homes[left]) = (values[at], homes[at]);
                    left += usize::from(values[at] >= self.len);
                }
            }
        }
    }

    #[inline]
    fn encrypt<const N: usize>(&self, values: [u64; N]) -> [u64; N] {
        let mut halves = values.map(|value| (value >> self.low_bits, value & mask(self.low_bits)));
        // Adding, unlike xor, also reaches the odd permutations.
        for [first, second] in self.keys {
            for (high, low) in &mut halves {
                *high = high.wrapping_add(round(*low, first)) & mask(self.high_bits);
            }
            for (high, low) in &mut halves {
                *low = low.wrapping_add(round(*high, second)) & mask(self.low_bits);
            }
        }
        halves.map(|(high, low)| high << self.low_bits | low)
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

#[cfg(test)]
mod tests {
    use super::Permutation;

    #[test]
    fn many_places_at_once_give_what_each_gives_alone() {
        for len in [1, 3, 63, 64, 65, 257, 1000] {
            let order = Permutation::new(len, len);
            let mut all = Vec::from_iter(0..len);
            order.get_all(&mut all);
            assert!(all.into_iter().eq((0..len).map(|place| order.get(place))));
        }
    }
}
