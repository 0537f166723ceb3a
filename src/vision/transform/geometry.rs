//! `Geometry`, one draw of a transform's crop and flips.

use super::Transform;
use crate::error::{Error, Result, bad_sample};
use crate::rng::Rng;
use crate::tensor::{Element, Tensor};
use crate::vision::crop::Span;

/// Where each part of one image goes in the output: a crop, a resize, padding and flips.
///
/// Draw it once with [`Transform::geometry`]. Then apply it to the image, and to the image's mask,
/// boxes and points. Their coordinates are pixels of the upright image.
///
/// ```
/// use feedrail::vision::{Image, Transform};
/// use feedrail::{Rng, Tensor};
///
/// let (photo, rng) = (Image::from_rgb(1, 2, vec![9; 6])?, &mut Rng::new(0));
/// let transform = Transform::letterbox(4, 4);
/// let geometry = transform.geometry(&photo, rng)?;
///
/// let mut row = [0u8; 3 * 4 * 4];
/// geometry.image_into(&transform, &photo, rng, &mut row)?;
/// let mask = geometry.mask(&Tensor::from_vec(vec![1u8, 2], &[1, 2])?, 255)?;
/// assert_eq!((mask.row(0), mask.row(1)), (&[255; 4][..], &[1, 1, 2, 2][..]));
/// assert_eq!(geometry.bounding_box([1.0, 0.0, 2.0, 1.0]), Some([2.0, 1.0, 4.0, 3.0]));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Geometry {
    /// The width and height of the image, and those of the output.
    from: [usize; 2],
    pub(super) to: [usize; 2],
    pub(super) spans: [Span; 2],
    /// Whether each axis is reversed.
    pub(super) flips: [bool; 2],
}

impl Transform {
    pub(super) fn draw(&self, from: [usize; 2], rng: &mut Rng) -> Geometry {
        let (to, interpolation) = (self.format.size, self.interpolation);
        Geometry {
            from,
            to,
            spans: (self.crop.draw(from, to, rng)).map(|span| Span {
                interpolation,
                ..span
            }),
            flips: self.flips.map(|flips| flips && rng.chance(0.5)),
        }
    }
}

impl Geometry {
    /// Transforms a mask of shape `[height, width]`, or several of shape `[n, height, width]`.
    ///
    /// Each value is a copy of one of the mask's, and padding is `ignore`.
    /// [`Decoder::decode_mask`](crate::vision::Decoder::decode_mask) reads one from a PNG.
    ///
    /// # Errors
    ///
    /// A mask of another size than its image is a bad sample.
    pub fn mask<T: Element>(&self, mask: &Tensor<T>, ignore: T) -> Result<Tensor<T>> {
        let [ref outer @ .., height, width] = *mask.shape() else {
            let shape = mask.shape();
            return Err(Error::config(format!(
                "a mask needs a height and a width, not the shape {shape:?}"
            )));
        };
        self.check_size("mask", [width, height])?;
        let [columns, rows] = [0, 1].map(|axis| self.sources(axis));
        let mut values =
            Vec::with_capacity(mask.len() / (width * height) * columns.len() * rows.len());
        for plane in mask.chunks_exact(width * height) {
            for y in &rows {
                let at =
                    |x: &Option<usize>| y.zip(*x).map_or(ignore, |(y, x)| plane[y * width + x]);
                values.extend(columns.iter().map(at));
            }
        }
        Tensor::from_vec(values, &[outer, &[rows.len(), columns.len()]].concat())
    }

    /// Moves a box of `[left, top, right, bottom]`, and clips it to the crop. It returns `None` if less
    /// than a pixel of its width or height is left, or if a corner is NaN. So convert a box that is given
    /// by its width and height first, as COCO's are.
    pub fn bounding_box(&self, corners: [f32; 4]) -> Option<[f32; 4]> {
        let [across, down] = [0, 1].map(|axis| {
            let (span, len) = (&self.spans[axis], self.to[axis] as f32);
            let [low, high] = [corners[axis], corners[axis + 2]].map(|at| {
                span.locate(at)
                    .clamp(span.target.start as f32, span.target.end as f32)
            });
            let ends = if self.flips[axis] {
                [len - high, len - low]
            } else {
                [low, high]
            };
            (high - low >= 1.0).then_some(ends)
        });
        let ([left, right], [top, bottom]) = across.zip(down)?;
        Some([left, top, right, bottom])
    }

    /// Moves a point of `[x, y]`. It returns `None` if the point leaves the crop.
    ///
    /// As in torchvision, a flip takes `x` to `width - 1 - x`, which may be as low as -1. If it turns a
    /// left hand into a right one, see [`flips`](Self::flips).
    pub fn point(&self, point: [f32; 2]) -> Option<[f32; 2]> {
        let [x, y] = [0, 1].map(|axis| {
            let (at, target) = (
                self.spans[axis].locate(point[axis]),
                &self.spans[axis].target,
            );
            let moved = if self.flips[axis] {
                self.to[axis] as f32 - 1.0 - at
            } else {
                at
            };
            (target.start as f32..target.end as f32)
                .contains(&at)
                .then_some(moved)
        });
        Some([x?, y?])
    }

    /// Whether it flips horizontally, and whether vertically.
    pub fn flips(&self) -> [bool; 2] {
        self.flips
    }

    /// Whether any of the output is not padding.
    pub(super) fn shows(&self) -> bool {
        self.spans.iter().all(|span| !span.target.is_empty())
    }

    /// The source of each pixel of the output along an axis, or `None` for padding.
    fn sources(&self, axis: usize) -> Vec<Option<usize>> {
        let span = &self.spans[axis];
        let source = |at| {
            span.target
                .contains(&at)
                .then(|| span.nearest(at - span.target.start))
        };
        let mut sources = Vec::from_iter((0..self.to[axis]).map(source));
        if self.flips[axis] {
            sources.reverse();
        }
        sources
    }

    pub(super) fn check_size(&self, what: &str, [width, height]: [usize; 2]) -> Result<()> {
        let hint = match self.from {
            from if from == [width, height] => return Ok(()),
            from if from == [height, width] => {
                "; if EXIF turns only one of them, see `Decoder::ignore_orientation`"
            }
            _ => "",
        };
        let [columns, rows] = self.from;
        Err(bad_sample(format!(
            "the {what} has {width}×{height} pixels, but its image has {columns}×{rows}{hint}"
        )))
    }
}
