//! Refuses the settings that a transform cannot follow.

use super::Transform;
use crate::error::{Error, Result};
use crate::vision::crop::{Crop, is_positive};
use crate::vision::{Channel, Step};

pub(in crate::vision) const MAX_SIDE: usize = 1 << 16;

impl Transform {
    pub(in crate::vision) fn check<T: Channel>(&self) -> Result<()> {
        let is_side = |side: &usize| (1..=MAX_SIDE).contains(side);
        let is_sound = |[mean, std]: [[f32; 3]; 2]| {
            mean.iter().all(|x| x.is_finite()) && std.iter().all(|x| x.is_normal())
        };
        let mut triples = self
            .normal
            .into_iter()
            .flatten()
            .chain([self.fill.map(f32::from)]);
        let fault = match &self.crop {
            _ if !self.format.size.iter().all(is_side) => {
                "an image's sides must be from 1 to 65,536"
            }
            Crop::ResizedCenter(side) if !is_side(side) => {
                "the side to resize to must be from 1 to 65,536"
            }
            Crop::Padded(padding) if *padding > MAX_SIDE => "the padding must be 65,536 at most",
            Crop::RandomResized { scale, ratio } if !is_positive(scale) || !is_positive(ratio) => {
                "a crop's scale and ratio must be above zero, with the lower end first"
            }
            Crop::RandomResized { scale, .. } if *scale.end() > 1.0 => {
                "a crop's scale is a share of the area, so 1 at most; divide a percentage by 100"
            }
            _ if self.normal.is_some() && !T::IS_FLOAT => {
                "u8 cannot be normalised; ask for f32, f16 or bf16"
            }
            _ if !self.normal.is_none_or(is_sound) => {
                "a mean must be finite, and a standard deviation not zero"
            }
            _ if (self.normal.iter().flatten().flatten()).any(|value| value.abs() > 1.0) => {
                "`normalize` takes values from 0 to 1, so a mean or a standard deviation is 1 at most; divide those for bytes by 255"
            }
            _ if self.format.channels == 1 && triples.any(|values| values != [values[0]; 3]) => {
                "with `one_channel`, the three values of a mean, a standard deviation or a fill must be equal"
            }
            _ => {
                for (number, step) in self.steps.iter().enumerate() {
                    step.check(self.format.size)
                        .map_err(|error| error.context(format_args!("step {number}")))?;
                }
                return self
                    .erasing
                    .as_ref()
                    .map_or(Ok(()), |erasing| erasing.check::<T>());
            }
        };
        Err(Error::config(fault))
    }

    /// Checks that `len` values hold one image.
    pub(super) fn check_len<T: Channel>(&self, len: usize) -> Result<()> {
        self.check::<T>()?;
        let shape = self.shape();
        if len != shape.iter().product::<usize>() {
            return Err(Error::config(format!(
                "{len} values do not hold an image of shape {shape:?}"
            )));
        }
        Ok(())
    }

    /// Checks that masks and boxes can follow the image.
    pub(super) fn check_keeps_places(&self) -> Result<()> {
        if self.steps.iter().any(Step::moves_pixels) {
            return Err(Error::config(
                "`rand_augment` and `trivial_augment` shear and rotate, which a `Geometry` cannot follow",
            ));
        }
        Ok(())
    }

    /// Checks transforms that are to share one decode.
    pub(in crate::vision) fn check_views<T: Channel>(views: &[Self]) -> Result<()> {
        let first = views
            .first()
            .ok_or_else(|| Error::config("there must be one view at least"))?;
        for (number, view) in views.iter().enumerate() {
            view.check::<T>()
                .map_err(|error| error.context(format_args!("view {number}")))?;
            if view.decoder != first.decoder {
                return Err(Error::config(format!(
                    "views share one decode, but view {number} differs from view 0 in `decoder`"
                )));
            }
        }
        Ok(())
    }
}
