//! What decides a clip's log-mel frames, and how many it has.

use std::ops::Range;

/// The samples that Whisper's encoder takes, which are 30 s.
pub(in crate::audio) const WHISPER_LEN: usize = 480_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::audio) enum Style {
    Librosa,
    Whisper,
    Kaldi,
}

#[derive(Clone, Debug)]
pub(in crate::audio) struct Settings {
    pub(in crate::audio) style: Style,
    pub(in crate::audio) bins: usize,
    /// The samples of a frame, and those from one frame's start to the next one's.
    pub(in crate::audio) window: usize,
    pub(in crate::audio) hop: usize,
    /// In hertz.
    pub(in crate::audio) band: Range<f64>,
}

impl Settings {
    /// Frames of 25 ms, 10 ms apart.
    pub(in crate::audio) fn new(style: Style, rate: u32, bins: usize) -> Self {
        let highest = f64::from(rate) / 2.0;
        Self {
            style,
            bins,
            window: rate as usize / 40,
            hop: rate as usize / 100,
            band: match style {
                Style::Kaldi => 20.0..highest - 400.0,
                _ => 0.0..highest,
            },
        }
    }

    /// How many frames `len` samples have.
    pub(in crate::audio) fn frames(&self, len: usize) -> usize {
        match self.style {
            Style::Librosa => (len - self.window % 2 * len.min(1)) / self.hop + 1,
            Style::Whisper => len.div_ceil(self.hop),
            Style::Kaldi => (len + self.hop / 2) / self.hop,
        }
    }

    pub(super) fn fft_len(&self) -> usize {
        match self.style {
            Style::Kaldi => self.window.next_power_of_two(),
            _ => self.window,
        }
    }

    /// Where a frame starts. The first ones start before the sound does.
    pub(super) fn start(&self, frame: usize) -> isize {
        (frame * self.hop) as isize
            - match self.style {
                Style::Kaldi => (self.window as isize - self.hop as isize).div_euclid(2),
                _ => self.window as isize / 2,
            }
    }

    /// The sample at a position outside the sound, where the sound is mirrored at its ends.
    pub(super) fn mirrored(&self, samples: &[f32], at: isize) -> f32 {
        // Kaldi repeats the last sample, and Whisper first adds silence.
        let (len, repeats) = match self.style {
            Style::Librosa => (samples.len(), 0),
            Style::Whisper => (WHISPER_LEN, 0),
            Style::Kaldi => (samples.len(), 1),
        };
        let period = (2 * (len + repeats - 1)).max(1);
        let at = at.rem_euclid(period as isize) as usize;
        let at = if at < len { at } else { period - repeats - at };
        samples.get(at).copied().unwrap_or(0.0)
    }
}
