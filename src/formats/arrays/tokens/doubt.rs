//! Tells from a sample of a raw file that its ids have another width than was stated.

use std::collections::HashSet;
use std::ops::RangeInclusive;

/// Fewer ids than this show nothing of their width.
const FEWEST: usize = 4;
/// Nor do fewer than this show how their values are spread.
const FEWEST_FOR_SPREAD: usize = 32;
/// Far above any tokenizer's vocabulary, and below most pairs of ids that are read as one.
const HUGE: u64 = 1 << 22;

/// Says what `sample` looks like, unless it may be ids of `size` bytes.
pub(super) fn doubt(size: usize, sample: &[u8]) -> Option<&'static str> {
    let all_below = |ids: &[u64], end| ids.len() >= FEWEST && ids.iter().all(|&id| id < end);
    if size < 8 && all_below(&ids(8, sample), HUGE) {
        return Some("64-bit ids read in parts; is the width i64?");
    }
    // A tiny vocabulary also keeps every other id small, but then the rest are small too.
    let wide = ids(4, sample);
    let are_lows_larger = share(&wide, |id| id as u16 >= 256) > 0.5
        || wide.len() >= FEWEST_FOR_SPREAD && share(&wide, |id| id as u16 >= 16) > 0.25;
    let are_halves = all_below(&wide, 1 << 16) || all_below(&wide, 1 << 19) && are_lows_larger;
    if size < 4 && are_halves {
        return Some("32-bit ids read in parts; is the width u32 or i32?");
    }
    if size == 1 {
        let pairs = ids(2, sample);
        let are_padded = pairs.len() >= FEWEST_FOR_SPREAD && all_below(&pairs, 1 << 8);
        return (are_padded || are_bytes_of_pairs(sample))
            .then_some("16-bit ids read in parts; is the width u16?");
    }
    let ids = ids(size, sample);
    (are_huge(&ids) || have_like_halves(&ids, size))
        .then_some("narrower ids read together; is the width too large?")
}

/// The numbers of `size` bytes, but for zeros and labels such as -100, which say nothing of a width.
fn ids(size: usize, sample: &[u8]) -> Vec<u64> {
    let value = |id: &[u8]| id.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let least_label = (u64::MAX >> (64 - 8 * size)) - 127;
    let ids = sample.chunks_exact(size).map(value);
    ids.filter(|id| (1..least_label).contains(id)).collect()
}

fn share(ids: &[u64], is_so: impl Fn(u64) -> bool) -> f64 {
    ids.iter().filter(|&&id| is_so(id)).count() as f64 / ids.len().max(1) as f64
}

/// A few huge numbers are damage, and the same few are markers.
fn are_huge(ids: &[u64]) -> bool {
    let huge = HashSet::<&u64>::from_iter(ids.iter().filter(|&&id| id >= HUGE));
    huge.len() >= FEWEST && share(ids, |id| id >= HUGE) > 0.125
}

/// Whether both halves of the numbers come from one small alphabet, as two characters do. The low
/// halves of real ids are spread over all values, and the high halves are not.
fn have_like_halves(ids: &[u64], size: usize) -> bool {
    const ALPHABET: RangeInclusive<usize> = 3..=176;
    let bits = 4 * size;
    let (low, high) = (|id: u64| id % (1 << bits), |id: u64| id >> bits);
    let lows = HashSet::<u64>::from_iter(ids.iter().map(|&id| low(id)));
    let highs = HashSet::<u64>::from_iter(ids.iter().map(|&id| high(id)));
    let is_shared = |id| lows.contains(&high(id)) && highs.contains(&low(id));
    ids.len() >= FEWEST_FOR_SPREAD
        && ALPHABET.contains(&lows.len())
        && ALPHABET.contains(&highs.len())
        && share(ids, |id| high(id) > 0) > 0.5
        && share(ids, is_shared) > 0.9
}

/// Whether bytes at even offsets are varied, and far more often above the next byte than those at
/// odd offsets are. Among ids of one byte, the offset makes no difference.
fn are_bytes_of_pairs(sample: &[u8]) -> bool {
    let falls = |from: usize| {
        let pairs = sample.get(from..).unwrap_or_default().as_chunks().0.iter();
        pairs.filter(|[first, second]| first > second).count() as f64
    };
    let evens = HashSet::<&u8>::from_iter(sample.iter().step_by(2));
    let pairs = (sample.len() / 2) as f64;
    evens.len() >= FEWEST_FOR_SPREAD && falls(0) - falls(1) > 6.0 * pairs.sqrt()
}
