//! Changes the rate of sound, by cutting or extending the spectra of overlapping blocks.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use realfft::num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use super::lanes::{LANES, Lanes, SIZES, part};

/// The filter falls as a normal distribution does. These are its middle and its deviation, as shares of
/// half the lower rate. So it loses 0.01 dB at 0.913, as soxr's HQ does, and 130 dB at 1.
const EDGE: f64 = 0.946;
const DEVIATION: f64 = 0.0108;
/// How far the filter rings, in samples of the lower rate. So much of each end of a block is dropped.
const RINGING: usize = 160;
/// The least samples of the lower rate in a block.
const LEAST_BLOCK: usize = 1536;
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
    Plan::of(((from / common) as usize, (to / common) as usize)).run(&samples, len)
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
    forward: Arc<dyn RealToComplex<Lanes>>,
    inverse: Arc<dyn ComplexToReal<Lanes>>,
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
        let (mut planner, kept) = (RealFftPlanner::new(), lower * periods / 2);
        let gain = |bin: usize| {
            let deviations = (bin as f64 / kept as f64 - EDGE) / DEVIATION;
            libm::erfc(deviations / std::f64::consts::SQRT_2) / (2 * from * periods) as f64
        };
        Self {
            ratio,
            forward: planner.plan_fft_forward(from * periods),
            inverse: planner.plan_fft_inverse(to * periods),
            gains: (0..kept).map(|bin| gain(bin) as f32).collect(),
            margin: RINGING * to / lower,
            step: periods - (2 * RINGING).div_ceil(lower),
        }
    }

    fn run(&self, samples: &[f32], len: usize) -> Vec<f32> {
        let (forward, inverse, (from, to)) = (&self.forward, &self.inverse, self.ratio);
        let (mut block, mut spectrum) = (forward.make_input_vec(), forward.make_output_vec());
        let (mut kept, mut result) = (inverse.make_input_vec(), inverse.make_output_vec());
        let scratch_len = forward.get_scratch_len().max(inverse.get_scratch_len());
        let mut scratch = vec![Complex::default(); scratch_len];
        let mut edges: [Vec<f32>; LANES] = Default::default();

        // The first block starts so early that its margin lies before the sound.
        let lead = self.margin.div_ceil(to);
        let (early, hop) = (lead * to - self.margin, self.step * to);
        let mut out = vec![0.0; (early + len).next_multiple_of(LANES * hop)];
        for (group, out) in out.chunks_exact_mut(LANES * hop).enumerate() {
            let mut lane = group * LANES;
            let rows = edges.each_mut().map(|edge| {
                let start = (lane * self.step * from) as isize - (lead * from) as isize;
                lane += 1;
                part(samples, start, block.len(), edge, |at| {
                    samples.get(at as usize).copied().unwrap_or(0.0)
                })
            });
            Lanes::gather(rows, &mut block);
            (forward.process_with_scratch(&mut block, &mut spectrum, &mut scratch)).expect(SIZES);
            for ((kept, bin), &gain) in kept.iter_mut().zip(&spectrum).zip(&self.gains) {
                *kept = bin * Lanes::splat(gain);
            }
            kept[self.gains.len()..].fill(Complex::default());
            kept[0].im = Lanes::default();
            (inverse.process_with_scratch(&mut kept, &mut result, &mut scratch)).expect(SIZES);
            for (lane, out) in out.chunks_exact_mut(hop).enumerate() {
                for (out, values) in out.iter_mut().zip(&result[self.margin..]) {
                    *out = values.to_array()[lane];
                }
            }
        }
        out.truncate(early + len);
        out.drain(..early);
        out
    }
}
