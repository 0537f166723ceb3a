//! `Transform`, which crops, resizes, flips and normalises one image.

use std::ops::{Range, RangeInclusive};

use super::decode::contained;
use super::geometry::{Crop, Span};
use super::image::Content;
use super::render::Renderer;
use super::write::{Layout, Output};
use super::{Channel, Decoder, ImageSource, JpegIndex};
use crate::error::{Error, Result};
use crate::rng::Rng;
use crate::tensor::Tensor;

/// A crop and a resize, then perhaps a flip and normalising, as torchvision does them.
///
/// Because it knows all the steps, it can choose the crop from the header, and decode no more than
/// the crop needs. Resizing is bilinear and antialiased. A wrong setting is an error when the
/// transform is used.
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
    /// The output's width and height.
    size: [usize; 2],
    flips: bool,
    normal: Option<[[f32; 3]; 2]>,
    layout: Layout,
    decoder: Decoder,
    index: Option<JpegIndex>,
}

impl Transform {
    const MAX_SIDE: usize = 1 << 16;

    fn new(crop: Crop, size: [usize; 2]) -> Self {
        Self {
            crop,
            size,
            flips: false,
            normal: None,
            layout: Layout::Chw,
            decoder: Decoder::new(),
            index: None,
        }
    }

    /// Stretches the whole image to the given size.
    pub fn resize(height: usize, width: usize) -> Self {
        Self::new(Crop::Whole, [width, height])
    }

    /// Cuts out the middle square, unscaled. A smaller image is padded with black.
    pub fn center_crop(side: usize) -> Self {
        Self::new(Crop::Center, [side; 2])
    }

    /// Resizes the shorter side to `shorter`, and cuts out the middle square, as for validation.
    pub fn resize_and_center_crop(shorter: usize, side: usize) -> Self {
        Self::new(Crop::ResizedCenter(shorter), [side; 2])
    }

    /// Pads each edge with black, and cuts out a random square, as for CIFAR.
    pub fn padded_random_crop(side: usize, padding: usize) -> Self {
        Self::new(Crop::Padded(padding), [side; 2])
    }

    /// Resizes a random part, with 8 to 100% of the area and an aspect ratio from 3:4 to 4:3.
    pub fn random_resized_crop(side: usize) -> Self {
        Self::random_resized_crop_with(side, 0.08..=1.0, 0.75..=4.0 / 3.0)
    }

    /// Like [`random_resized_crop`](Self::random_resized_crop), with your own ranges. `scale` is
    /// the share of the area, and `ratio` is the width over the height.
    pub fn random_resized_crop_with(
        side: usize,
        scale: RangeInclusive<f64>,
        ratio: RangeInclusive<f64>,
    ) -> Self {
        Self::new(Crop::RandomResized { scale, ratio }, [side; 2])
    }

    /// Mirrors half of the images, left to right.
    pub fn random_horizontal_flip(self) -> Self {
        Self {
            flips: true,
            ..self
        }
    }

    /// Delivers `(value - mean) / std` for each channel, where values run from 0 to 1.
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
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Sets how files are decoded. Behind an [`ImageCache`](super::ImageCache), set it there.
    pub fn decoder(self, decoder: Decoder) -> Self {
        Self { decoder, ..self }
    }

    /// Keeps the marks of JPEGs in `index`, which makes each later crop of a file faster.
    /// Behind an [`ImageCache`](super::ImageCache), which decodes whole images, it has no effect.
    pub fn index(self, index: JpegIndex) -> Self {
        let index = Some(index);
        Self { index, ..self }
    }

    /// The shape of one image.
    pub fn shape(&self) -> [usize; 3] {
        let [width, height] = self.size;
        if self.layout == Layout::Chw {
            [3, height, width]
        } else {
            [height, width, 3]
        }
    }

    /// The rows and columns of an upright image that `apply` would show, given a generator in the
    /// same state.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or the image has no pixels.
    pub fn region(&self, height: usize, width: usize, rng: &mut Rng) -> Result<[Range<f64>; 2]> {
        self.check::<f32>()?;
        if width == 0 || height == 0 {
            return Err(Error::config("the image has no pixels"));
        }
        let [columns, rows] = self.crop.draw([width, height], self.size, rng);
        Ok([rows.window, columns.window])
    }

    /// Transforms one image. In a pipeline, use [`augment`](crate::Pipeline::augment).
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or as for [`Decoder::decode`].
    pub fn apply<T: Channel>(
        &self,
        image: &(impl ImageSource + ?Sized),
        rng: &mut Rng,
    ) -> Result<Tensor<T>> {
        self.check::<T>()?;
        let mut values = bytemuck::zeroed_vec(self.shape().iter().product());
        self.apply_into(image, rng, &mut values)?;
        Tensor::from_vec(values, &self.shape())
    }

    /// Like [`apply`](Self::apply), into memory of the right length, such as a row of
    /// [`par_fill`](crate::Pipeline::par_fill).
    pub fn apply_into<T: Channel>(
        &self,
        image: &(impl ImageSource + ?Sized),
        rng: &mut Rng,
        out: &mut [T],
    ) -> Result<()> {
        self.check::<T>()?;
        if out.len() != self.shape().iter().product::<usize>() {
            return Err(Error::config(format!(
                "{} values do not hold an image of shape {:?}",
                out.len(),
                self.shape()
            )));
        }
        Renderer::with(|renderer| self.apply_with(renderer, image.content(), rng, out))
    }

    pub(super) fn apply_with<T: Channel>(
        &self,
        renderer: &mut Renderer,
        content: Content<'_>,
        rng: &mut Rng,
        out: &mut [T],
    ) -> Result<()> {
        let spans = contained(|| self.render(renderer, content, rng))?;
        let [mean, std] = self.normal.unwrap_or([[0.0; 3], [1.0; 3]]);
        let affines =
            [0, 1, 2].map(|channel| [1.0 / 255.0 / std[channel], -mean[channel] / std[channel]]);
        let is_flipped = self.flips && rng.chance(0.5);
        Output {
            size: self.size,
            layout: self.layout,
            is_flipped,
            affines,
        }
        .write(renderer, &spans, out);
        Ok(())
    }

    fn render(
        &self,
        renderer: &mut Renderer,
        content: Content<'_>,
        rng: &mut Rng,
    ) -> Result<[Span; 2]> {
        let shows = |spans: &[Span; 2]| spans.iter().all(|span| !span.target.is_empty());
        match content {
            Content::Decoded(image) => {
                if self.decoder != Decoder::new()
                    && image.cached_with.is_some_and(|used| used != self.decoder)
                {
                    return Err(Error::config(
                        "the cache has decoded this image; give the decoder to `ImageCache::decoder`",
                    ));
                }
                self.crop.check(image.full_size, self.size)?;
                let spans = self.crop.draw(image.full_size, self.size, rng);
                if shows(&spans) {
                    renderer.render_decoded(image, &spans);
                }
                Ok(spans)
            }
            Content::Encoded(bytes) => {
                let (header, body) = self.decoder.open(bytes)?;
                self.crop.check(header.size, self.size)?;
                let spans = self
                    .crop
                    .draw(header.orientation.axes(header.size), self.size, rng);
                // A crop that is all padding still decodes a pixel, to find out if the file is bad.
                let corner = [0..1, 0..1].map(Span::unscaled);
                let decoded = if shows(&spans) { &spans } else { &corner };
                renderer.render_encoded(&header, body, decoded, self.index.as_ref())?;
                Ok(spans)
            }
        }
    }

    pub(super) fn check<T: Channel>(&self) -> Result<()> {
        let is_side = |side: &usize| (1..=Self::MAX_SIDE).contains(side);
        let is_range = |range: &RangeInclusive<f64>| {
            *range.start() > 0.0 && !range.is_empty() && range.end().is_finite()
        };
        let is_sound = |[mean, std]: [[f32; 3]; 2]| {
            mean.iter().all(|x| x.is_finite()) && std.iter().all(|x| x.is_normal())
        };
        Err(Error::config(match &self.crop {
            _ if !self.size.iter().all(is_side) => "an image's sides must be from 1 to 65,536",
            Crop::ResizedCenter(side) if !is_side(side) => {
                "the side to resize to must be from 1 to 65,536"
            }
            Crop::Padded(padding) if *padding > Self::MAX_SIDE => {
                "the padding must be 65,536 at most"
            }
            Crop::RandomResized { scale, ratio } if !is_range(scale) || !is_range(ratio) => {
                "a crop's scale and ratio must be above zero, with the lower end first"
            }
            _ if self.normal.is_some() && !T::IS_FLOAT => {
                "u8 cannot be normalised; ask for f32, f16 or bf16"
            }
            _ if !self.normal.is_none_or(is_sound) => {
                "a mean must be finite, and a standard deviation not zero"
            }
            _ => return Ok(()),
        }))
    }
}
