//! Which part of an image goes where in the output. The rules are torchvision's.

use std::ops::{Range, RangeInclusive};

use crate::error::{Result, bad_sample};
use crate::rng::Rng;

/// How the pixels of an output are computed from those around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// Each is a copy of one pixel.
    Nearest,
    /// Linear along each axis. It antialiases when it shrinks.
    Bilinear,
    /// Cubic along each axis, which is sharper. It antialiases when it shrinks.
    Bicubic,
}

impl Interpolation {
    /// How many pixels it sees on each side, unless it shrinks.
    pub(super) fn radius(self) -> f64 {
        if self == Self::Bicubic { 2.0 } else { 1.0 }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Crop {
    Whole,
    /// The whole image, as large as it fits with its own aspect ratio.
    Letterbox,
    /// As much of the image as has the output's aspect ratio.
    Cover {
        is_random: bool,
    },
    Center,
    /// The shorter side is first resized to this.
    ResizedCenter(usize),
    Padded(usize),
    RandomResized {
        scale: RangeInclusive<f64>,
        ratio: RangeInclusive<f64>,
    },
}

/// A crop, along one axis.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Span {
    /// The part of the source that is resampled.
    pub(super) window: Range<f64>,
    /// The part that the filter may see, which holds the window.
    pub(super) visible: Range<f64>,
    /// Where it goes in the output. The rest is padding.
    pub(super) target: Range<usize>,
    pub(super) interpolation: Interpolation,
}

impl Span {
    fn stretched(window: Range<f64>, out: usize) -> Self {
        Self {
            visible: window.clone(),
            window,
            target: 0..out,
            interpolation: Interpolation::Bilinear,
        }
    }

    pub(super) fn whole(len: usize, out: usize) -> Self {
        Self::stretched(0.0..len as f64, out)
    }

    /// The span of `out` pixels from `start` on, in a source that is first resized from `len`
    /// pixels to `resized`.
    fn cut(start: i64, out: usize, len: usize, resized: usize) -> Self {
        let [from, to] = [start, start + out as i64].map(|at| at.clamp(0, resized as i64));
        let [first, last] = [from, to].map(|at| at as f64 * len as f64 / resized as f64);
        let target = if from < to {
            (from - start) as usize..(to - start) as usize
        } else {
            0..0
        };
        Self {
            window: first..last,
            target,
            ..Self::whole(len, out)
        }
    }

    fn centered(out: usize, len: usize, resized: usize) -> Self {
        let spare = resized as i64 - out as i64;
        let start = if spare < 0 {
            spare / 2
        } else {
            (spare as f64 / 2.0).round_ties_even() as i64
        };
        Self::cut(start, out, len, resized)
    }

    pub(super) fn mirrored(&self, len: usize) -> Self {
        let mirror = |range: &Range<f64>| len as f64 - range.end..len as f64 - range.start;
        Self {
            window: mirror(&self.window),
            visible: mirror(&self.visible),
            ..self.clone()
        }
    }

    /// How many source pixels make one of the output.
    pub(super) fn reduction(&self) -> f64 {
        (self.window.end - self.window.start) / self.target.len() as f64
    }

    /// The pixels of the window, if the output is a copy of them.
    pub(super) fn copied(&self) -> Option<Range<usize>> {
        let start = self.window.start as usize;
        let pixels = start..start + self.target.len();
        (self.window == (pixels.start as f64..pixels.end as f64)).then_some(pixels)
    }

    /// The pixels that the filter may read.
    pub(super) fn reach(&self) -> Range<usize> {
        let margin = (self.reduction() + 2.0) * self.interpolation.radius();
        let start = (self.window.start - margin).max(self.visible.start);
        start as usize..(self.window.end + margin).min(self.visible.end).ceil() as usize
    }

    /// The source pixel that the target's pixel of this index is a copy of. The arithmetic is
    /// torch's, down to its precision.
    pub(super) fn nearest(&self, index: usize) -> usize {
        let skipped = ((self.window.start - self.visible.start) / self.reduction()).round();
        let offset = (skipped as f32 + index as f32) * self.reduction() as f32;
        (self.visible.start as usize + offset as usize).min(self.visible.end as usize - 1)
    }

    /// Where a coordinate of the source lies in the output.
    pub(super) fn locate(&self, at: f32) -> f32 {
        ((f64::from(at) - self.window.start) / self.reduction() + self.target.start as f64) as f32
    }

    pub(super) fn unscaled(pixels: Range<usize>) -> Self {
        Self::stretched(pixels.start as f64..pixels.end as f64, pixels.len())
    }
}

impl Crop {
    /// Refuses to resize an image that is so long that the pass between its size and the output's
    /// would take gigabytes. No JPEG is that long.
    pub(super) fn check(&self, size: [usize; 2], out: [usize; 2]) -> Result<()> {
        let (longest, resizes) = (
            size[0].max(size[1]),
            !matches!(self, Self::Center | Self::Padded(_)),
        );
        let most = ((1 << 27) / out[0].max(out[1]).max(16)).max(1 << 16);
        if resizes && longest > most {
            return Err(bad_sample(format!(
                "the image has a side of {longest} pixels, and one of over {most} cannot be resized to this size"
            )));
        }
        Ok(())
    }

    /// `size` and `out` are each a width and a height.
    pub(super) fn draw(&self, size: [usize; 2], out: [usize; 2], rng: &mut Rng) -> [Span; 2] {
        let axes = [0, 1];
        match *self {
            Self::Whole => axes.map(|axis| Span::whole(size[axis], out[axis])),
            Self::Letterbox => {
                let [across, down] = axes.map(|axis| out[axis] as f64 / size[axis] as f64);
                axes.map(|axis| {
                    let len = (size[axis] as f64 * across.min(down)).round_ties_even();
                    let len = (len as usize).clamp(1, out[axis]);
                    let start = (out[axis] - len) / 2;
                    Span {
                        target: start..start + len,
                        ..Span::whole(size[axis], len)
                    }
                })
            }
            Self::Cover { is_random } => {
                let [across, down] = axes.map(|axis| out[axis] as f64 / size[axis] as f64);
                axes.map(|axis| {
                    let len = (size[axis] as f64 * across.max(down)).round_ties_even() as usize;
                    let (out, len) = (out[axis], len.max(out[axis]));
                    match is_random {
                        true => Span::cut(rng.range(0..=len - out) as i64, out, size[axis], len),
                        false => Span::centered(out, size[axis], len),
                    }
                })
            }
            Self::Center => axes.map(|axis| Span::centered(out[axis], size[axis], size[axis])),
            Self::ResizedCenter(short) => axes.map(|axis| {
                Span::centered(
                    out[axis],
                    size[axis],
                    short * size[axis] / size[0].min(size[1]),
                )
            }),
            Self::Padded(padding) => axes.map(|axis| {
                // An image that is still too small is padded further, as with `pad_if_needed`.
                let spare = (size[axis] + 2 * padding) as i64 - out[axis] as i64;
                let start = rng.range(spare.min(0)..=spare.max(0)) - padding as i64;
                Span::cut(start, out[axis], size[axis], size[axis])
            }),
            Self::RandomResized {
                ref scale,
                ref ratio,
            } => {
                let drawn = draw_box(size, scale, ratio, rng, |side, len| {
                    (1..=len).contains(&side)
                });
                axes.map(|axis| {
                    let len = drawn.unwrap_or_else(|| largest_box(size, ratio))[axis];
                    let start = if drawn.is_some() {
                        rng.range(0..=size[axis] - len)
                    } else {
                        (size[axis] - len) / 2
                    };
                    Span::stretched(start as f64..(start + len) as f64, out[axis])
                })
            }
        }
    }
}

/// Tries ten times for the sides of a box that `fits`. It has a share `scale` of the area of `size`,
/// and `ratio` is its first side over its second.
pub(super) fn draw_box(
    size: [usize; 2],
    scale: &RangeInclusive<f64>,
    ratio: &RangeInclusive<f64>,
    rng: &mut Rng,
    fits: impl Fn(usize, usize) -> bool,
) -> Option<[usize; 2]> {
    let mut between = |low: f64, high: f64| low + (high - low) * rng.f64();
    (0..10).find_map(|_| {
        let area = (size[0] * size[1]) as f64 * between(*scale.start(), *scale.end());
        let aspect = between(ratio.start().ln(), ratio.end().ln()).exp();
        let sides =
            [area * aspect, area / aspect].map(|square| square.sqrt().round_ties_even() as usize);
        (fits(sides[0], size[0]) && fits(sides[1], size[1])).then_some(sides)
    })
}

/// Whether `draw_box` can draw from `range`.
pub(super) fn is_positive(range: &RangeInclusive<f64>) -> bool {
    *range.start() > 0.0 && !range.is_empty() && range.end().is_finite()
}

fn largest_box(size: [usize; 2], ratio: &RangeInclusive<f64>) -> [usize; 2] {
    let [width, height] = size.map(|side| side as f64);
    let sides = [
        width.min(height * ratio.end()),
        height.min(width / ratio.start()),
    ];
    sides.map(|side| (side.round_ties_even() as usize).max(1))
}
