//! `Geometry`, one draw of a transform's crop and flips.

use super::{BoxFormat, Transform};
use crate::error::{Error, Result, bad_sample};
use crate::rng::Rng;
use crate::tensor::{Element, Tensor};
use crate::vision::crop::Span;
use crate::vision::orientation::Orientation;

/// Where each part of one image goes in the output: a crop, a resize, padding and flips.
///
/// Draw it once with [`Transform::geometry`]. Then apply it to the image, and to the image's mask,
/// boxes and points. RandAugment and TrivialAugment shear and rotate, so it refuses them, as
/// torchvision does.
///
/// ```
/// use feedrail::vision::{BoxFormat, Image, Transform};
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
/// assert_eq!(geometry.bounding_box([1.0, 0.0, 1.0, 1.0], BoxFormat::Xywh)?, Some([2.0, 1.0, 2.0, 2.0]));
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Labels of turned photos
///
/// Some labelling tools turn a photo as its EXIF data says, and others show it as it is stored. So
/// if EXIF turns or mirrors a photo, give the transform a decoder that says which way up its labels
/// are:
///
/// - With [`apply_orientation`](crate::vision::Decoder::apply_orientation), the photo is turned
///   upright, and its labels follow the upright photo.
/// - With [`ignore_orientation`](crate::vision::Decoder::ignore_orientation), the photo stays as it
///   is stored, and its labels follow that.
///
/// By default the photo is turned upright, and its labels are a bad sample. The exception is a
/// quarter turn of a photo that is not square. The size of a mask or a second image then shows
/// which way up it is, and it is turned to match.
///
/// # Segmentation
///
/// ```no_run
/// use feedrail::prelude::*;
/// use feedrail::vision::{Decoder, ImageList, Step, Transform};
///
/// let names = std::fs::read_to_string("train.txt")?;
/// let pairs = names.lines().map(|name| (format!("{name}.jpg"), format!("masks/{name}.png")));
/// let transform = Transform::random_resized_crop_with(512, 0.25..=1.0, 0.75..=1.33).random_horizontal_flip()
///     .step(Step::color_jitter(0.4, 0.4, 0.4, 0.0)).normalize_for_imagenet();
/// let train = ImageList::new("photos", pairs)?.shuffle().pipeline().with_rng()
///     .par_fill(&transform.shape(), move |((photo, mask), mut rng), row: &mut [f32]| {
///         let bytes = std::fs::read(&mask).map_err(|cause| std::io::Error::new(cause.kind(), format!("{mask}: {cause}")))?;
///         let mask = Decoder::new().decode_mask::<u8>(&bytes)?;
///         let geometry = transform.geometry(&photo, &mut rng)?;
///         geometry.image_into(&transform, &photo, &mut rng, row)?;
///         feedrail::ok(geometry.mask(&mask, 255)?)
///     })
///     .batch(16).collate(); // Masks are [16, 512, 512].
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Geometry {
    /// The width and height of the image, and those of the output.
    pub(in crate::vision) from: [usize; 2],
    pub(in crate::vision) to: [usize; 2],
    pub(super) spans: [Span; 2],
    /// Whether each axis is reversed.
    pub(super) flips: [bool; 2],
    /// How EXIF turned the image, unless the program has said which way up its labels are.
    pub(super) turn: Option<Orientation>,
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
            turn: None,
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
    /// A mask of another size than its image is a bad sample, as is one that could lie either way up.
    pub fn mask<T: Element>(&self, mask: &Tensor<T>, ignore: T) -> Result<Tensor<T>> {
        let [ref outer @ .., height, width] = *mask.shape() else {
            let shape = mask.shape();
            return Err(Error::config(format!(
                "a mask needs a height and a width, not the shape {shape:?}"
            )));
        };
        let turn = self.turn_for("mask", [width, height])?;
        let stored = [width, height];
        let [width, height] = turn.map_or(stored, |turn| turn.axes(stored));
        self.check_size("mask", [width, height])?;
        let [columns, rows] = [0, 1].map(|axis| self.sources(axis));
        let mut values =
            Vec::with_capacity(mask.len() / (width * height) * columns.len() * rows.len());
        for plane in mask.chunks_exact(width * height) {
            let upright = turn.map(|turn| {
                let mut upright = plane.to_vec();
                turn.turn(&mut upright, stored);
                upright
            });
            let plane = upright.as_deref().unwrap_or(plane);
            for y in &rows {
                let at =
                    |x: &Option<usize>| y.zip(*x).map_or(ignore, |(y, x)| plane[y * width + x]);
                values.extend(columns.iter().map(at));
            }
        }
        Tensor::from_vec(values, &[outer, &[rows.len(), columns.len()]].concat())
    }

    /// Moves a box, clips it to the crop, and returns it in the same format. It returns `None` if
    /// less than a pixel of its width or height is left.
    ///
    /// # Errors
    ///
    /// Numbers that cannot be a box of this format are a bad sample: inverted corners, a negative
    /// size, a NaN, pixels in place of shares, or shares in place of pixels. So is a box that could
    /// lie either way up.
    pub fn bounding_box(&self, numbers: [f32; 4], format: BoxFormat) -> Result<Option<[f32; 4]>> {
        self.check_is_settled("box")?;
        let moved = self.move_corners(format.to_corners(numbers, self.from)?);
        Ok(moved.map(|corners| format.numbers_of(corners, self.to)))
    }

    pub(in crate::vision) fn move_corners(&self, corners: [f32; 4]) -> Option<[f32; 4]> {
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
    ///
    /// # Errors
    ///
    /// A point that could lie either way up is a bad sample.
    pub fn point(&self, point: [f32; 2]) -> Result<Option<[f32; 2]>> {
        self.check_is_settled("point")?;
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
        Ok(x.zip(y).map(Into::into))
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
    pub(in crate::vision) fn sources(&self, axis: usize) -> Vec<Option<usize>> {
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

    /// The turn that a label of this size needs, if it was made for the image as that is stored.
    pub(in crate::vision) fn turn_for(
        &self,
        what: &str,
        size: [usize; 2],
    ) -> Result<Option<Orientation>> {
        let turn = self.turn.filter(|turn| turn.axes(size) == self.from);
        if turn.is_some() && size == self.from {
            self.check_is_settled(what)?;
        }
        Ok(turn)
    }

    pub(in crate::vision) fn check_is_settled(&self, what: &str) -> Result<()> {
        match self.turn {
            Some(_) => Err(bad_sample(format!(
                "EXIF turns the image, and its {what} could lie either way up; give the transform \
                 `Decoder::apply_orientation` if labels follow the upright image, or \
                 `Decoder::ignore_orientation` if they follow the stored one"
            ))),
            None => Ok(()),
        }
    }

    pub(in crate::vision) fn check_size(
        &self,
        what: &str,
        [width, height]: [usize; 2],
    ) -> Result<()> {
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
