//! `Transform`, the recipe for one image: its settings.

mod apply;
mod boxes;
mod check;
mod geometry;
mod parts;
mod view;

use std::ops::RangeInclusive;

pub use boxes::BoxFormat;
pub(super) use check::MAX_SIDE;
pub use geometry::Geometry;

use super::crop::Crop;
use super::write::Format;
use super::{Decoder, Erasing, Interpolation, JpegIndex, Layout, Step};

/// A recipe for one image, as torchvision would do it.
///
/// In whatever order you give the settings, it crops and resizes, flips, takes its [`Step`]s,
/// normalises, and then erases. The output is `u8`, `f32`, `f16` or `bf16`, in either [`Layout`]. A
/// wrong setting, such as a crop's scale above 1, is an error when the transform is used.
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
///
/// # Compared with torchvision
///
/// | feedrail | torchvision's v2 | Largest difference |
/// |---|---|---|
/// | `resize(h, w)` | `Resize((h, w))` | 1 level |
/// | `center_crop(n)` | `CenterCrop(n)` | 0 |
/// | `resize_and_center_crop(256, 224)` | `Resize(256)`, `CenterCrop(224)` | 1 |
/// | `random_resized_crop(n)` | `RandomResizedCrop(n)` | 1 |
/// | `padded_random_crop(n, p)` | `RandomCrop(n, padding=p)` | 0 |
/// | `letterbox(h, w)` | `Resize` to fit, then `Pad` | 1 |
/// | `cover(h, w)`, `random_cover(h, w)` | `Resize` to cover, then `CenterCrop` or `RandomCrop` | |
/// | `.size(h, w)` | a `size` of `(h, w)` for any of those | |
/// | `.interpolation(..)` | `NEAREST`; `BILINEAR` or `BICUBIC`, antialiased | 0; 1 |
/// | `.fill(rgb)` | `fill` | |
/// | `.random_horizontal_flip()`, `.random_vertical_flip()` | `RandomHorizontalFlip()`, `RandomVerticalFlip()` | 0 |
/// | `.one_channel()` | `Grayscale()`, but it leaves a grey image exactly as it is | 1 |
/// | an image of 16 bits, to floats | `ToDtype(scale=True)` before the resize | 0.1 of 65,535 |
/// | `Step::color_jitter(b, c, s, h)` | `ColorJitter(b, c, s, h)` | 1 for each of the four |
/// | `Step::grayscale()` | `Grayscale(3)` | 1 |
/// | `Step::gaussian_blur(k, sigma)` | `GaussianBlur(k, sigma)` | 1 |
/// | `Step::solarize(t)` | `RandomSolarize(t, p=1)` | 0 |
/// | `Step::rand_augment(n, m)` | `RandAugment(n, m)` | 1 for each operation |
/// | `Step::trivial_augment()` | `TrivialAugmentWide()` | 1 |
/// | `Step::custom(f)` | `Lambda(f)` | |
/// | a step's `.probability(p)` | `RandomApply([step], p)` | |
/// | `.normalize(mean, std)` | `ToDtype(scale=True)`, `Normalize(mean, std)` | |
/// | `.random_erasing(Erasing::new(p))` | `RandomErasing(p)` | 0 |
/// | `BatchMix` | `MixUp`, `CutMix`, or a `RandomChoice` of both | |
/// | `Geometry::mask` | the same transforms on a `Mask` | 0 |
/// | `Geometry::bounding_box`, `point` | on `BoundingBoxes`, then `SanitizeBoundingBoxes()`; on `KeyPoints` | 0.0001 of a pixel |
/// | `Plan::repeat_samples(n)` | `RASampler`, of its reference scripts | |
///
/// The differences are on the same decoded image, against values from torchvision 0.28 that
/// `tests/vision/` keeps. The tests also compare the means and deviations of random draws. The
/// random numbers themselves differ. These exceptions are known:
///
/// - Where a nearest shear or rotation falls exactly between two pixels, either may be taken.
/// - With a fill that is not black, torchvision darkens the edge of a bilinear shear or rotation,
///   and feedrail does not.
/// - A bicubic resize of 8 bits differs by 2 levels on rare pixels. One of 16 bits is clamped to
///   between 0 and 1, and torchvision's is not.
/// - Where a centre crop pads by an odd amount, torchvision's boxes lie a pixel off its image.
///   feedrail's follow the image.
///
/// # Images of 16 bits
///
/// An output of floats keeps all the levels of a 16-bit PNG, TIFF or PGM. So for scans,
/// `Transform::resize(512, 512).one_channel()` delivers floats of the shape `[1, 512, 512]`. The
/// value 65,535 becomes 1, so scale 12-bit data with `normalize([0.0; 3], [4095.0 / 65535.0; 3])`.
/// A PGM needs no scaling, as the largest value that its header states becomes 1.
///
/// Steps, an [`Image`](super::Image) and an [`ImageCache`](super::ImageCache) work on 8 bits. With
/// any of them and an output of floats, a 16-bit image is a bad sample, unless the decoder may
/// [round it](Decoder::round_to_8_bits). An output of `u8` is always rounded.
///
/// # Decoding only the crop
///
/// The crop is chosen from the file's header. feedrail's own decoder then *skims* a JPEG to find
/// where its blocks start, and decodes only those under the crop. A [`JpegIndex`] keeps what the
/// skim found. A JPEG of two megapixels or more is decoded at a half, a quarter or an eighth of its
/// size, where the crop allows.
///
/// That decoder takes flawless files of 16 pixels a side or more. They must be 8-bit, grey or
/// YCbCr, with luma factors of up to 4×2, and either progressive or in one scan. Restart markers
/// make no difference. A progressive file has all its codes read, so an index does not speed it up.
/// Any other JPEG, such as a CMYK or a damaged one, is decoded whole by zune-jpeg. Both decoders
/// give the same planes, on every instruction set.
///
/// The planes are resized, and only the output is converted to RGB, in the pass that also flips,
/// normalises and writes the batch. So the pixels differ from those of [`Decoder::decode`] by under
/// 2 levels on average. Single pixels at saturated edges have been seen to differ by up to 30.
///
/// A transform that resizes refuses a very long image as a bad sample, as it would take gigabytes.
/// For an output of 224, that is a side of about 600,000 pixels. No JPEG is long enough to be
/// refused.
#[derive(Clone, Debug)]
#[must_use]
pub struct Transform {
    crop: Crop,
    pub(super) format: Format,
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

    /// Scales the image to cover the given size with its own aspect ratio, and cuts off the rest
    /// equally on both sides.
    pub fn cover(height: usize, width: usize) -> Self {
        Self::new(Crop::Cover { is_random: false }, [width, height])
    }

    /// Like [`cover`](Self::cover), but divides what it cuts off between the two sides at random.
    pub fn random_cover(height: usize, width: usize) -> Self {
        Self::new(Crop::Cover { is_random: true }, [width, height])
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

    /// [Normalises](Self::normalize) with the mean and standard deviation of OpenAI's CLIP.
    pub fn normalize_for_clip(self) -> Self {
        let mean = [0.481_454_66, 0.457_827_5, 0.408_210_73];
        self.normalize(mean, [0.268_629_54, 0.261_302_6, 0.275_777_1])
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
