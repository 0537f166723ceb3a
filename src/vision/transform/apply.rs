//! Takes an image through one transform, or through several that share its decode.

use std::ops::Range;

use super::view::{Opened, View, render};
use super::{Geometry, Transform};
use crate::error::{Error, Result, bad_sample};
use crate::rng::Rng;
use crate::tensor::Tensor;
use crate::vision::decode::contained;
use crate::vision::image::Content;
use crate::vision::render::Renderer;
use crate::vision::{Channel, Decoder, ImageSource};

impl Transform {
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
        let [columns, rows] = self.crop.draw([width, height], self.format.size, rng);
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
        self.check_len::<T>(out.len())?;
        let views = std::slice::from_ref(self);
        Renderer::with(|renderer| Self::apply_views(views, renderer, image.content(), rng, [out]))
    }

    /// Draws the crop and the flips for an image, from its header alone.
    ///
    /// With [`Geometry::image_into`] after it, this gives what [`apply_into`](Self::apply_into) gives.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or the header is bad. So is a step that moves pixels, such as
    /// RandAugment, since masks and boxes would not follow it.
    pub fn geometry(&self, image: &(impl ImageSource + ?Sized), rng: &mut Rng) -> Result<Geometry> {
        self.check::<f32>()?;
        self.check_keeps_places()?;
        let opened = self.open(image.content())?;
        let size = opened.size();
        self.crop.check(size, self.format.size)?;
        let mut geometry = self.draw(size, rng);
        geometry.turn = opened.doubts(&self.decoder).turn;
        Ok(geometry)
    }

    /// The upright width and height of an image, from its header alone.
    pub(in crate::vision) fn size_of(&self, content: Content<'_>) -> Result<[usize; 2]> {
        self.open(content).map(|opened| opened.size())
    }

    /// Fills `out` with the bytes that a device is to make an image of `T` from.
    pub(in crate::vision) fn apply_before<T: Channel>(
        &self,
        image: &impl ImageSource,
        rng: &mut Rng,
        out: &mut [u8],
    ) -> Result<()> {
        let opened = self.open(image.content())?;
        if T::IS_FLOAT && opened.doubts(&self.decoder).is_deep {
            return Err(bad_sample(
                "the image has 16 bits, and `augment_deferred` uploads 8; use `augment`, or set `Decoder::round_to_8_bits`",
            ));
        }
        let views = std::slice::from_ref(self);
        Renderer::with(|renderer| Self::fill_views(views, renderer, opened, rng, [out]))
    }

    /// The transforms must have passed `check_views`, and each of `outs` must have the right length.
    pub(in crate::vision) fn apply_views<'a, T: Channel>(
        transforms: &'a [Self],
        renderer: &mut Renderer,
        content: Content<'_>,
        rng: &mut Rng,
        outs: impl IntoIterator<Item = &'a mut [T]>,
    ) -> Result<()> {
        let opened = transforms[0].open(content)?;
        Self::fill_views(transforms, renderer, opened, rng, outs)
    }

    fn fill_views<'a, T: Channel>(
        transforms: &'a [Self],
        renderer: &mut Renderer,
        opened: Opened<'_>,
        rng: &mut Rng,
        outs: impl IntoIterator<Item = &'a mut [T]>,
    ) -> Result<()> {
        (transforms.iter())
            .try_for_each(|each| each.crop.check(opened.size(), each.format.size))?;
        let views = transforms.iter().zip(outs).map(|(transform, out)| {
            let geometry = transform.draw(opened.size(), rng);
            View {
                transform,
                geometry,
                out,
            }
        });
        let views = views.collect();
        render(renderer, opened, views, rng)
    }

    fn open<'a>(&self, content: Content<'a>) -> Result<Opened<'a>> {
        let image = match content {
            Content::Decoded(image) => image,
            Content::Encoded(bytes) => {
                let (header, body) = contained(|| self.decoder.open(bytes))?;
                return Ok(Opened::Encoded(header, body));
            }
        };
        if self.decoder != Decoder::new()
            && image.cached_with.is_some_and(|used| used != self.decoder)
        {
            return Err(Error::config(
                "the cache has decoded this image; give the decoder to `ImageCache::decoder`",
            ));
        }
        Ok(Opened::Decoded(image))
    }
}

impl Geometry {
    /// Like [`Transform::apply_into`], with this geometry in place of a new one.
    ///
    /// All else comes from `transform`. That may be another one of the same size, as for a depth map
    /// that goes with a photo.
    ///
    /// # Errors
    ///
    /// As for `apply_into`. An image of another size than this was drawn for is a bad sample.
    pub fn image_into<T: Channel>(
        &self,
        transform: &Transform,
        image: &(impl ImageSource + ?Sized),
        rng: &mut Rng,
        out: &mut [T],
    ) -> Result<()> {
        transform.check_len::<T>(out.len())?;
        transform.check_keeps_places()?;
        if transform.format.size != self.to {
            return Err(Error::config(
                "the geometry was drawn by a transform of another size",
            ));
        }
        let (mut opened, mut geometry) = (transform.open(image.content())?, self.clone());
        // An image with an orientation of its own says which way up it is.
        let is_stated = transform.decoder.has_stated_orientation()
            || opened.doubts(&transform.decoder).turn.is_some();
        if !is_stated
            && let Some(turn) = self.turn_for("second image", opened.size())?
            && let Opened::Encoded(header, _) = &mut opened
        {
            header.orientation = turn;
        }
        self.check_size("second image", opened.size())?;
        (geometry.spans.iter_mut()).for_each(|span| span.interpolation = transform.interpolation);
        let views = vec![View {
            transform,
            geometry,
            out,
        }];
        Renderer::with(|renderer| render(renderer, opened, views, rng))
    }
}
