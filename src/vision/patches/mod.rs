//! `Patches`, which resizes an image to a grid with its own aspect ratio, and gives the patches as rows.

mod fit;

use std::ops::RangeInclusive;

use fit::Fit;

use super::transform::MAX_SIDE;
use super::write::Format;
use super::{Channel, ImageSource, Interpolation, Layout, Transform};
use crate::error::{Error, Result, bad_sample};
use crate::rng::Rng;
use crate::tensor::Tensor;

/// The most pixels that a grid may have, over all its frames.
const MOST_PIXELS: usize = 1 << 28;

/// A recipe that resizes an image to a whole number of square patches, and gives each patch as a row.
///
/// The image keeps its aspect ratio as nearly as it can, so images differ in their number of rows.
/// [`grid`](Self::grid) tells that number from the header alone. So you can
/// [pack](crate::Pipeline::pack_by) samples before they are decoded, and join their rows with
/// [`JaggedRows`](crate::JaggedRows). A wrong setting is an error when the recipe is used.
///
/// ```
/// use feedrail::Rng;
/// use feedrail::vision::{Image, Patches};
///
/// let photo = Image::from_rgb(300, 500, vec![0; 300 * 500 * 3])?;
/// let patches = Patches::qwen2_vl(56 * 56..=256 * 256);
/// let grid = patches.grid(&photo)?;
/// assert_eq!((grid.height, grid.width, grid.tokens), (14, 22, 77));
/// assert_eq!(patches.apply::<f32>(&photo, &mut Rng::new(0))?.shape(), [14 * 22, 1176]);
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Compared with transformers
///
/// The two presets give the grids of their image processors, and rows in the same order. The values
/// of a decoded image differ from those of the processors on Pillow by 2 levels of 255 at most.
/// A JPEG differs further, [as for any transform](Transform#decoding-only-the-crop). Unlike the
/// processors, this turns a photo upright, unless its [decoder](Transform::decoder) says otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Patches {
    side: usize,
    fit: Fit,
    merge: usize,
    frames: usize,
    /// Its size is set anew for each image.
    transform: Transform,
}

/// How an image is cut into [`Patches`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PatchGrid {
    /// The number of patches from top to bottom.
    pub height: usize,
    /// The number of patches from left to right.
    pub width: usize,
    /// The number of patches that are left after a [merge](Patches::merge), which is how many places
    /// the image takes in a text.
    pub tokens: usize,
}

impl Patches {
    /// Cuts patches of `side` by `side` pixels, from an image whose number of pixels is brought into
    /// the range `pixels`.
    ///
    /// The rule is Qwen2-VL's `smart_resize`. It rounds the sides of a small image up, and leaves no
    /// side without a token. So it can pass the range's end if the range is narrow, or the image is.
    pub fn new(side: usize, pixels: RangeInclusive<usize>) -> Self {
        Self::with(side, Fit::Pixels(pixels))
    }

    /// Gives the `pixel_values` of Qwen2-VL and Qwen2.5-VL, whose `min_pixels` and `max_pixels` are
    /// the ends of `pixels`. Their `image_grid_thw` is 1, and the grid's height and width.
    ///
    /// It is `new(14, pixels).merge(2).frames(2)`, with a bicubic resize and
    /// [CLIP's normalisation](Transform::normalize_for_clip).
    pub fn qwen2_vl(pixels: RangeInclusive<usize>) -> Self {
        let patches = Self::new(14, pixels).merge(2).frames(2);
        patches.transform(|it| {
            it.interpolation(Interpolation::Bicubic)
                .normalize_for_clip()
        })
    }

    /// Gives the `pixel_values` of SigLIP 2's NaFlex, without their padding. Its `spatial_shapes` are
    /// the grid's height and width.
    ///
    /// Each image is scaled, also up, to the largest grid with `max_patches` of 16 pixels a side. Values
    /// run from -1 to 1. To pad, use [`PaddedRows`](crate::PaddedRows) with `multiple_of(max_patches)`.
    pub fn siglip2(max_patches: usize) -> Self {
        let patches = Self::with(16, Fit::Cells(max_patches));
        patches.transform(|it| it.layout(Layout::Hwc).normalize([0.5; 3], [0.5; 3]))
    }

    fn with(side: usize, fit: Fit) -> Self {
        Self {
            side,
            fit,
            merge: 1,
            frames: 1,
            transform: Transform::resize(1, 1),
        }
    }

    /// Suits a model that merges each square of `patches` by `patches` into one token. The grid is then
    /// made of whole squares, and the rows of each square follow each other.
    pub fn merge(mut self, patches: usize) -> Self {
        self.merge = patches;
        self
    }

    /// Repeats each patch within its row, for a model that takes an image as so many frames of a video.
    ///
    /// A row holds channels, frames, height and width. In [`Layout::Hwc`], the channels come last.
    pub fn frames(self, frames: usize) -> Self {
        Self { frames, ..self }
    }

    /// Changes the transform that resizes each image, as to normalise, take steps or set a decoder.
    /// Its size has no effect.
    ///
    /// ```
    /// use feedrail::vision::{Interpolation, Patches};
    ///
    /// let patches = Patches::new(16, 256 * 256..=1024 * 1024).merge(2).frames(2)
    ///     .transform(|it| it.interpolation(Interpolation::Bicubic).normalize([0.5; 3], [0.5; 3]));
    /// ```
    pub fn transform(self, change: impl FnOnce(Transform) -> Transform) -> Self {
        let transform = change(self.transform);
        Self { transform, ..self }
    }

    /// The grid that [`apply`](Self::apply) cuts an image into, from its header alone.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or as for [`Decoder::header`](super::Decoder::header). Under a range of
    /// pixels, an image with one side over 200 times the other is a bad sample.
    pub fn grid(&self, image: &(impl ImageSource + ?Sized)) -> Result<PatchGrid> {
        self.check()?;
        self.grid_for(self.transform.size_of(image.content())?)
    }

    fn grid_for(&self, size: [usize; 2]) -> Result<PatchGrid> {
        let cell = self.side * self.merge;
        let [across, down] = self.fit.cells(size, cell)?;
        let [width, height] = [across, down].map(|cells| cells.saturating_mul(cell));
        if width.max(height) > MAX_SIDE || width * height > MOST_PIXELS / self.frames {
            return Err(bad_sample(format!(
                "the image would be resized to {width}×{height} pixels, which is too large; lower \
                 the budget of its `Patches`"
            )));
        }
        Ok(PatchGrid {
            height: down * self.merge,
            width: across * self.merge,
            tokens: across * down,
        })
    }

    /// Transforms one image to a tensor with a row for each patch. Only a random step or flip draws
    /// from `rng`.
    ///
    /// # Errors
    ///
    /// Those of [`grid`](Self::grid) and of [`Transform::apply`].
    pub fn apply<T: Channel>(
        &self,
        image: &(impl ImageSource + ?Sized),
        rng: &mut Rng,
    ) -> Result<Tensor<T>> {
        let grid = self.grid(image)?;
        let transform =
            (self.transform.clone()).size(grid.height * self.side, grid.width * self.side);
        let rows = self.cut(&transform.apply(image, rng)?, transform.format, grid);
        let count = grid.height * grid.width;
        let shape = [count, rows.len() / count];
        Tensor::from_vec(rows, &shape)
    }

    fn cut<T: Channel>(&self, pixels: &[T], format: Format, grid: PatchGrid) -> Vec<T> {
        let (planes, step) = format.planes_and_step();
        let (stride, line) = (format.size[0] * step, self.side * step);
        let mut rows = Vec::with_capacity(pixels.len() * self.frames);
        for [x, y] in self.order(grid) {
            for plane in pixels.chunks_exact(pixels.len() / planes) {
                let (patch, start) = (&plane[y * self.side * stride + x * line..], rows.len());
                for pixels in patch.chunks(stride).take(self.side) {
                    rows.extend_from_slice(&pixels[..line]);
                }
                (1..self.frames)
                    .for_each(|_| rows.extend_from_within(start..start + self.side * line));
            }
        }
        rows
    }

    /// The column and the row of each patch: token by token, and within a token, row by row.
    fn order(&self, grid: PatchGrid) -> impl Iterator<Item = [usize; 2]> {
        let (merge, across) = (self.merge, grid.width / self.merge);
        (0..grid.tokens).flat_map(move |token| {
            let [left, top] = [token % across * merge, token / across * merge];
            (0..merge * merge).map(move |patch| [left + patch % merge, top + patch / merge])
        })
    }

    fn check(&self) -> Result<()> {
        let cell = self.side.saturating_mul(self.merge);
        let fault = match &self.fit {
            _ if !(1..=MAX_SIDE).contains(&cell) => {
                "a patch's side, times its `merge`, must be from 1 to 65,536"
            }
            _ if !(1..=MOST_PIXELS).contains(&self.frames) => "`frames` must be from 1 to 2²⁸",
            Fit::Pixels(pixels) if pixels.is_empty() => {
                "the range of pixels must have its lower end first"
            }
            Fit::Pixels(pixels) if *pixels.end() < cell.saturating_mul(cell) => {
                "the range of pixels ends below one token; it counts the pixels of the whole image, \
                 as `256 * 256..=1024 * 1024` does"
            }
            Fit::Cells(0) => "there must be one patch at least",
            _ => return Ok(()),
        };
        Err(Error::config(fault))
    }
}
