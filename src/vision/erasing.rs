//! `Erasing`, which hides a random rectangle of an image.

use std::ops::RangeInclusive;

use super::Channel;
use super::crop::{draw_box, is_positive};
use super::write::Format;
use crate::error::{Error, Result};
use crate::kernels::image::{Erasure, Rectangle};
use crate::kernels::random::{NOISE_DRAWS, noise};
use crate::rng::Rng;

/// The settings of [`Transform::random_erasing`](super::Transform::random_erasing), which are those
/// of torchvision's `RandomErasing`.
///
/// ```
/// use feedrail::Rng;
/// use feedrail::vision::{Erasing, Image, Transform};
///
/// let transform = Transform::resize(8, 8).random_erasing(Erasing::new(1.0).scale(0.25..=0.25).ratio(1.0..=1.0));
/// let pixels = transform.apply::<f32>(&Image::from_rgb(1, 1, vec![255; 3])?, &mut Rng::new(0))?;
/// assert_eq!(pixels.iter().filter(|&&value| value == 0.0).count(), 3 * 4 * 4);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Erasing {
    probability: f64,
    scale: RangeInclusive<f64>,
    ratio: RangeInclusive<f64>,
    /// This is `None` for noise.
    pub(super) value: Option<f32>,
}

impl Erasing {
    /// Sets a rectangle to zero, in this share of the images.
    pub fn new(probability: f64) -> Self {
        Self {
            probability,
            scale: 0.02..=0.33,
            ratio: 0.3..=3.3,
            value: Some(0.0),
        }
    }

    /// Sets the rectangle's share of the area, in place of `0.02..=0.33`.
    pub fn scale(self, scale: RangeInclusive<f64>) -> Self {
        Self { scale, ..self }
    }

    /// Sets its height over its width, in place of `0.3..=3.3`.
    pub fn ratio(self, ratio: RangeInclusive<f64>) -> Self {
        Self { ratio, ..self }
    }

    /// Sets the value that it gets in the output, in place of zero.
    pub fn value(self, value: f32) -> Self {
        let value = Some(value);
        Self { value, ..self }
    }

    /// Fills it with standard normal noise. That needs an output of floats.
    pub fn noise(self) -> Self {
        Self {
            value: None,
            ..self
        }
    }

    pub(super) fn check<T: Channel>(&self) -> Result<()> {
        let is_share = |share: &f64| (0.0..=1.0).contains(share);
        Err(Error::config(match self.value {
            _ if !is_share(&self.probability) => "the probability of erasing must be from 0 to 1",
            _ if self.scale.is_empty()
                || !is_share(self.scale.start())
                || !is_share(self.scale.end()) =>
            {
                "the scale of erasing must be from 0 to 1, with the lower end first"
            }
            _ if !is_positive(&self.ratio) => {
                "the ratio of erasing must be above zero, with the lower end first"
            }
            None if !T::IS_FLOAT => "erasing with noise needs an output of floats, not u8",
            Some(value)
                if !value.is_finite() || (!T::IS_FLOAT && !(0.0..=255.0).contains(&value)) =>
            {
                "the value of erasing must be finite, and from 0 to 255 for u8"
            }
            _ => return Ok(()),
        }))
    }

    pub(super) fn draw(&self, format: Format, rng: &mut Rng) -> Erasure {
        let [width, height] = format.size;
        let fits = |side, len| side < len;
        let sides = (rng.chance(self.probability))
            .then(|| draw_box([height, width], &self.scale, &self.ratio, rng, fits));
        let Some([rows, columns]) = sides.flatten() else {
            return Erasure::default();
        };
        let (left, top) = (rng.range(0..=width - columns), rng.range(0..=height - rows));
        let noisy = match self.value {
            Some(_) => 0,
            None => format.channels * rows * columns,
        };
        Erasure {
            rectangle: Rectangle::new([left..left + columns, top..top + rows]),
            state: rng.skip(NOISE_DRAWS * noisy as u64),
        }
    }

    pub(super) fn apply<T: Channel>(&self, format: Format, image: &mut [T], rng: &mut Rng) {
        let (Erasure { rectangle, state }, mut indices) = (self.draw(format, rng), 0..);
        for stretch in format.stretches(rectangle.ranges()) {
            match self.value {
                Some(value) => image[stretch].fill(T::from_float(value)),
                None => (image[stretch].iter_mut().zip(&mut indices))
                    .for_each(|(value, index)| *value = T::from_float(noise(state, index))),
            }
        }
    }
}
