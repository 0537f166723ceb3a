//! `Step`, a change to the bytes of a crop that has been resized.

mod blur;
mod canvas;
mod policy;
mod tones;
mod warp;

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

pub(super) use canvas::Canvas;
use policy::{BINS, Policy};

use super::Interpolation;
use super::crop::is_positive;
use crate::error::{Error, Result};
use crate::rng::Rng;
use crate::tensor::Tensor;

/// A change to an image's bytes, after the crop and the flips and before normalising.
///
/// Give steps to [`Transform::step`](super::Transform::step). Their parameters are those of
/// torchvision's v2 transforms.
///
/// Steps run on the output's bytes, in buffers that each thread reuses. Those that change each
/// value by itself are fused into one table. To change the floats instead, fill the row of a
/// [`par_fill`](crate::Pipeline::par_fill) with
/// [`Transform::apply_into`](super::Transform::apply_into), and go on from there.
///
/// ```
/// use feedrail::Rng;
/// use feedrail::vision::{Image, Step, Transform};
///
/// let transform = Transform::random_resized_crop(8)
///     .step(Step::color_jitter(0.4, 0.4, 0.2, 0.1).probability(0.8))
///     .step(Step::grayscale());
/// let orange = Image::from_rgb(30, 40, [255, 128, 0].repeat(40 * 30))?;
/// let pixels = transform.apply::<u8>(&orange, &mut Rng::new(7))?;
/// assert_eq!(pixels.row(0), pixels.row(2));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Step {
    kind: Kind,
    probability: f64,
    interpolation: Option<Interpolation>,
}

#[derive(Clone, Debug)]
enum Kind {
    /// The ranges of brightness, contrast, saturation and hue.
    Jitter([RangeInclusive<f64>; 4]),
    Grey,
    Blur {
        size: usize,
        sigma: RangeInclusive<f64>,
    },
    Solarize(u8),
    RandAugment {
        operations: usize,
        magnitude: usize,
    },
    TrivialAugment,
    Custom(Custom),
}

type Change = dyn Fn(&mut Tensor<u8>, &mut Rng) + Send + Sync;

#[derive(Clone)]
struct Custom(Arc<Change>);

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Step {
    fn new(kind: Kind) -> Self {
        Self {
            kind,
            probability: 1.0,
            interpolation: None,
        }
    }

    /// Changes the brightness, contrast, saturation and hue, in a random order.
    ///
    /// The first three are multiplied by a factor within that distance of 1. The hue is turned by up
    /// to that share of a full circle, which is 0.5 at most. A zero leaves one as it is.
    pub fn color_jitter(brightness: f64, contrast: f64, saturation: f64, hue: f64) -> Self {
        let around_one = |most: f64| (1.0 - most).max(0.0)..=1.0 + most;
        Self::color_jitter_with(
            around_one(brightness),
            around_one(contrast),
            around_one(saturation),
            -hue..=hue,
        )
    }

    /// Like [`color_jitter`](Self::color_jitter), with your own ranges of the factors and the turn.
    pub fn color_jitter_with(
        brightness: RangeInclusive<f64>,
        contrast: RangeInclusive<f64>,
        saturation: RangeInclusive<f64>,
        hue: RangeInclusive<f64>,
    ) -> Self {
        Self::new(Kind::Jitter([brightness, contrast, saturation, hue]))
    }

    /// Makes all three channels the same grey.
    pub fn grayscale() -> Self {
        Self::new(Kind::Grey)
    }

    /// Blurs with a kernel of an odd size, and a standard deviation that is drawn from `sigma`.
    pub fn gaussian_blur(kernel_size: usize, sigma: RangeInclusive<f64>) -> Self {
        Self::new(Kind::Blur {
            size: kernel_size,
            sigma,
        })
    }

    /// Inverts the values from `threshold` up.
    pub fn solarize(threshold: u8) -> Self {
        Self::new(Kind::Solarize(threshold))
    }

    /// Draws so many of RandAugment's 14 operations, each at a magnitude from 0 to 30.
    pub fn rand_augment(operations: usize, magnitude: usize) -> Self {
        Self::new(Kind::RandAugment {
            operations,
            magnitude,
        })
    }

    /// Draws one of those operations and its magnitude, from TrivialAugment's wide ranges.
    pub fn trivial_augment() -> Self {
        Self::new(Kind::TrivialAugment)
    }

    /// Calls `change` with the pixels, of shape `[channels, height, width]` whatever the output's layout.
    ///
    /// It must keep that shape, and draw its random numbers from the generator that it is given.
    ///
    /// ```
    /// use feedrail::Rng;
    /// use feedrail::vision::{Image, Step, Transform};
    ///
    /// let invert = Step::custom(|pixels, _| pixels.iter_mut().for_each(|value| *value = !*value));
    /// let dot = Image::from_rgb(1, 1, vec![0, 55, 255])?;
    /// assert_eq!(*Transform::resize(1, 1).step(invert).apply::<u8>(&dot, &mut Rng::new(0))?, [255, 200, 0]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn custom(change: impl Fn(&mut Tensor<u8>, &mut Rng) + Send + Sync + 'static) -> Self {
        Self::new(Kind::Custom(Custom(Arc::new(change))))
    }

    /// Takes the step for only this share of the images, in place of all.
    pub fn probability(self, probability: f64) -> Self {
        Self {
            probability,
            ..self
        }
    }

    /// Sets how RandAugment or TrivialAugment shears and rotates: nearest, which is the default,
    /// or bilinear.
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        let interpolation = Some(interpolation);
        Self {
            interpolation,
            ..self
        }
    }

    pub(super) fn moves_pixels(&self) -> bool {
        matches!(self.kind, Kind::RandAugment { .. } | Kind::TrivialAugment)
    }

    /// Checks the settings, for an output of this width and height.
    pub(super) fn check(&self, sides: [usize; 2]) -> Result<()> {
        let is_within = |range: &RangeInclusive<f64>, low: f64, high: f64| {
            !range.is_empty() && low <= *range.start() && *range.end() <= high
        };
        let fault = match &self.kind {
            _ if !(0.0..=1.0).contains(&self.probability) => {
                "a step's probability must be from 0 to 1"
            }
            _ if self.interpolation.is_some() && !self.moves_pixels() => {
                "of the steps, only `rand_augment` and `trivial_augment` take an interpolation"
            }
            _ if self.interpolation == Some(Interpolation::Bicubic) => {
                "a step's interpolation must be nearest or bilinear"
            }
            Kind::Jitter([factors @ .., hue]) => {
                match factors.each_ref().map(|range| is_within(range, 0.0, 1e3)) {
                    [false, ..] => {
                        "a colour jitter's brightness must give factors from 0 to 1,000, the lower first"
                    }
                    [_, false, _] => {
                        "a colour jitter's contrast must give factors from 0 to 1,000, the lower first"
                    }
                    [.., false] => {
                        "a colour jitter's saturation must give factors from 0 to 1,000, the lower first"
                    }
                    _ if !is_within(hue, -0.5, 0.5) => {
                        "a colour jitter's hue must give turns from -0.5 to 0.5, the lower first"
                    }
                    _ => return Ok(()),
                }
            }
            Kind::Blur { size, .. }
                if size % 2 == 0 || sides.iter().any(|&side| size / 2 >= side) =>
            {
                "a blur's kernel size must be odd, and under twice the output's shorter side"
            }
            Kind::Blur { sigma, .. } if !is_positive(sigma) => {
                "a blur's sigma must be above zero, with the lower end first"
            }
            Kind::RandAugment { magnitude, .. } if *magnitude >= BINS => {
                "RandAugment's magnitude must be from 0 to 30"
            }
            Kind::RandAugment {
                operations: 101.., ..
            } => "RandAugment takes 100 operations at most",
            _ => return Ok(()),
        };
        Err(Error::config(fault))
    }

    pub(super) fn apply(&self, canvas: &mut Canvas, rng: &mut Rng) -> Result<()> {
        if !rng.chance(self.probability) {
            return Ok(());
        }
        let is_smooth = self.interpolation == Some(Interpolation::Bilinear);
        match &self.kind {
            Kind::Jitter(ranges) => jitter(canvas, ranges, rng),
            Kind::Grey => canvas.saturation(0.0),
            Kind::Blur { size, sigma } => canvas.blur(*size, rng.range(sigma.clone())),
            Kind::Solarize(threshold) => canvas.solarize((*threshold).into()),
            Kind::RandAugment {
                operations,
                magnitude,
            } => {
                let policy = Policy::rand_augment(canvas.size, is_smooth);
                (0..*operations).for_each(|_| policy.apply_one(canvas, *magnitude, rng));
            }
            Kind::TrivialAugment => {
                Policy::trivial_augment(is_smooth).apply_one(canvas, rng.range(0..BINS), rng)
            }
            Kind::Custom(Custom(change)) => canvas.lend(|pixels| change(pixels, rng))?,
        }
        Ok(())
    }
}

fn jitter(canvas: &mut Canvas, ranges: &[RangeInclusive<f64>; 4], rng: &mut Rng) {
    let changes = [
        Canvas::brightness,
        Canvas::contrast,
        Canvas::saturation,
        Canvas::hue,
    ];
    let (neutral, mut order) = ([1.0, 1.0, 1.0, 0.0], [0, 1, 2, 3]);
    rng.shuffle(&mut order);
    for index in order {
        let amount = rng.range(ranges[index].clone());
        if amount != neutral[index] {
            changes[index](canvas, amount);
        }
    }
}
