//! The triangles that sum the bins of a spectrum into those of a mel scale.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    /// As in librosa and Whisper. The triangles are straight in hertz, and have equal areas.
    Slaney,
    /// The triangles are straight in mels, and have equal heights.
    Kaldi,
}

/// Slaney's scale is linear up to 1,000 Hz, which is 15 mels. Then 27 mels make a factor of 6.4.
const KNEE: (f64, f64) = (1000.0, 15.0);

impl Scale {
    fn mels(self, hertz: f64) -> f64 {
        match self {
            Self::Slaney if hertz < KNEE.0 => hertz * KNEE.1 / KNEE.0,
            Self::Slaney => KNEE.1 + 27.0 * libm::log(hertz / KNEE.0) / libm::log(6.4),
            Self::Kaldi => 1127.0 * libm::log1p(hertz / 700.0),
        }
    }
}

fn slaney_hertz(mels: f64) -> f64 {
    match mels < KNEE.1 {
        true => mels * KNEE.0 / KNEE.1,
        false => KNEE.0 * libm::pow(6.4, (mels - KNEE.1) / 27.0),
    }
}

pub(super) struct Filter {
    /// The first bin of the spectrum that it has a weight for.
    pub(super) start: usize,
    pub(super) weights: Vec<f32>,
}

/// `count` filters over a `band`, for the spectrum of `len` samples at `rate`.
pub(super) fn filters(
    scale: Scale,
    count: usize,
    band: &Range<f64>,
    rate: u32,
    len: usize,
) -> Vec<Filter> {
    let (low, high) = (scale.mels(band.start), scale.mels(band.end));
    let corner = |index: usize| low + (high - low) * index as f64 / (count + 1) as f64;
    let hertz = (0..=len / 2).map(|bin| bin as f64 * f64::from(rate) / len as f64);
    let bins = Vec::from_iter(hertz.map(|hertz| match scale {
        Scale::Slaney => hertz,
        Scale::Kaldi => scale.mels(hertz),
    }));
    let filter = |index: usize| {
        let corners = [index, index + 1, index + 2].map(corner);
        let ([left, top, right], height) = match (scale, corners.map(slaney_hertz)) {
            (Scale::Slaney, hertz) => (hertz, 2.0 / (hertz[2] - hertz[0])),
            (Scale::Kaldi, _) => (corners, 1.0),
        };
        let start = bins.partition_point(|&at| at <= left);
        let under = bins[start..].iter().take_while(|&&at| at < right);
        let weight = |at: &f64| ((at - left) / (top - left)).min((right - at) / (right - top));
        let weights = under.map(|at| (height * weight(at)) as f32).collect();
        Filter { start, weights }
    };
    (0..count).map(filter).collect()
}
