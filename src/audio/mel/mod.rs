//! Turns samples into log-mel frames, several frames at a time.

mod filters;
mod settings;

use std::f32::consts::{LN_2, LOG10_E, SQRT_2};
use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};

use super::lanes::{LANES, Lanes, SIZES, part};
use filters::{Filter, Scale, filters};
pub(super) use settings::{Settings, Style, WHISPER_LEN};

/// The least energy of a bin. Its logarithm is what a batch is padded with, as in lhotse.
const SILENCE: f32 = 1e-10;
const PRE_EMPHASIS: f32 = 0.97;

pub(super) struct Mel {
    settings: Settings,
    window: Vec<Lanes>,
    fft: Arc<dyn RealToComplex<Lanes>>,
    filters: Vec<Filter>,
}

/// The frames of one clip, in memory that may have room for more.
pub(super) struct Frames<'a> {
    pub(super) values: &'a mut [f32],
    pub(super) len: usize,
    pub(super) bins: usize,
    /// How far apart neighbouring frames are, and neighbouring bins.
    pub(super) strides: (usize, usize),
}

impl Frames<'_> {
    #[inline]
    pub(super) fn at(&mut self, frame: usize, bin: usize) -> &mut f32 {
        &mut self.values[frame * self.strides.0 + bin * self.strides.1]
    }
}

pub(super) fn padding() -> f32 {
    ln(SILENCE)
}

impl Mel {
    pub(super) fn new(settings: Settings, rate: u32) -> Self {
        let (len, fft_len) = (settings.window, settings.fft_len());
        let hann =
            |at: usize, period: usize| 0.5 - 0.5 * libm::cos(TAU * at as f64 / period as f64);
        let (scale, weight): (_, &dyn Fn(usize) -> f64) = match settings.style {
            Style::Kaldi => (Scale::Kaldi, &|at| libm::pow(hann(at, len - 1), 0.85)),
            _ => (Scale::Slaney, &|at| hann(at, len)),
        };
        Self {
            window: (0..len).map(|at| Lanes::splat(weight(at) as f32)).collect(),
            fft: RealFftPlanner::new().plan_fft_forward(fft_len),
            filters: filters(scale, settings.bins, &settings.band, rate, fft_len),
            settings,
        }
    }

    /// Whether a bin is so narrow that no frequency of the spectrum falls in it.
    pub(super) fn has_empty_bin(&self) -> bool {
        self.filters.iter().any(|filter| filter.weights.is_empty())
    }

    /// Fills all of `out`: with the frames of `samples`, and then with padding.
    pub(super) fn write<'a>(&self, samples: &[f32], out: &'a mut [f32]) -> Frames<'a> {
        let Settings {
            style,
            bins,
            window,
            hop,
            ..
        } = self.settings;
        let (len, room) = (self.settings.frames(samples.len()), out.len() / bins);
        if style != Style::Whisper {
            out[len * bins..].fill(padding());
            let mut frames = Frames {
                values: out,
                len,
                bins,
                strides: (bins, 1),
            };
            self.compute(samples, &mut frames);
            return frames;
        }
        // Whisper pads the samples, so the frames just after the sound still hear it.
        let heard = (samples.len() + window / 2).div_ceil(hop).min(room);
        let mut frames = Frames {
            values: out,
            len: heard,
            bins,
            strides: (1, room),
        };
        self.compute(samples, &mut frames);
        let computed = frames
            .values
            .chunks_exact(room)
            .flat_map(|bin| &bin[..heard]);
        let loudest = computed.fold(padding(), |loudest, &value| loudest.max(value));
        let scaled = |value: f32| ((value * LOG10_E).max(loudest * LOG10_E - 8.0) + 4.0) / 4.0;
        for bin in frames.values.chunks_exact_mut(room) {
            let (sound, silence) = bin.split_at_mut(heard);
            sound.iter_mut().for_each(|value| *value = scaled(*value));
            silence.fill(scaled(padding()));
        }
        Frames { len, ..frames }
    }

    fn compute(&self, samples: &[f32], frames: &mut Frames<'_>) {
        let (settings, fft) = (&self.settings, &self.fft);
        let (mut input, mut spectrum) = (fft.make_input_vec(), fft.make_output_vec());
        let (mut scratch, mut power) = (fft.make_scratch_vec(), Vec::new());
        let mut edges: [Vec<f32>; LANES] = Default::default();
        let least = if settings.style == Style::Kaldi {
            f32::EPSILON
        } else {
            SILENCE
        };
        for first in (0..frames.len).step_by(LANES) {
            let mut frame = first;
            let rows = edges.each_mut().map(|edge| {
                let start = settings.start(frame);
                frame += 1;
                part(samples, start, settings.window, edge, |at| {
                    settings.mirrored(samples, at)
                })
            });
            let (sound, rest) = input.split_at_mut(settings.window);
            Lanes::gather(rows, sound);
            if settings.style == Style::Kaldi {
                emphasise(sound);
            }
            (sound.iter_mut().zip(&self.window))
                .for_each(|(value, &weight)| *value = *value * weight);
            rest.fill(Lanes::default());
            (fft.process_with_scratch(&mut input, &mut spectrum, &mut scratch)).expect(SIZES);
            power.clear();
            power.extend(spectrum.iter().map(|bin| bin.norm_sqr()));
            for (bin, filter) in self.filters.iter().enumerate() {
                let terms = filter.weights.iter().zip(&power[filter.start..]);
                let energy = terms.fold(Lanes::default(), |sum, (&weight, &power)| {
                    sum + weight * power
                });
                let values = energy.map(|energy| ln(if energy > least { energy } else { least }));
                for (frame, value) in (first..frames.len).zip(values.to_array()) {
                    *frames.at(frame, bin) = value;
                }
            }
        }
    }
}

/// Takes each frame's mean off, and lifts its high frequencies, as Kaldi does.
fn emphasise(frame: &mut [Lanes]) {
    let sum = frame
        .iter()
        .fold(Lanes::default(), |sum, &value| sum + value);
    let mean = sum / Lanes::splat(frame.len() as f32);
    let mut before = frame[0] - mean;
    for value in frame {
        let centred = *value - mean;
        *value = centred - Lanes::splat(PRE_EMPHASIS) * before;
        before = centred;
    }
}

/// The logarithm of a normal number, by a series. The platform's own differs between machines, and
/// takes one number at a time.
#[inline(always)]
fn ln(x: f32) -> f32 {
    // This leaves a fraction from the root of 1/2 to that of 2.
    let exponent = ((x * SQRT_2).to_bits() >> 23) as i32 - 127;
    let fraction = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let s = (fraction - 1.0) / (fraction + 1.0);
    let square = s * s;
    exponent as f32 * LN_2
        + s * (2.0 + square * (2.0 / 3.0 + square * (0.4 + square * (2.0 / 7.0))))
}
