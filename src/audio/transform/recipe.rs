//! A transform's settings, and the work that they describe.

use std::ops::{Range, RangeInclusive};

use crate::audio::clip::{Clip, check_size};
use crate::audio::containers::RATES;
use crate::audio::mel::{self, Mel, Settings, Style, WHISPER_LEN};
use crate::audio::resample::{resample, resampled_len, simplified};
use crate::audio::sink::Channels;
use crate::audio::spec_augment::SpecAugment;
use crate::error::{Error, Result, bad_sample};
use crate::rng::Rng;
use crate::tensor::{Shape, Tensor};

#[derive(Clone, Debug)]
pub(super) enum Crop {
    Whole,
    Fixed(Range<f64>),
    Random(f64),
}

#[derive(Clone, Debug)]
pub(super) struct Recipe {
    pub(super) rate: u32,
    /// It is `None` for a waveform.
    pub(super) mel: Option<Settings>,
    pub(super) channels: Channels,
    pub(super) crop: Crop,
    pub(super) speeds: Vec<f64>,
    pub(super) decibels: RangeInclusive<f64>,
    pub(super) spec_augment: SpecAugment,
    /// A call that this kind of transform cannot take.
    pub(super) misuse: Option<&'static str>,
}

/// A recipe that has been checked, with its tables.
pub(in crate::audio) struct Prepared {
    recipe: Recipe,
    mel: Option<Mel>,
}

/// What is taken of one clip. It is drawn before the clip is decoded, so that a batch knows its shape.
pub(in crate::audio) struct Take {
    span: Range<u64>,
    /// The rates to resample between.
    rates: (u64, u64),
    /// The samples that come out.
    len: usize,
    gain: f32,
    /// The samples or frames that the result has before its padding.
    pub(in crate::audio) rows: usize,
}

impl Recipe {
    pub(super) fn prepare(&self) -> Result<Prepared, String> {
        self.check()?;
        let mel = self
            .mel
            .clone()
            .map(|settings| Mel::new(settings, self.rate));
        if mel.as_ref().is_some_and(Mel::has_many_empty_bins) {
            return Err(
                "many mel bins are too narrow to have any frequency: take fewer bins, \
                        or a longer `window`"
                    .to_owned(),
            );
        }
        Ok(Prepared {
            recipe: self.clone(),
            mel,
        })
    }

    fn check(&self) -> Result<(), String> {
        let require =
            |holds: bool, cause: &str| holds.then_some(()).ok_or_else(|| cause.to_owned());
        require(self.misuse.is_none(), self.misuse.unwrap_or_default())?;
        require(
            RATES.contains(&self.rate),
            "the rate must be from 1,000 to 768,000 samples a second",
        )?;
        let is_speed = |speed| (0.5..=2.0).contains(speed);
        require(
            !self.speeds.is_empty() && self.speeds.iter().all(is_speed),
            "the speeds must be from 0.5 to 2",
        )?;
        let (&least, &most) = (self.decibels.start(), self.decibels.end());
        require(
            -60.0 <= least && least <= most && most <= 60.0,
            "the gain must be a range within -60 to 60 dB",
        )?;
        require(
            (0.0..=1.0).contains(&self.spec_augment.times.1),
            "the width of a time mask is a share of the clip, from 0 to 1",
        )?;
        let start = if let Crop::Fixed(seconds) = &self.crop {
            seconds.start
        } else {
            0.0
        };
        let is_crop = |seconds| start >= 0.0 && (0.01..=3600.0).contains(&seconds);
        require(
            self.crop_seconds().is_none_or(is_crop),
            "a crop must last from 0.01 to 3,600 seconds, and not start before 0",
        )?;
        let Some(Settings {
            bins,
            window,
            hop,
            band,
            ..
        }) = &self.mel
        else {
            return require(
                self.spec_augment == SpecAugment::default(),
                "SpecAugment needs log-mel frames, and not a waveform",
            );
        };
        require(
            (1..=1024).contains(bins),
            "the mel bins must be from 1 to 1,024",
        )?;
        require(
            (16..=1 << 16).contains(window) && (1..=*window).contains(hop),
            "the window must have 16 to 65,536 samples, and the hop no more than it",
        )?;
        let is_band =
            0.0 <= band.start && band.start < band.end && band.end <= f64::from(self.rate) / 2.0;
        require(is_band, "the band must lie between 0 Hz and half the rate")?;
        require(
            !self.is_whisper() || self.crop_len() <= Some(WHISPER_LEN),
            "Whisper takes 30 seconds at most",
        )
    }

    fn is_whisper(&self) -> bool {
        self.mel
            .as_ref()
            .is_some_and(|mel| mel.style == Style::Whisper)
    }

    fn crop_seconds(&self) -> Option<f64> {
        match &self.crop {
            Crop::Whole => None,
            Crop::Fixed(seconds) => Some(seconds.end - seconds.start),
            Crop::Random(seconds) => Some(*seconds),
        }
    }

    fn crop_len(&self) -> Option<usize> {
        (self.crop_seconds()).map(|seconds| (seconds * f64::from(self.rate)).round() as usize)
    }

    fn rows(&self, len: usize) -> usize {
        self.mel.as_ref().map_or(len, |mel| mel.frames(len))
    }
}

impl Prepared {
    /// The shape of every clip's result, if they all have one.
    pub(in crate::audio) fn fixed_shape(&self) -> Option<Shape> {
        match &self.recipe.mel {
            Some(mel) if mel.style == Style::Whisper => {
                Some([mel.bins, mel.frames(WHISPER_LEN)][..].into())
            }
            _ => Some(self.shape_of(self.recipe.rows(self.recipe.crop_len()?))),
        }
    }

    /// The shape that has room for so many samples or frames.
    pub(in crate::audio) fn shape(&self, rows: usize) -> Shape {
        self.fixed_shape().unwrap_or_else(|| self.shape_of(rows))
    }

    fn shape_of(&self, rows: usize) -> Shape {
        [rows]
            .into_iter()
            .chain(self.recipe.mel.as_ref().map(|mel| mel.bins))
            .collect()
    }

    pub(in crate::audio) fn padding(&self) -> f32 {
        self.mel.as_ref().map_or(0.0, |_| mel::padding())
    }

    pub(in crate::audio) fn draw(&self, clip: &Clip, rng: &mut Rng) -> Result<Take> {
        self.recipe
            .draw(clip, rng)
            .map_err(|error| clip.placed(error))
    }

    /// The result in memory of its own.
    pub(in crate::audio) fn apart(
        &self,
        clip: &Clip,
        take: &Take,
        rng: &mut Rng,
    ) -> Result<Tensor<f32>> {
        let shape = self.shape(take.rows);
        let mut values = vec![0.0; shape.iter().product()];
        self.write(clip, take, rng, &mut values)?;
        Tensor::from_vec(values, &shape)
    }

    /// Fills all of `out`, which has a [shape](Self::shape) with room for the `take`.
    pub(in crate::audio) fn write(
        &self,
        clip: &Clip,
        take: &Take,
        rng: &mut Rng,
        out: &mut [f32],
    ) -> Result<()> {
        let samples = clip.read(take.span.clone(), self.recipe.channels)?;
        let mut samples = resample(samples, take.rates.0, take.rates.1, take.len);
        if take.gain != 1.0 {
            samples.iter_mut().for_each(|sample| *sample *= take.gain);
        }
        match &self.mel {
            Some(mel) => self
                .recipe
                .spec_augment
                .apply(&mut mel.write(&samples, out), rng),
            None => {
                out[..take.len].copy_from_slice(&samples);
                out[take.len..].fill(0.0);
            }
        }
        Ok(())
    }
}

impl Recipe {
    fn draw(&self, clip: &Clip, rng: &mut Rng) -> Result<Take> {
        if let Channels::One(channel) = self.channels
            && channel >= clip.channels()
        {
            let cause = format!("the clip has no channel {channel}, as they count from 0");
            return Err(bad_sample(cause));
        }
        let speed = self.speeds[rng.range(0..self.speeds.len())];
        let decibels = rng.range(self.decibels.clone());
        let to = u64::from(self.rate);
        let at_speed = |speed: f64| match (clip.rate(), speed) {
            (rate, 1.0) if rate == self.rate => to,
            (rate, _) => simplified(f64::from(rate) * (speed * 100.0).round() / 100.0),
        };
        let is_too_long = |from| {
            let is_whole = self.is_whisper() && matches!(self.crop, Crop::Whole);
            is_whole && resampled_len(clip.len(), from, to) > WHISPER_LEN as u64
        };
        // Whether a clip is bad must not depend on a draw.
        if is_too_long(at_speed(1.0)) {
            return Err(too_long_for_whisper(clip));
        }
        let from = at_speed(if is_too_long(at_speed(speed)) {
            1.0
        } else {
            speed
        });

        let mut span = clip.span();
        let most = self.crop_len().map_or(u64::MAX, |len| len as u64);
        let needed = resampled_len(most, to, from).saturating_add(u64::from(from != to));
        span.start = match &self.crop {
            Crop::Whole => span.start,
            Crop::Fixed(seconds) => clip.within(seconds.clone()).start,
            Crop::Random(_) => span.start + rng.range(0..=clip.len().saturating_sub(needed)),
        };
        if !matches!(self.crop, Crop::Whole) {
            span.end = span.end.min(span.start + needed);
        }
        let len = resampled_len(span.end - span.start, from, to).min(most);
        check_size(len.max(span.end - span.start))?;
        let rows = self.rows(len as usize);
        check_size(rows as u64 * self.mel.as_ref().map_or(1, |mel| mel.bins as u64))?;
        if len == 0 || rows == 0 {
            let wanted = match &self.crop {
                Crop::Fixed(seconds) => format!("from {} s on", seconds.start),
                _ => "at this rate".to_owned(),
            };
            let own = clip.seconds();
            let cause = format!("a clip of {own:.4} s is too short to give anything {wanted}");
            return Err(bad_sample(cause));
        }
        let gain = libm::exp10(decibels / 20.0) as f32;
        Ok(Take {
            span,
            rates: (from, to),
            len: len as usize,
            gain,
            rows,
        })
    }
}

fn too_long_for_whisper(clip: &Clip) -> Error {
    bad_sample(format!(
        "the clip lasts {:.2} s, and Whisper takes 30. Cutting it would part it from its text: filter \
         by `seconds()`, or say `crop(0.0..30.0)`",
        clip.seconds()
    ))
}
