//! Turns samples into log-mel frames, several frames at a time.

mod filters;
mod settings;

use std::f32::consts::{LN_2, LOG10_E, SQRT_2};
use std::f64::consts::TAU;

use super::fft::Fft;
use super::lanes::{Complex, LANES, SIGNALS, gather, scatter, vectorised};
use filters::{Filter, Scale, filters};
pub(super) use settings::{Settings, Style, WHISPER_LEN};

/// The least energy of a bin. Its logarithm is what a batch is padded with, as in lhotse.
const SILENCE: f32 = 1e-10;
const PRE_EMPHASIS: f32 = 0.97;

pub(super) struct Mel {
    settings: Settings,
    /// It is halved, as parting the spectra of two signals doubles them.
    window: Vec<f32>,
    fft: Fft,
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
            window: (0..len).map(|at| weight(at) as f32 / 2.0).collect(),
            fft: Fft::new(fft_len),
            filters: filters(scale, settings.bins, &settings.band, rate, fft_len),
            settings,
        }
    }

    /// Whether a bin is so narrow that no frequency of the spectrum falls in it.
    /// A few are usual: models that were trained on Kaldi's 128 bins at 16 kHz have one.
    pub(super) fn has_many_empty_bins(&self) -> bool {
        let empty = self
            .filters
            .iter()
            .filter(|filter| filter.weights.is_empty());
        empty.count() > self.filters.len() / 16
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
        let (mut buffer, bins) = (self.fft.buffer(), frames.bins);
        let mut powers = vec![Complex::default(); self.fft.len() / 2 + 1];
        let (mut energies, mut rows) = (vec![Complex::default(); bins], vec![0.0; SIGNALS * bins]);
        for first in (0..frames.len).step_by(SIGNALS) {
            vectorised(
                #[inline(always)]
                || {
                    self.powers(samples, first, &mut buffer, &mut powers);
                    self.logarithms(&powers, &mut energies);
                    scatter(
                        bins,
                        &mut rows,
                        #[inline(always)]
                        |bin| energies[bin],
                    );
                },
            );
            for (signal, row) in rows.chunks_exact(bins).enumerate() {
                match (first + frame_of(signal), frames.strides) {
                    (frame, _) if frame >= frames.len => {}
                    (frame, (_, 1)) => frames.values[frame * bins..][..bins].copy_from_slice(row),
                    (frame, _) => (0..bins).for_each(|bin| *frames.at(frame, bin) = row[bin]),
                }
            }
        }
    }

    /// The power of each frequency, in the frames from `first` on.
    #[inline(always)]
    fn powers(
        &self,
        samples: &[f32],
        first: usize,
        buffer: &mut [Complex],
        powers: &mut [Complex],
    ) {
        let (settings, fft) = (&self.settings, &self.fft);
        let (sound, rest) = buffer[..fft.len()].split_at_mut(settings.window);
        let start = |signal| settings.start(first + frame_of(signal));
        gather(samples, start, |at| settings.mirrored(samples, at), sound);
        if settings.style == Style::Kaldi {
            emphasise(sound);
        }
        for (value, &weight) in sound.iter_mut().zip(&self.window) {
            *value = *value * weight;
        }
        rest.fill(Complex::default());
        fft.run(buffer);
        // A real signal's spectrum is symmetric, which tells the two of a complex number apart.
        for (bin, power) in powers.iter_mut().enumerate() {
            let mirror = if bin == 0 { 0 } else { fft.len() - bin };
            let (own, other) = (buffer[fft.place(bin)], buffer[fft.place(mirror)]);
            let real = Complex::new(own.re + other.re, own.im - other.im);
            let imaginary = Complex::new(own.im + other.im, own.re - other.re);
            *power = Complex::new(real.norm(), imaginary.norm());
        }
    }

    #[inline(always)]
    fn logarithms(&self, powers: &[Complex], energies: &mut [Complex]) {
        for (filter, energy) in self.filters.iter().zip(&mut *energies) {
            let mut sum = Complex::default();
            for (&weight, &power) in filter.weights.iter().zip(&powers[filter.start..]) {
                sum = sum + power * weight;
            }
            *energy = sum;
        }
        let least = if self.settings.style == Style::Kaldi {
            f32::EPSILON
        } else {
            SILENCE
        };
        for energy in bytemuck::cast_slice_mut::<_, f32>(energies) {
            *energy = ln(if *energy > least { *energy } else { least });
        }
    }
}

/// Neighbours share a complex number. They overlap, so neither is lost in the other's rounding.
fn frame_of(signal: usize) -> usize {
    2 * (signal % LANES) + signal / LANES
}

/// Takes each frame's mean off, and lifts its high frequencies, as Kaldi does.
#[inline(always)]
fn emphasise(frame: &mut [Complex]) {
    let mut sum = Complex::default();
    for &value in &*frame {
        sum = sum + value;
    }
    let mean = sum * (1.0 / frame.len() as f32);
    let mut before = frame[0] - mean;
    for value in frame {
        let centred = *value - mean;
        *value = centred - before * PRE_EMPHASIS;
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
