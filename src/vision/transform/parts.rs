//! Divides a transform between the host, which draws, and a device's kernel.

use super::Transform;
use crate::error::{Error, Result};
use crate::kernels::image::{Erasure, Placement, Recipe};
use crate::rng::Rng;
use crate::vision::crop::Crop;

impl Transform {
    /// Each channel's gain and bias, for an output of floats.
    pub(super) fn affines(&self) -> [[f32; 2]; 3] {
        let [mean, std] = self.normal.unwrap_or([[0.0; 3], [1.0; 3]]);
        [0, 1, 2].map(|channel| [1.0 / 255.0 / std[channel], -mean[channel] / std[channel]])
    }

    pub(in crate::vision) fn recipe(&self) -> Recipe {
        let erased = self.erasing.as_ref().map_or(Some(0.0), |it| it.value);
        Recipe {
            to: self.format.into(),
            affines: self.affines(),
            fill: self.fill,
            erases_with_noise: erased.is_none(),
            erased: erased.unwrap_or_default(),
        }
    }

    /// The part that works on bytes.
    pub(in crate::vision) fn before_floats(&self) -> Self {
        Self {
            normal: None,
            erasing: None,
            ..self.clone()
        }
    }

    /// Draws the last step, if the transform has it.
    pub(in crate::vision) fn draw_erasure(&self, rng: &mut Rng) -> Option<Erasure> {
        (self.erasing.as_ref()).map(|erasing| erasing.draw(self.format, rng))
    }

    /// Checks that each pixel of the output is one of the image's, or padding.
    pub(in crate::vision) fn check_only_moves(&self) -> Result<()> {
        if matches!(self.crop, Crop::Center | Crop::Padded(_)) && self.steps.is_empty() {
            return Ok(());
        }
        Err(Error::config(
            "a device pads, crops, flips, normalises and erases, but neither resizes nor takes \
             steps; start from `padded_random_crop` or `center_crop`, or leave `Resident` out and \
             use `augment_deferred`",
        ))
    }

    /// Draws the crop and the flips of a transform that only moves pixels.
    pub(in crate::vision) fn draw_placement(&self, size: [usize; 2], rng: &mut Rng) -> Placement {
        let geometry = self.draw(size, rng);
        let corner = [0, 1].map(|axis| match &geometry.spans[axis] {
            span if span.target.is_empty() => size[axis] as i32,
            span => span.window.start as i32 - span.target.start as i32,
        });
        Placement {
            corner,
            flips: geometry.flips,
        }
    }
}
