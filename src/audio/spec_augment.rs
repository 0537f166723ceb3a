//! SpecAugment (Park et al., 2019): a warp of time, and masks over frequencies and over time.

use std::ops::Range;

use super::mel::Frames;
use crate::rng::Rng;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct SpecAugment {
    /// The most frames by which the warp moves a point.
    pub(super) warp: usize,
    /// How many masks there are, and the most bins in one.
    pub(super) frequencies: (usize, usize),
    /// How many masks there are, and the largest share of the frames in one.
    pub(super) times: (usize, f64),
}

impl SpecAugment {
    pub(super) fn apply(&self, frames: &mut Frames<'_>, rng: &mut Rng) {
        if self.warp > 0 && frames.len.saturating_sub(2) / 2 > self.warp {
            let point = rng.range(self.warp + 1..frames.len - self.warp - 1);
            warp(
                frames,
                point,
                rng.range(point - self.warp..=point + self.warp),
            );
        }
        if self.frequencies.0 == 0 && self.times.0 == 0 {
            return;
        }
        let (len, bins, mean) = (frames.len, frames.bins, mean(frames));
        for _ in 0..self.frequencies.0 {
            fill(frames, 0..len, stretch(bins, self.frequencies.1, rng), mean);
        }
        for _ in 0..self.times.0 {
            let widest = (self.times.1 * len as f64) as usize;
            fill(frames, stretch(len, widest, rng), 0..bins, mean);
        }
    }
}

/// A random part of `0..len`.
fn stretch(len: usize, widest: usize, rng: &mut Rng) -> Range<usize> {
    let width = rng.range(0..=widest.min(len));
    let start = rng.range(0..=len - width);
    start..start + width
}

fn mean(frames: &mut Frames<'_>) -> f32 {
    let (len, bins) = (frames.len, frames.bins);
    let mut sum_of = |frame| (0..bins).map(|bin| *frames.at(frame, bin)).sum::<f32>();
    let sum: f64 = (0..len).map(|frame| f64::from(sum_of(frame))).sum();
    (sum / (len * bins) as f64) as f32
}

fn fill(frames: &mut Frames<'_>, times: Range<usize>, bins: Range<usize>, value: f32) {
    for frame in times {
        bins.clone().for_each(|bin| *frames.at(frame, bin) = value);
    }
}

/// Moves the frame `from` to `to`, and stretches what lies on each side of it.
fn warp(frames: &mut Frames<'_>, from: usize, to: usize) {
    let (before, last) = (frames.values.to_vec(), frames.len - 1);
    let (from, to, end, strides) = (from as f64, to as f64, last as f64, frames.strides);
    for frame in 0..last {
        let source = match frame as f64 {
            at if at <= to => at * from / to,
            at => from + (at - to) * (end - from) / (end - to),
        };
        let (left, share) = ((source as usize).min(last - 1), source.fract() as f32);
        for bin in 0..frames.bins {
            let [left, right] = [left, left + 1].map(|at| before[at * strides.0 + bin * strides.1]);
            *frames.at(frame, bin) = left + share * (right - left);
        }
    }
}
