//! A random permutation that can be read at any place, in constant memory.

use super::{GOLDEN_GAMMA, Rng};

const ROUNDS: usize = 8;

/// A shuffle of `0..len` that is computed, not stored.
///
/// A Feistel network permutes the next power of two. A result past `len` is
/// fed back in until it lands inside, which keeps the map one-to-one.
#[derive(Clone, Debug)]
pub(crate) struct Permutation {
    len: u64,
    low_bits: u32,
    high_bits: u32,
    keys: [u64; ROUNDS],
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
            keys: std::array::from_fn(|_| rng.next_u64()),
        }
    }

    #[inline]
    pub(crate) fn get(&self, place: u64) -> u64 {
        debug_assert!(place < self.len);
        let compute = |half, number: usize| round(half, self.keys[number]);
        let mut value = self.encrypt([place], compute);
        while value[0] >= self.len {
            value = self.encrypt(value, compute);
        }
        value[0]
    }

    /// Replaces each place with what [`get`](Self::get) gives for it.
    pub(crate) fn get_all(&self, places: &mut [u64]) {
        self.get_all_with(places, |half, number| round(half, self.keys[number]));
    }

    fn get_all_with(&self, places: &mut [u64], round: impl Fn(u64, usize) -> u64 + Copy) {
        // One value's rounds wait for each other, and whether it lands inside cannot be predicted.
        // So this works on several values at once, and has no branch on any of them.
        const RUN: usize = 128;
        for places in places.chunks_mut(RUN) {
            let (mut values, mut left) = ([0; RUN], places.len());
            let mut homes: [u8; RUN] = std::array::from_fn(|home| home as u8);
            values[..left].copy_from_slice(places);
            while left > 0 {
                for four in &mut values.as_chunks_mut::<4>().0[..left.div_ceil(4)] {
                    *four = self.encrypt(*four, round);
                }
                for at in 0..std::mem::take(&mut left) {
                    let (value, home) = (values[at], homes[at]);
                    places[usize::from(home)] = value;
                    (values[left % RUN], homes[left % RUN]) = (value, home);
                    left += usize::from(value >= self.len);
                }
            }
        }
    }

    /// `round` gives the result of a half in the round of some number.
    #[inline(always)]
    fn encrypt<const N: usize>(
        &self,
        values: [u64; N],
        round: impl Fn(u64, usize) -> u64,
    ) -> [u64; N] {
        let mut halves = values.map(|value| (value >> self.low_bits, value & mask(self.low_bits)));
        // Adding, unlike xor, also reaches the odd permutations.
        for number in (0..ROUNDS).step_by(2) {
            for (high, low) in &mut halves {
                *high = high.wrapping_add(round(*low, number)) & mask(self.high_bits);
            }
            for (high, low) in &mut halves {
                *low = low.wrapping_add(round(*high, number + 1)) & mask(self.low_bits);
            }
        }
        halves.map(|(high, low)| high << self.low_bits | low)
    }
}

/// A permutation that is to be read at many places.
#[derive(Debug)]
pub(crate) struct Tabulated {
    order: Permutation,
    /// What each half gives in each round. It is empty if that would outgrow the nearest caches.
    rounds: Vec<[u16; ROUNDS]>,
}

impl Tabulated {
    pub(crate) fn new(len: u64, key: u64) -> Self {
        let order = Permutation::new(len, key);
        let halves = if order.high_bits <= 12 {
            1 << order.high_bits
        } else {
            0
        };
        let rounds = (0..halves).map(|half| order.keys.map(|key| round(half, key) as u16));
        Self {
            rounds: rounds.collect(),
            order,
        }
    }

    #[inline]
    pub(crate) fn get(&self, place: u64) -> u64 {
        self.order.get(place)
    }

    /// Replaces each place with what [`get`](Self::get) gives for it.
    pub(crate) fn get_all(&self, places: &mut [u64]) {
        let order = &self.order;
        match self.rounds.get(..=mask(order.high_bits) as usize) {
            Some(all) => {
                order.get_all_with(places, |half, number| all[half as usize][number].into())
            }
            None => order.get_all(places),
        }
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
    use super::Tabulated;

    #[test]
    fn many_places_at_once_give_what_each_gives_alone() {
        for len in [
            1,
            3,
            127,
            128,
            129,
            257,
            1000,
            1 << 24,
            (1 << 24) + 1,
            u64::MAX,
        ] {
            let (order, places) = (Tabulated::new(len, len), len.saturating_sub(1000)..len);
            let mut all = Vec::from_iter(places.clone());
            order.get_all(&mut all);
            assert!(all.into_iter().eq(places.map(|place| order.get(place))));
        }
    }
}
