//! `Transform`, the recipe for one image: its settings.

mod apply;
mod boxes;
mod check;
mod geometry;
mod parts;
mod view;

use std::ops::RangeInclusive;

pub use boxes::BoxFormat;
pub use geometry::Geometry;

use super::crop::Crop;
use super::write::Format;
use super::{Decoder, Erasing, Interpolation, JpegIndex, Layout, Step};

/// A recipe for one image, as torchvision would do it.
///
/// In whatever order you give the settings, it crops and resizes, flips, takes its [`Step`]s,
/// normalises, and then erases. Because it knows all of that, it can choose the crop from the header,
/// and decode no more than the crop needs. A wrong setting is an error when the transform is used.
///
/// An image of 16 bits keeps them all in an output of floats, where 65,535 becomes 1. Steps work on
/// 8 bits, so with one it is a bad sample, unless the decoder may
/// [round it](Decoder::round_to_8_bits).
///
/// ```
/// use feedrail::Rng;
/// use feedrail::vision::{Image, Layout, Transform};
///
/// let orange = Image::from_rgb(30, 40, [255, 128, 0].repeat(40 * 30))?;
/// let transform = Transform::random_resized_crop(8).random_horizontal_flip().layout(Layout::Hwc);
/// let pixels = transform.apply::<u8>(&orange, &mut Rng::new(7))?;
/// assert_eq!((pixels.shape(), &pixels[..3]), (&[8, 8, 3][..], &[255, 128, 0][..]));
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Transform {
    crop: Crop,
    format: Format,
    interpolation: Interpolation,
    fill: [u8; 3],
    /// Whether each axis is reversed at random.
    flips: [bool; 2],
    steps: Vec<Step>,
    normal: Option<[[f32; 3]; 2]>,
    erasing: Option<Erasing>,
    decoder: Decoder,
    index: Option<JpegIndex>,
}

impl Transform {
    fn new(crop: Crop, size: [usize; 2]) -> Self {
        Self {
            crop,
            format: Format {
                size,
                channels: 3,
                layout: Layout::Chw,
            },
            interpolation: Interpolation::Bilinear,
            fill: [0; 3],
            flips: [false; 2],
            steps: Vec::new(),
            normal: None,
            erasing: None,
            decoder: Decoder::new(),
            index: None,
        }
    }

    /// Stretches the whole image to the given size.
    pub fn resize(height: usize, width: usize) -> Self {
        Self::new(Crop::Whole, [width, height])
    }

    /// Scales the whole image to fit the given size with its own aspect ratio, and pads the rest
    /// equally on both sides.
    pub fn letterbox(height: usize, width: usize) -> Self {
        Self::new(Crop::Letterbox, [width, height])
    }

    /// Cuts out the middle square, unscaled. A smaller image is padded.
    pub fn center_crop(side: usize) -> Self {
        Self::new(Crop::Center, [side; 2])
    }

    /// Resizes the shorter side to `shorter`, and cuts out the middle square, as for validation.
    pub fn resize_and_center_crop(shorter: usize, side: usize) -> Self {
        Self::new(Crop::ResizedCenter(shorter), [side; 2])
    }

    /// Pads each edge, and cuts out a random square, as for CIFAR.
    pub fn padded_random_crop(side: usize, padding: usize) -> Self {
        Self::new(Crop::Padded(padding), [side; 2])
    }

    /// Resizes a random part, with 8 to 100% of the area and an aspect ratio from 3:4 to 4:3.
    pub fn random_resized_crop(side: usize) -> Self {
        Self::random_resized_crop_with(side, 0.08..=1.0, 0.75..=4.0 / 3.0)
    }

    /// Like [`random_resized_crop`](Self::random_resized_crop), with your own ranges. `scale` is
    /// the share of the area, from 0 to 1, and `ratio` is the width over the height.
    pub fn random_resized_crop_with(
        side: usize,
        scale: RangeInclusive<f64>,
        ratio: RangeInclusive<f64>,
    ) -> Self {
        Self::new(Crop::RandomResized { scale, ratio }, [side; 2])
    }

    /// Sets the output's size, in place of the square that a crop was made with.
    ///
    /// A random resized crop keeps its range of aspect ratios, so give it one that suits the size.
    pub fn size(mut self, height: usize, width: usize) -> Self {
        self.format.size = [width, height];
        self
    }

    /// Sets how the crop is resized, in place of [`Interpolation::Bilinear`].
    pub fn interpolation(self, interpolation: Interpolation) -> Self {
        Self {
            interpolation,
            ..self
        }
    }

    /// Sets the colour of padding, and of the corners that a step uncovers, in place of black.
    pub fn fill(self, fill: [u8; 3]) -> Self {
        Self { fill, ..self }
    }

    /// Mirrors half of the images, left to right.
    pub fn random_horizontal_flip(mut self) -> Self {
        self.flips[0] = true;
        self
    }

    /// Mirrors half of the images, top to bottom.
    pub fn random_vertical_flip(mut self) -> Self {
        self.flips[1] = true;
        self
    }

    /// Adds a step after those that it has.
    pub fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Erases a random rectangle, after normalising.
    pub fn random_erasing(self, erasing: Erasing) -> Self {
        let erasing = Some(erasing);
        Self { erasing, ..self }
    }

    /// Delivers one channel: a grey image's own values, or a colour image's luma.
    ///
    /// A mean, a standard deviation or a fill must then be the same three times.
    pub fn one_channel(mut self) -> Self {
        self.format.channels = 1;
        self
    }

    /// Delivers `(value - mean) / std` for each channel, where values run from 0 to 1.
    ///
    /// So a mean or a standard deviation above 1 is an error: divide those for bytes by 255.
    pub fn normalize(self, mean: [f32; 3], std: [f32; 3]) -> Self {
        Self {
            normal: Some([mean, std]),
            ..self
        }
    }

    /// [Normalises](Self::normalize) with ImageNet's mean and standard deviation.
    pub fn normalize_for_imagenet(self) -> Self {
        self.normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    }

    /// Sets the layout, in place of [`Layout::Chw`].
    pub fn layout(mut self, layout: Layout) -> Self {
        self.format.layout = layout;
        self
    }

    /// Sets how files are decoded. Behind an [`ImageCache`](super::ImageCache), set it there.
    pub fn decoder(self, decoder: Decoder) -> Self {
        Self { decoder, ..self }
    }

    /// Keeps the marks of JPEGs in `index`, which makes each later crop of a file faster.
    /// Behind an [`ImageCache`](super::ImageCache), which decodes whole images, it has no effect.
    pub fn jpeg_index(self, index: JpegIndex) -> Self {
        let index = Some(index);
        Self { index, ..self }
    }

    /// The shape of one image.
    pub fn shape(&self) -> [usize; 3] {
        self.format.shape()
    }
}
