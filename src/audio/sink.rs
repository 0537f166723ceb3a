//! Gathers the wanted samples as a decoder gives them, and notices any that are missing.

use std::ops::Range;

use super::damage::{cut, damaged};
use crate::error::Result;

/// The largest value of a sample. Floats with the range of 32-bit integers fit, and no power overflows.
const LOUDEST: f32 = 4e9;
/// The most values that room is made for before they are decoded.
const MOST_RESERVED: usize = 1 << 22;

#[derive(Clone, Copy, Debug)]
pub(super) enum Channels {
    Mean,
    One(usize),
    Interleaved,
}

pub(super) struct Sink {
    /// The positions of the samples that are still wanted.
    wanted: Range<u64>,
    channels: Channels,
    values: Vec<f32>,
}

impl Sink {
    pub(super) fn new(wanted: Range<u64>, channels: Channels) -> Self {
        Self {
            values: Vec::with_capacity(((wanted.end - wanted.start) as usize).min(MOST_RESERVED)),
            wanted,
            channels,
        }
    }

    pub(super) fn wanted(&self) -> Range<u64> {
        self.wanted.clone()
    }

    pub(super) fn is_full(&self) -> bool {
        self.wanted.is_empty()
    }

    /// Takes the interleaved samples of `width` channels, the first of which is at `position`.
    pub(super) fn push(&mut self, position: i64, width: usize, samples: &[f32]) -> Result<()> {
        let skipped = (self.wanted.start as i64).saturating_sub(position);
        let Ok(skipped) = usize::try_from(skipped) else {
            let missing = self.wanted.start;
            return Err(damaged(format!("sound is missing at sample {missing}")));
        };
        let left = (self.wanted.end - self.wanted.start) as usize;
        let len = (samples.len() / width).saturating_sub(skipped).min(left);
        if len == 0 {
            return Ok(());
        }
        let samples = &samples[skipped * width..][..len * width];
        let instants = samples.chunks_exact(width);
        match (self.channels, width) {
            (Channels::Interleaved, _) | (_, 1) => self.values.extend_from_slice(samples),
            (Channels::One(channel), _) => self.values.extend(instants.map(|all| all[channel])),
            (Channels::Mean, 2) => {
                let pairs = samples.as_chunks().0.iter();
                (self.values).extend(pairs.map(|[left, right]| (left + right) / 2.0));
            }
            (Channels::Mean, _) => {
                (self.values).extend(instants.map(|all| all.iter().sum::<f32>() / width as f32));
            }
        }
        self.wanted.start += len as u64;
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Vec<f32>> {
        if !self.is_full() {
            let end = self.wanted.start;
            return Err(cut(format!("its sound ends at sample {end}")));
        }
        // A fold has no early exit, so it is vectorised.
        match (self.values.iter()).fold(true, |is_sound, value| is_sound & (value.abs() <= LOUDEST))
        {
            true => Ok(self.values),
            false => Err(damaged("a sample is not a number, or is absurdly large")),
        }
    }
}
