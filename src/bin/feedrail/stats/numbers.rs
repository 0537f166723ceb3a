//! The range, the mean, the deviation and the histogram of any count of numbers, in one pass.

use std::ops::Add;

use serde::Serialize;

use crate::value::Value;

/// How many numbers are summarised at a time, which the first cache holds.
const BLOCK: usize = 2048;
/// A histogram has fewer bins than this, and fewer than the next when it is shown.
const BINS: usize = 64;
const SHOWN_BINS: usize = 17;
/// Independent sums, so that the compiler can use vectors.
const LANES: usize = 8;

/// A float holds every whole number below this exactly.
const EXACT: f64 = (1u64 << 53) as f64;

#[derive(Default)]
pub struct Numbers {
    finite: Option<Box<Finite>>,
    /// The exact range of the whole numbers that have been added one by one.
    whole_range: Option<(i64, i64)>,
    has_fractions: bool,
    infinite: u64,
    /// Numbers that have been added one by one, and are not summarised yet.
    waiting: Vec<f64>,
}

#[derive(Clone)]
struct Finite {
    count: u64,
    min: f64,
    max: f64,
    sum: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
    histogram: Histogram,
}

/// Its bins have a width of `2^scale`, and start at multiples of that. So two of them merge exactly.
#[derive(Clone)]
struct Histogram {
    scale: i32,
    /// The multiple at which the first bin starts, and the number of bins in use.
    first: i64,
    len: usize,
    counts: [u64; BINS],
}

impl Histogram {
    /// The finest empty one that covers a range with fewer than `bins`, and is no finer than `scale`.
    fn covering(min: f64, max: f64, bins: usize, scale: i32) -> Self {
        let exponent = |number: f64| ((number.to_bits() >> 52) & 0x7ff) as i32 - 1023;
        // A bin's number must be exact as a float.
        let least = exponent(min.abs().max(max.abs())) - 50;
        let mut scale = scale
            .max(least)
            .max(exponent(max / 2.0 - min / 2.0) - 6)
            .max(-1000);
        loop {
            let [first, last] = [min, max].map(|end| (end * 2f64.powi(-scale)).floor() as i64);
            let len = (last - first + 1) as usize;
            if len < bins {
                let counts = [0; BINS];
                return Self {
                    scale,
                    first,
                    len,
                    counts,
                };
            }
            scale += 1;
        }
    }

    fn add(&mut self, numbers: &[f64]) {
        // From 64 to 128, a float's whole part is in the first six bits of its fraction.
        let (factor, offset) = (2f64.powi(-self.scale), BINS as f64 - self.first as f64);
        let bin = |number: f64| ((number * factor + offset).to_bits() >> 46) as usize % BINS;
        // Neighbours often share a bin, and would wait for each other's count.
        let mut counts = [[0u32; BINS]; 4];
        let (rows, rest) = numbers.as_chunks::<4>();
        for row in rows {
            (counts.iter_mut().zip(row)).for_each(|(counts, &number)| counts[bin(number)] += 1);
        }
        rest.iter().for_each(|&number| counts[0][bin(number)] += 1);
        // A number just below the last bin's end may have been rounded up to it.
        for bin in 0..=self.len {
            let count: u32 = counts.iter().map(|counts| counts[bin]).sum();
            self.counts[bin.min(self.len - 1)] += u64::from(count);
        }
    }

    /// Takes in one that is no coarser, and lies within this one's range.
    fn take_in(&mut self, finer: &Self) {
        let shift = (self.scale - finer.scale).min(63);
        for (bin, count) in (finer.first..).zip(&finer.counts[..finer.len]) {
            let own = ((bin >> shift) - self.first).clamp(0, self.len as i64 - 1);
            self.counts[own as usize] += count;
        }
    }
}

/// Folds `numbers` in lanes, and then the lanes.
#[inline(always)]
fn fold(
    numbers: &[f64],
    start: f64,
    step: impl Fn(f64, f64) -> f64,
    join: fn(f64, f64) -> f64,
) -> f64 {
    let ((rows, rest), mut lanes) = (numbers.as_chunks::<LANES>(), [start; LANES]);
    for row in rows {
        (lanes.iter_mut().zip(row)).for_each(|(lane, &number)| *lane = step(*lane, number));
    }
    let rest = rest.iter().copied().fold(start, step);
    lanes.into_iter().fold(rest, join)
}

fn sum_of(numbers: &[f64]) -> f64 {
    fold(numbers, 0.0, |sum, it| sum + it, f64::add)
}

impl Finite {
    fn of(numbers: &[f64], sum: f64) -> Option<Self> {
        let (first, count) = (*numbers.first()?, numbers.len() as u64);
        let (lesser, greater) = (
            |a, b| if b < a { b } else { a },
            |a, b| if b > a { b } else { a },
        );
        let (min, max) = (
            fold(numbers, first, lesser, lesser),
            fold(numbers, first, greater, greater),
        );
        let mean = sum / count as f64;
        let squares = fold(
            numbers,
            0.0,
            |sum, it| sum + (it - mean) * (it - mean),
            f64::add,
        );
        let mut histogram = Histogram::covering(min, max, BINS, i32::MIN);
        histogram.add(numbers);
        Some(Self {
            count,
            min,
            max,
            sum,
            squares,
            histogram,
        })
    }

    fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }

    /// The deviation follows Chan, Golub and LeVeque's rule for pairs.
    fn merge(&mut self, other: &Self) {
        let (ours, theirs) = (self.count as f64, other.count as f64);
        let gap = other.mean() - self.mean();
        self.squares += other.squares + gap * gap * ours * theirs / (ours + theirs);
        (self.count, self.sum) = (self.count + other.count, self.sum + other.sum);
        if other.min < self.min
            || other.max > self.max
            || other.histogram.scale > self.histogram.scale
        {
            (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
            let scale = self.histogram.scale.max(other.histogram.scale);
            let wider = Histogram::covering(self.min, self.max, BINS, scale);
            let narrower = std::mem::replace(&mut self.histogram, wider);
            self.histogram.take_in(&narrower);
        }
        self.histogram.take_in(&other.histogram);
    }
}

impl Numbers {
    pub fn add_whole(&mut self, number: i64) {
        self.widen((number, number));
        self.wait(number as f64);
    }

    pub fn add_count(&mut self, count: usize) {
        self.add_whole(count as i64);
    }

    /// It must not be NaN.
    pub fn add_float(&mut self, number: f64) {
        self.has_fractions = true;
        match number.is_finite() {
            true => self.wait(number),
            false => self.infinite += 1,
        }
    }

    fn wait(&mut self, number: f64) {
        self.waiting.push(number);
        if self.waiting.len() == BLOCK {
            self.settle();
        }
    }

    fn settle(&mut self) {
        let block = Finite::of(&self.waiting, sum_of(&self.waiting));
        self.waiting.clear();
        self.take_in(block.as_ref());
    }

    /// Adds all but the NaNs, and returns how many that is.
    pub fn add_all(&mut self, numbers: &[f64], are_whole: bool) -> u64 {
        let (mut kept, mut count) = ([0.0; BLOCK], 0);
        for mut block in numbers.chunks(BLOCK) {
            let mut sum = sum_of(block);
            if !sum.is_finite() {
                // Nulls fall at random, so there is no branch on them.
                let (mut len, mut infinite) = (0, 0);
                for &number in block {
                    kept[len % BLOCK] = number;
                    len += usize::from(number.abs() < f64::INFINITY);
                    infinite += u64::from(number.abs() == f64::INFINITY);
                }
                (self.infinite, count) = (self.infinite + infinite, count + infinite);
                block = &kept[..len];
                sum = sum_of(block);
            }
            self.take_in(Finite::of(block, sum).as_ref());
            count += block.len() as u64;
        }
        self.has_fractions |= !are_whole && count > 0;
        count
    }

    /// Whether it has whole numbers whose range a float may have rounded.
    pub fn is_rounded(&self) -> bool {
        !self.has_fractions
            && self
                .finite
                .as_ref()
                .is_some_and(|it| it.max.max(-it.min) >= EXACT)
    }

    fn widen(&mut self, (min, max): (i64, i64)) {
        let (least, most) = self.whole_range.unwrap_or((min, max));
        self.whole_range = Some((least.min(min), most.max(max)));
    }

    fn take_in(&mut self, other: Option<&Finite>) {
        match (&mut self.finite, other) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (none, Some(theirs)) => *none = Some(theirs.clone().into()),
            (_, None) => {}
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        other.settle();
        self.take_in(other.finite.as_deref());
        other
            .whole_range
            .into_iter()
            .for_each(|range| self.widen(range));
        self.has_fractions |= other.has_fractions;
        self.infinite += other.infinite;
    }

    pub fn figures(mut self) -> Option<Figures> {
        self.settle();
        let is_rounded = self.is_rounded();
        let Some(all) = self.finite else {
            let infinite = self.infinite;
            return (infinite > 0).then(|| Figures {
                infinite,
                ..Figures::default()
            });
        };
        let whole_range = match is_rounded {
            true => self.whole_range,
            false => (!self.has_fractions).then_some((all.min as i64, all.max as i64)),
        };
        let finest = all.histogram.scale.max(whole_range.map_or(i32::MIN, |_| 0));
        let mut shown = Histogram::covering(all.min, all.max, SHOWN_BINS, finest);
        shown.take_in(&all.histogram);
        let start_of = |bin: i64| bin as f64 * 2f64.powi(shown.scale);
        let bins = (shown.first..).zip(&shown.counts[..shown.len]);
        let bins = bins.map(|(bin, &count)| Bin {
            from: start_of(bin),
            below: start_of(bin + 1),
            count,
        });
        Some(Figures {
            count: all.count,
            infinite: self.infinite,
            min: whole_range.map_or(all.min.into(), |(min, _)| min.into()),
            max: whole_range.map_or(all.max.into(), |(_, max)| max.into()),
            sum: all.sum,
            mean: all.mean(),
            deviation: (all.squares / (all.count - 1).max(1) as f64).sqrt(),
            histogram: bins.collect(),
        })
    }
}

/// All but `infinite` are about the finite numbers.
#[derive(Default, Serialize)]
pub struct Figures {
    pub count: u64,
    pub infinite: u64,
    pub min: Value,
    pub max: Value,
    pub sum: f64,
    pub mean: f64,
    /// That of a sample, with one less than the count as the divisor.
    pub deviation: f64,
    pub histogram: Vec<Bin>,
}

#[derive(Serialize)]
pub struct Bin {
    pub from: f64,
    pub below: f64,
    pub count: u64,
}
