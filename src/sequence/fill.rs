//! Divides pieces of known lengths among rows, so that few tokens are padding.
//!
//! Best fit leaves gaps where there are no short pieces to fill them: lengths from 300 to 400 waste
//! a fifth of a row of 1,024. So each row is also filled by searching for a sum that fits it. That
//! spends the short pieces on the longest, and may leave none for those in between. Then the longest
//! are better off by themselves, so trials on a sample decide how many of them get best fit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::best_fit::best_fit;

/// The search tries about this many lengths, and at most this many pieces of each.
const LENGTHS_TRIED: usize = 256;
const COPIES_TRIED: usize = 4;

/// How many pieces the trials take.
const SAMPLE: usize = 4096;
/// The share of the pieces that get best fit is a number of these parts.
const PARTS: usize = 256;

/// The indices of each row's pieces. They must be in a random order, and none may be empty, or
/// longer than `len`.
pub(super) fn fill_rows(pieces: &[usize], len: usize) -> Vec<Vec<usize>> {
    let sample = &pieces[..pieces.len().min(SAMPLE)];
    let trial = |parts| (fill(sample, len, parts).len(), Reverse(parts));
    // A trial with under 0.5% of padding ends the search.
    let few_enough = (sample.iter().sum::<usize>() as f64 * 1.005 / len as f64).ceil() as usize;
    let mut best = trial(PARTS);
    for stride in [PARTS, 16, 4, 1] {
        let (Reverse(centre), reach) = (best.1, if stride < 16 { 3 * stride } else { PARTS });
        for parts in (centre.saturating_sub(reach)..PARTS.min(centre + reach + 1)).step_by(stride) {
            if best.0 > few_enough {
                best = best.min(trial(parts));
            }
        }
    }
    fill(pieces, len, best.1.0)
}

/// Places the longest pieces, which are so many `parts` of all, by best fit, and the rest by sums.
fn fill(pieces: &[usize], len: usize, parts: usize) -> Vec<Vec<usize>> {
    let mut order = Vec::from_iter(0..pieces.len());
    order.sort_by_key(|&piece| Reverse(pieces[piece]));
    let (longest, rest) = order.split_at(pieces.len() * parts / PARTS);
    let places = best_fit(longest.iter().map(|&piece| pieces[piece]), len);
    let mut rows = vec![Vec::new(); places.iter().max().map_or(0, |last| last + 1)];
    for (&piece, row) in longest.iter().zip(places) {
        rows[row].push(piece);
    }
    let mut pool = Pool(BTreeMap::new());
    for &piece in rest {
        pool.0.entry(pieces[piece]).or_default().push(piece);
    }
    rows.extend(by_sums(pool, len));
    rows
}

/// The pieces that are in no row yet, by their length.
struct Pool(BTreeMap<usize, Vec<usize>>);

impl Pool {
    fn longest_within(&self, room: usize) -> Option<usize> {
        self.0.range(..=room).next_back().map(|(&length, _)| length)
    }

    /// Moves a piece of that length to `row`, and returns the length.
    fn take(&mut self, length: usize, row: &mut Vec<usize>) -> usize {
        row.extend(self.0.get_mut(&length).and_then(Vec::pop));
        if self.0.get(&length).is_some_and(Vec::is_empty) {
            self.0.remove(&length);
        }
        length
    }

    /// The lengths of some pieces that together come close to `room`. It prefers long ones, which
    /// are the hardest to place later.
    fn closest_sum(&self, room: usize, near_enough: usize, sums: &mut Sums) -> Vec<usize> {
        sums.reset(room);
        let (mut limit, mut tried) = (room, 0);
        while let Some((&length, pieces)) = self.0.range(..=limit).next_back() {
            for _ in 0..pieces.len().min(room / length).min(COPIES_TRIED) {
                sums.add(length);
            }
            if room - sums.largest <= near_enough {
                break;
            }
            tried += 1;
            let stride = if tried < 16 { 1 } else { room / LENGTHS_TRIED };
            limit = length.saturating_sub(stride.max(1));
        }
        sums.parts()
    }
}

fn by_sums(mut pool: Pool, len: usize) -> Vec<Vec<usize>> {
    let (mut rows, mut sums) = (Vec::new(), Sums::default());
    while let Some(longest) = pool.longest_within(len) {
        let mut row = Vec::new();
        let mut room = len - pool.take(longest, &mut row);
        // Only the last few pieces of a row need a search.
        while let Some(length) = pool.longest_within(room).filter(|length| room > 4 * length) {
            room -= pool.take(length, &mut row);
        }
        for length in pool.closest_sum(room, len / 512, &mut sums) {
            room -= pool.take(length, &mut row);
        }
        while let Some(length) = pool.longest_within(room) {
            room -= pool.take(length, &mut row);
        }
        rows.push(row);
    }
    rows
}

/// The sums, up to a limit, that some of the lengths added so far can make.
#[derive(Default)]
struct Sums {
    limit: usize,
    /// A bit for each sum.
    reached: Vec<u64>,
    /// For each sum that is reached, the length that first made it so.
    last_part: Vec<usize>,
    largest: usize,
}

impl Sums {
    fn reset(&mut self, limit: usize) {
        (self.limit, self.largest) = (limit, 0);
        self.reached.clear();
        self.reached.resize(limit / 64 + 1, 0);
        self.reached[0] = 1;
        self.last_part
            .resize(self.last_part.len().max(limit + 1), 0);
    }

    fn add(&mut self, length: usize) {
        let (words, bits) = (length / 64, length % 64);
        let last = (self.largest + length).min(self.limit) / 64;
        // From the top down, so that no sum has this piece twice.
        for word in (words..=last).rev() {
            let below = (word > words).then(|| self.reached[word - words - 1]);
            let pair =
                u128::from(self.reached[word - words]) << 64 | u128::from(below.unwrap_or(0));
            let mut new = (pair << bits >> 64) as u64 & !self.reached[word];
            self.reached[word] |= new;
            while new != 0 {
                let sum = word * 64 + new.trailing_zeros() as usize;
                if sum <= self.limit {
                    (self.last_part[sum], self.largest) = (length, self.largest.max(sum));
                }
                new &= new - 1;
            }
        }
    }

    /// The lengths that make the largest sum.
    fn parts(&self) -> Vec<usize> {
        let (mut parts, mut sum) = (Vec::new(), self.largest);
        while sum > 0 {
            parts.push(self.last_part[sum]);
            sum -= self.last_part[sum];
        }
        parts
    }
}
