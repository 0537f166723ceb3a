//! `BatchMix`, which blends the images of a batch with MixUp or CutMix.

use std::fmt::Debug;

use super::mixing::{Method, Mixing};
use super::write::Format;
use super::{Channel, Layout};
use crate::error::{Error, ErrorKind, Result};
use crate::kernels::image::Rectangle;
use crate::rng::Rng;
use crate::tensor::Tensor;

/// MixUp and CutMix, as torchvision does them. With both, each batch gets one, at even odds.
///
/// Each image is mixed with the one before it in the batch, and the first with the last. One share is
/// drawn for the whole batch. In a pipeline, use [`mix_batch`](crate::Pipeline::mix_batch).
///
/// ```
/// use feedrail::vision::BatchMix;
/// use feedrail::{Rng, Tensor};
///
/// let mut images = Tensor::from_vec(vec![0.0f32, 1.0], &[2, 1, 1, 1])?;
/// let soft = BatchMix::new(2).mixup(0.8).apply(&mut images, &[0u32, 1], &mut Rng::new(0))?;
/// assert_eq!((soft.row(0)[1], soft.row(1)[1]), (images[0], images[1]));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BatchMix {
    classes: usize,
    mixup: Option<f64>,
    cutmix: Option<f64>,
    probability: f64,
    layout: Layout,
}

impl BatchMix {
    /// Takes the number of classes. Follow it with `mixup`, `cutmix` or both.
    pub fn new(classes: usize) -> Self {
        Self {
            classes,
            mixup: None,
            cutmix: None,
            probability: 1.0,
            layout: Layout::Chw,
        }
    }

    /// Blends whole images, by a share that is drawn from Beta(`alpha`, `alpha`).
    pub fn mixup(self, alpha: f64) -> Self {
        let mixup = Some(alpha);
        Self { mixup, ..self }
    }

    /// Pastes in a rectangle, whose share of the area is drawn from Beta(`alpha`, `alpha`).
    pub fn cutmix(self, alpha: f64) -> Self {
        let cutmix = Some(alpha);
        Self { cutmix, ..self }
    }

    /// Mixes only this share of the batches. The others get one-hot labels.
    pub fn probability(self, probability: f64) -> Self {
        Self {
            probability,
            ..self
        }
    }

    /// Sets the images' layout, in place of [`Layout::Chw`].
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Mixes a batch in place, and returns soft labels of shape `[n, classes]`. `u8` is rounded.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, the shapes do not fit, or a label is no class. Nothing is changed then.
    pub fn apply<T: Channel, L: Copy + Debug + TryInto<usize>>(
        &self,
        images: &mut Tensor<T>,
        labels: &[L],
        rng: &mut Rng,
    ) -> Result<Tensor<f32>> {
        self.draw(images.shape(), labels, rng)?.on_host(images)
    }

    pub(super) fn draw<L: Copy + Debug + TryInto<usize>>(
        &self,
        shape: &[usize],
        labels: &[L],
        rng: &mut Rng,
    ) -> Result<Mixing> {
        self.check()?;
        let format = self.format_of(shape, labels.len())?;
        let class = |&label: &L| {
            let classes = self.classes;
            (label.try_into().ok().filter(|&class| class < classes)).ok_or_else(|| {
                let cause = format!(
                    "the label {label:?} is not one of the {classes} classes of `BatchMix`"
                );
                Error::new(ErrorKind::BadBatch, cause)
            })
        };
        let labels: Vec<usize> = labels.iter().map(class).collect::<Result<_>>()?;
        let is_mixed = rng.chance(self.probability) && !shape.contains(&0);
        let (method, own) = match (self.mixup, self.cutmix) {
            (Some(alpha), other) if is_mixed && (other.is_none() || rng.chance(0.5)) => {
                (Method::MixUp, beta(alpha, rng) as f32)
            }
            (_, Some(alpha)) if is_mixed => draw_cut(format.size, beta(alpha, rng), rng),
            _ => (Method::Unmixed, 1.0),
        };
        Ok(Mixing {
            format,
            method,
            own,
            classes: self.classes,
            labels,
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_alpha = |alpha: f64| alpha.is_normal() && alpha > 0.0;
        Err(Error::config(match (self.mixup, self.cutmix) {
            (None, None) => "a `BatchMix` needs `mixup`, `cutmix` or both",
            (Some(alpha), _) if !is_alpha(alpha) => "the alpha of `mixup` must be above zero",
            (_, Some(alpha)) if !is_alpha(alpha) => "the alpha of `cutmix` must be above zero",
            _ if !(1..=1 << 24).contains(&self.classes) => {
                "a `BatchMix` needs from 1 to 16,777,216 classes"
            }
            _ if !(0.0..=1.0).contains(&self.probability) => {
                "the probability of a `BatchMix` must be from 0 to 1"
            }
            _ => return Ok(()),
        }))
    }

    fn format_of(&self, shape: &[usize], labels: usize) -> Result<Format> {
        let layout = self.layout;
        let Some(format) = Format::of(shape, layout) else {
            return Err(Error::config(format!(
                "a `BatchMix` needs images of four dimensions, not {shape:?}"
            )));
        };
        let count = shape[0];
        if count != labels {
            return Err(Error::config(format!(
                "a batch of {count} images has {labels} labels"
            )));
        }
        if self.cutmix.is_some() && format.channels > 4 && shape[1].min(shape[3]) <= 4 {
            return Err(Error::config(format!(
                "images of shape {shape:?} do not have the layout {layout:?}; set `BatchMix::layout`"
            )));
        }
        Ok(format)
    }
}

/// Draws CutMix's rectangle. Each image then keeps a share of itself that is `own` or more.
fn draw_cut(size: [usize; 2], own: f64, rng: &mut Rng) -> (Method, f32) {
    let sides = size.map(|side| {
        let (middle, half) = (
            rng.range(0..side),
            (0.5 * (1.0 - own).sqrt() * side as f64) as usize,
        );
        middle.saturating_sub(half)..(middle + half).min(side)
    });
    let own = 1.0 - (sides[0].len() * sides[1].len()) as f64 / (size[0] * size[1]) as f64;
    (Method::CutMix(Rectangle::new(sides)), own as f32)
}

/// Draws from Beta(`alpha`, `alpha`), as one of two gamma variates over their sum.
fn beta(alpha: f64, rng: &mut Rng) -> f64 {
    let [a, b] = [(); 2].map(|()| log_of_gamma(alpha, rng));
    1.0 / (1.0 + (b - a).exp())
}

/// The logarithm of a gamma variate, which itself would underflow at a small shape. It is Marsaglia
/// and Tsang's method for `shape + 1`, times a uniform variate to the power of `1 / shape`.
fn log_of_gamma(shape: f64, rng: &mut Rng) -> f64 {
    let scale = shape + 2.0 / 3.0;
    loop {
        let normal = rng.normal();
        let cube = (1.0 + normal / (9.0 * scale).sqrt()).powi(3);
        if cube > 0.0 && rng.f64().ln() < 0.5 * normal * normal + scale * (1.0 - cube + cube.ln()) {
            return (scale * cube).ln() + ((1.0 - rng.f64()).ln() / shape).max(f64::MIN);
        }
    }
}
