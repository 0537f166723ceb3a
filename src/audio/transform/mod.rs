//! `Transform`, which says what becomes of each clip.

mod recipe;

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use super::clip::Clip;
use super::mel::{Settings, Style};
use super::sink::Channels;
use super::spec_augment::SpecAugment;
use crate::error::{Error, Result};
use crate::rng::Rng;
use crate::tensor::Tensor;
use recipe::{Crop, Recipe};
pub(super) use recipe::{Prepared, Take};

/// Turns a [`Clip`] into a waveform or into log-mel frames, for [`featurize`](crate::Pipeline::featurize).
///
/// It always works in the same order, whatever the order of the calls. It crops, mixes the channels
/// down, changes the rate and the speed, applies the gain, makes frames, and then warps and masks them.
/// The result is the same on every instruction set. A wrong setting is the pipeline's first error.
///
/// | Start with | One clip becomes | As by | Within |
/// |---|---|---|---|
/// | [`waveform`](Self::waveform) | `[samples]` | soundfile and soxr | see below |
/// | [`log_mel`](Self::log_mel) | `[frames, bins]` | `torch.stft` and librosa's filters | 0.02 |
/// | [`whisper`](Self::whisper) | `[bins, 3000]` | transformers' `WhisperFeatureExtractor` | 0.001 |
/// | [`kaldi`](Self::kaldi) | `[frames, bins]` | lhotse's `Fbank` | 0.01 |
///
/// The largest differences are in a frame's faintest bins, where the rounding of `f32` shows.
///
/// ```
/// use feedrail::Rng;
/// use feedrail::audio::{Clip, Transform};
///
/// let clip = Clip::from_samples(vec![0.1; 44_100], 44_100)?;
/// let transform = Transform::kaldi(16_000, 80).gain(-6.0..=6.0).frequency_masks(2, 27);
/// assert_eq!(transform.apply(&clip, &mut Rng::new(7))?.shape(), [100, 80]);
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Resampling
///
/// The filter has a linear phase and no delay. It is flat within 0.01 dB up to 91% of half the lower
/// rate. What lies above half that rate is weakened by 130 dB or more. soxr's default, HQ, has the same
/// passband, and promises 20 bits, or 120 dB. A rate over 65 kHz is first rounded to a multiple of 20.
///
/// # Limits
///
/// A clip is a bad sample if the part that is taken has over 2<sup>28</sup> samples. That is 93 minutes
/// at 48 kHz. It is refused before anything is decoded.
#[derive(Clone)]
pub struct Transform {
    recipe: Recipe,
    prepared: Arc<OnceLock<Result<Prepared, String>>>,
}

impl Transform {
    /// Gives the samples of one channel, `rate` of them a second. A batch is padded with zeros.
    pub fn waveform(rate: u32) -> Self {
        Self::of(rate, None)
    }

    /// Gives the natural logarithm of the power in `bins` bands of Slaney's mel scale.
    ///
    /// Frames have a Hann window of 25 ms, and are 10 ms apart. The first is centred on the first
    /// sample, and the sound is mirrored at its ends. A power is 10<sup>-10</sup> at least, and a batch
    /// is padded with the logarithm of that.
    pub fn log_mel(rate: u32, bins: usize) -> Self {
        Self::of(rate, Some(Settings::new(Style::Librosa, rate, bins)))
    }

    /// Gives what Whisper's encoder takes. `bins` is 128 for `large-v3` and `turbo`, and otherwise 80.
    ///
    /// Each clip is padded to 30 s. A longer one is a bad sample unless the transform crops, as its
    /// text would no longer match. A clip that a [speed](Self::speed) would make longer keeps its own.
    pub fn whisper(bins: usize) -> Self {
        Self::of(16_000, Some(Settings::new(Style::Whisper, 16_000, bins)))
    }

    /// Gives Kaldi's filter banks, with the defaults of lhotse, which icefall's recipes use.
    ///
    /// So there is no dither, the edges are not snipped, and the band is from 20 Hz to 400 Hz below half
    /// the rate. Samples run from -1 to 1: for Kaldi's own scale of 16 bits, add 20.794 to each value.
    /// A batch is padded with -23.03, as lhotse pads it.
    pub fn kaldi(rate: u32, bins: usize) -> Self {
        Self::of(rate, Some(Settings::new(Style::Kaldi, rate, bins)))
    }

    fn of(rate: u32, mel: Option<Settings>) -> Self {
        let recipe = Recipe {
            rate,
            mel,
            channels: Channels::Mean,
            crop: Crop::Whole,
            speeds: vec![1.0],
            decibels: 0.0..=0.0,
            spec_augment: SpecAugment::default(),
            misuse: None,
        };
        Self {
            recipe,
            prepared: Arc::default(),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Recipe)) -> Self {
        change(&mut self.recipe);
        self.prepared = Arc::default();
        self
    }

    fn with_frames(self, change: impl FnOnce(&mut Settings)) -> Self {
        self.with(|recipe| match &mut recipe.mel {
            Some(mel) if mel.style != Style::Whisper => change(mel),
            _ => recipe.misuse = Some("only `log_mel` and `kaldi` take a `window` or a `band`"),
        })
    }

    /// Sets the samples in a frame, and those from one frame's start to the next one's.
    #[must_use]
    pub fn window(self, len: usize, hop: usize) -> Self {
        self.with_frames(|mel| (mel.window, mel.hop) = (len, hop))
    }

    /// Sets the frequencies that the bins cover, in hertz.
    #[must_use]
    pub fn band(self, hertz: Range<f64>) -> Self {
        self.with_frames(|mel| mel.band = hertz)
    }

    /// Takes one channel, counted from 0, in place of the mean of all.
    #[must_use]
    pub fn channel(self, index: usize) -> Self {
        self.with(|recipe| recipe.channels = Channels::One(index))
    }

    /// Takes the same seconds of every clip, and decodes only those. A clip that ends sooner is padded,
    /// so all batches have one shape. One that ends before the crop starts is a bad sample.
    /// To crop each clip differently, use [`Clip::crop`].
    #[must_use]
    pub fn crop(self, seconds: Range<f64>) -> Self {
        self.with(|recipe| recipe.crop = Crop::Fixed(seconds))
    }

    /// Takes so many seconds from a random start, and is otherwise like [`crop`](Self::crop).
    #[must_use]
    pub fn random_crop(self, seconds: f64) -> Self {
        self.with(|recipe| recipe.crop = Crop::Random(seconds))
    }

    /// Plays each clip at one of these speeds, which changes its pitch too. Kaldi's recipes use
    /// `[0.9, 1.0, 1.1]`. They are rounded to hundredths. A crop keeps its length, and takes more or
    /// less of the clip.
    #[must_use]
    pub fn speed(self, factors: impl IntoIterator<Item = f64>) -> Self {
        self.with(|recipe| recipe.speeds = factors.into_iter().collect())
    }

    /// Makes each clip louder or softer, by a random number of decibels. Nothing is clipped.
    #[must_use]
    pub fn gain(self, decibels: RangeInclusive<f64>) -> Self {
        self.with(|recipe| recipe.decibels = decibels)
    }

    /// Hides `count` random bands of up to `bins` bins each, as SpecAugment does. They get the mean of
    /// the clip's values.
    #[must_use]
    pub fn frequency_masks(self, count: usize, bins: usize) -> Self {
        self.with(|recipe| recipe.spec_augment.frequencies = (count, bins))
    }

    /// Hides `count` random stretches of time, each of up to this `share` of the clip. The Conformer's
    /// recipe has 10 and 0.05. Padding is never hidden, and does not count.
    #[must_use]
    pub fn time_masks(self, count: usize, share: f64) -> Self {
        self.with(|recipe| recipe.spec_augment.times = (count, share))
    }

    /// Moves a random frame by up to so many `frames`, and stretches both sides linearly to fit. A clip
    /// with no more than about twice as many is left as it is.
    #[must_use]
    pub fn time_warp(self, frames: usize) -> Self {
        self.with(|recipe| recipe.spec_augment.warp = frames)
    }

    /// Transforms one clip, as for inference.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or the clip is a bad sample.
    pub fn apply(&self, clip: &Clip, rng: &mut Rng) -> Result<Tensor<f32>> {
        let prepared = self.prepared()?;
        let take = prepared.draw(clip, rng)?;
        prepared.apart(clip, &take, rng)
    }

    pub(super) fn prepared(&self) -> Result<&Prepared> {
        let prepared = self.prepared.get_or_init(|| self.recipe.prepare());
        prepared
            .as_ref()
            .map_err(|cause| Error::config(cause.clone()))
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transform").field(&self.recipe).finish()
    }
}
