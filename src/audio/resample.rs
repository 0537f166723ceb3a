//! Changes the rate of sound, by cutting or extending the spectra of overlapping blocks.

use std::cell::RefCell;
use std::rc::Rc;

use super::fft::Fft;
use super::lanes::{Complex, SIGNALS, gather, scatter, vectorised};

/// The filter falls as a normal distribution does. These are its middle and its deviation, as shares of
/// half the lower rate. So it loses 0.01 dB at 0.913, as soxr's HQ does, and 130 dB at 1.
const EDGE: f64 = 0.946;
const DEVIATION: f64 = 0.0108;
/// How far the filter rings, in samples of the lower rate. So much of each end of a block is dropped.
const RINGING: usize = 160;
/// The least samples of the lower rate in a block.
const LEAST_BLOCK: usize = 1280;
/// How many ratios a thread keeps the plans of.
const KEPT: usize = 16;

/// The length of `len` samples at the rate `from`, once they are at the rate `to`.
pub(super) fn resampled_len(len: u64, from: u64, to: u64) -> u64 {
    let len = (u128::from(len) * u128::from(to) + u128::from(from / 2)) / u128::from(from);
    len.try_into().unwrap_or(u64::MAX)
}

/// Makes `len` samples. The sound is taken to be silent before and after `samples`.
pub(super) fn resample(mut samples: Vec<f32>, from: u64, to: u64, len: usize) -> Vec<f32> {
    if from == to {
        samples.resize(len, 0.0);
        return samples;
    }
    let common = greatest_common_divisor(from, to);
    let plan = Plan::of(((from / common) as usize, (to / common) as usize));
    vectorised(
        #[inline(always)]
        || plan.run(&samples, len),
    )
}

/// The rate to resample from, for sound that is played at `rate`. A block holds the whole ratio of two rates,
/// so a high one is rounded, by 0.015% at most, to keep that ratio simple.
pub(super) fn simplified(rate: f64) -> u64 {
    let step = if rate > 65_536.0 { 20 } else { 1 };
    (rate / step as f64).round() as u64 * step
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

struct Plan {
    /// The fewest samples that go in, and that come out, in the same time.
    ratio: (usize, usize),
    forward: Fft,
    inverse: Fft,
    /// The gain of each frequency that is kept.
    gains: Vec<f32>,
    /// The samples at the start of an output block that are dropped.
    margin: usize,
    /// How many times the `ratio` one block starts after another.
    step: usize,
}

impl Plan {
    fn of(ratio: (usize, usize)) -> Rc<Self> {
        thread_local! {
            static RECENT: RefCell<Vec<Rc<Plan>>> = const { RefCell::new(Vec::new()) };
        }
        RECENT.with_borrow_mut(|recent| {
            let known = recent.iter().position(|plan| plan.ratio == ratio);
            let plan = known.map_or_else(|| Rc::new(Self::new(ratio)), |at| recent.remove(at));
            recent.insert(0, plan.clone());
            recent.truncate(KEPT);
            plan
        })
    }

    fn new(ratio @ (from, to): (usize, usize)) -> Self {
        let lower = from.min(to);
        let periods = LEAST_BLOCK.div_ceil(lower).next_power_of_two().max(2);
        let kept = lower * periods / 2;
        let gain = |bin: usize| {
            let deviations = (bin as f64 / kept as f64 - EDGE) / DEVIATION;
            libm::erfc(deviations / std::f64::consts::SQRT_2) / (2 * from * periods) as f64
        };
        Self {
            ratio,
            forward: Fft::new(from * periods),
            inverse: Fft::new(to * periods),
            gains: (0..kept).map(|bin| gain(bin) as f32).collect(),
            margin: RINGING * to / lower,
            step: periods - (2 * RINGING).div_ceil(lower),
        }
    }

    /// The filter is real, so it keeps the two signals of a complex number apart.
    #[inline(always)]
    fn run(&self, samples: &[f32], len: usize) -> Vec<f32> {
        let (forward, inverse, (from, to)) = (&self.forward, &self.inverse, self.ratio);
        let (mut blocks, mut results) = (forward.buffer(), inverse.buffer());

        // The first block starts so early that its margin lies before the sound.
        let lead = self.margin.div_ceil(to);
        let (early, hop) = (lead * to - self.margin, self.step * to);
        let mut out = vec![0.0; (early + len).next_multiple_of(SIGNALS * hop)];
        for (group, out) in out.chunks_exact_mut(SIGNALS * hop).enumerate() {
            let start = |signal| {
                ((group * SIGNALS + signal) * self.step * from) as isize - (lead * from) as isize
            };
            gather(samples, start, |_| 0.0, &mut blocks[..forward.len()]);
            forward.run(&mut blocks);
            results[self.gains.len()..=inverse.len() - self.gains.len()].fill(Complex::default());
            // Frequencies that are stored in reverse make the transform an inverse one.
            results[0] = blocks[forward.place(0)] * self.gains[0];
            for (bin, &gain) in self.gains.iter().enumerate().skip(1) {
                results[inverse.len() - bin] = blocks[forward.place(bin)] * gain;
                results[bin] = blocks[forward.place(forward.len() - bin)] * gain;
            }
            inverse.run(&mut results);
            scatter(
                hop,
                out,
                #[inline(always)]
                |at| results[inverse.place(self.margin + at)],
            );
        }
        out.truncate(early + len);
        out.drain(..early);
        out
    }
}
