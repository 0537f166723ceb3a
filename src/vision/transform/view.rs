//! Fills the outputs of one image, from one decode.

use std::borrow::Cow;

use super::{Geometry, Transform};
use crate::error::{Result, bad_sample};
use crate::rng::Rng;
use crate::vision::crop::Span;
use crate::vision::decode::{Body, DeepImage, Header, contained};
use crate::vision::image::Doubts;
use crate::vision::render::{Renderer, Source};
use crate::vision::write::{Format, Output};
use crate::vision::{Channel, Decoder, Image, Interpolation, Layout};

/// An image whose size is known.
pub(super) enum Opened<'a> {
    Decoded(&'a Image),
    Encoded(Header, Body<'a>),
}

impl Opened<'_> {
    /// The upright width and height.
    pub(super) fn size(&self) -> [usize; 2] {
        match self {
            Self::Decoded(image) => image.full_size,
            Self::Encoded(header, _) => header.orientation.axes(header.size),
        }
    }

    /// What a transform with this decoder cannot know about it.
    pub(super) fn doubts(&self, decoder: &Decoder) -> Doubts {
        match self {
            Self::Decoded(image) => image.doubts.settled_by(decoder),
            Self::Encoded(header, body) => Doubts::of(decoder, *header, body),
        }
    }
}

/// One output of an image.
pub(super) struct View<'a, T> {
    pub(super) transform: &'a Transform,
    pub(super) geometry: Geometry,
    pub(super) out: &'a mut [T],
}

/// Decodes an image once, and fills each view from it. There must be one view at least.
pub(super) fn render<T: Channel>(
    renderer: &mut Renderer,
    opened: Opened<'_>,
    views: Vec<View<'_, T>>,
    rng: &mut Rng,
) -> Result<()> {
    let keeps_bits = T::IS_FLOAT && opened.doubts(&views[0].transform.decoder).is_deep;
    let has_steps = || views.iter().any(|view| !view.transform.steps.is_empty());
    let source = match opened {
        Opened::Decoded(_) if keeps_bits => {
            return Err(bad_sample(
                "the image has 16 bits, and an `Image` or an `ImageCache` keeps 8; give the transform the file's bytes, or decode with `Decoder::round_to_8_bits`",
            ));
        }
        Opened::Encoded(..) if keeps_bits && has_steps() => {
            return Err(bad_sample(
                "the image has 16 bits, and steps work on 8; change the floats in `par_fill` instead, or set `Decoder::round_to_8_bits`",
            ));
        }
        Opened::Decoded(image) => Source::Image(Cow::Borrowed(image)),
        Opened::Encoded(header, body) if keeps_bits => {
            let image = contained(|| body.decode_deep(header))?;
            views
                .into_iter()
                .for_each(|view| view.fill_deep(renderer, &image, rng));
            return Ok(());
        }
        Opened::Encoded(header, body) => contained(|| decode(renderer, header, body, &views))?,
    };
    (views.into_iter()).try_for_each(|view| view.fill(renderer, &source, rng))
}

fn decode<T: Channel>(
    renderer: &mut Renderer,
    header: Header,
    body: Body<'_>,
    views: &[View<'_, T>],
) -> Result<Source<'static>> {
    let shown = views
        .iter()
        .map(|view| &view.geometry)
        .filter(|geometry| geometry.shows());
    let mut crops = Vec::from_iter(shown.map(|geometry| geometry.spans.clone()));
    // A copy of a pixel needs that pixel, with its own colour and the right way up.
    if crops
        .iter()
        .any(|[span, _]| span.interpolation == Interpolation::Nearest)
    {
        return Image::decode(header, body).map(|image| Source::Image(Cow::Owned(image)));
    }
    // A crop that is all padding still decodes a pixel, to find out if the file is bad.
    if crops.is_empty() {
        crops.push([0..1, 0..1].map(Span::unscaled));
    }
    let index = views.iter().find_map(|view| view.transform.index.as_ref());
    renderer.decode(header, body, &crops, index)
}

impl<T: Channel> View<'_, T> {
    fn output(&self) -> Output {
        Output {
            format: self.transform.format,
            target: self
                .geometry
                .spans
                .each_ref()
                .map(|span| span.target.clone()),
            fill: self.transform.fill,
            flips: self.geometry.flips,
            affines: self.transform.affines(),
        }
    }

    fn fill(self, renderer: &mut Renderer, source: &Source<'_>, rng: &mut Rng) -> Result<()> {
        let (output, steps, isa) = (self.output(), &self.transform.steps, renderer.isa);
        if self.geometry.shows() {
            contained(|| {
                renderer.draw(source, &self.geometry.spans, output.format.channels);
                Ok(())
            })?;
        }
        let planes = renderer.planes.each_ref().map(Vec::as_slice);
        let (canvas, spare) = (&mut renderer.canvas, &mut renderer.spare);
        if steps.is_empty() {
            output.write(isa, planes, spare, self.out);
        } else {
            let format = Format {
                layout: Layout::Chw,
                ..output.format
            };
            let after_steps = Output {
                target: format.size.map(|side| 0..side),
                flips: [false; 2],
                ..output
            };
            let pixels = canvas.start(format, output.fill);
            Output { format, ..output }.write(isa, planes, spare, pixels);
            steps.iter().try_for_each(|step| step.apply(canvas, rng))?;
            after_steps.write(isa, canvas.finish(), spare, self.out);
        }
        self.erase(rng);
        Ok(())
    }

    fn fill_deep(self, renderer: &mut Renderer, image: &DeepImage, rng: &mut Rng) {
        let output = self.output();
        let padding = Output {
            target: [0..0, 0..0],
            ..output
        };
        padding.write(renderer.isa, [&[]; 3], &mut renderer.spare, self.out);
        if self.geometry.shows() {
            renderer
                .resampler
                .deep(image, &self.geometry.spans, |at, pixel| {
                    let at = [0, 1].map(|axis| output.target[axis].start + at[axis]);
                    output.write_pixel(at, pixel, self.out);
                });
        }
        self.erase(rng);
    }

    fn erase(self, rng: &mut Rng) {
        if let Some(erasing) = &self.transform.erasing {
            erasing.apply(self.transform.format, self.out, rng);
        }
    }
}
