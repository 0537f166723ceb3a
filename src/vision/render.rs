//! Decodes and resamples a crop into three small planes, in buffers that each thread reuses.

use std::cell::RefCell;
use std::ops::Range;

use super::baseline::CropDecoder;
use super::colour::convert_planes;
use super::decode::{Body, Header, Jpeg};
use super::geometry::Span;
use super::planes::Plane;
use super::resample::Resampler;
use super::simd::Isa;
use super::{Image, JpegIndex};
use crate::error::Result;

/// The fewest pixels for which a JPEG is decoded at a reduced size. Unit tests and the fuzzer reach
/// that code with small files.
const SHRINK_FROM: usize = if cfg!(any(test, fuzzing)) {
    1 << 8
} else {
    1 << 21
};
/// Buffers that an unusual image has grown beyond this are not kept.
const MAX_KEPT: usize = 64 << 20;

pub(super) struct Renderer {
    pub(super) isa: Isa,
    /// This is made for the first JPEG, as other images do not need its tables.
    decoder: Option<CropDecoder>,
    resampler: Resampler,
    decoded: Vec<u8>,
    raw: [Plane; 3],
    /// The result: upright, and of the size of the spans' targets.
    pub(super) planes: [Vec<u8>; 3],
    /// Whether `planes` holds luma and chroma, as opposed to red, green and blue.
    pub(super) is_ycbcr: bool,
}

impl Renderer {
    pub(super) fn new(isa: Isa) -> Self {
        Self {
            isa,
            decoder: None,
            resampler: Resampler::new(isa),
            decoded: Vec::new(),
            raw: Default::default(),
            planes: Default::default(),
            is_ycbcr: false,
        }
    }

    pub(super) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static RENDERER: RefCell<Renderer> = RefCell::new(Renderer::new(Isa::best())));
        RENDERER.with_borrow_mut(|renderer| {
            let result = work(renderer);
            if renderer.capacity() > MAX_KEPT {
                *renderer = Self::new(renderer.isa);
            }
            result
        })
    }

    fn capacity(&self) -> usize {
        let buffers = self
            .raw
            .iter()
            .map(|plane| &plane.values)
            .chain(&self.planes);
        let buffers: usize = buffers.chain([&self.decoded]).map(Vec::capacity).sum();
        buffers + self.resampler.capacity() + self.decoder.as_ref().map_or(0, CropDecoder::capacity)
    }

    pub(super) fn render_decoded(&mut self, image: &Image, spans: &[Span; 2]) {
        let density = [0, 1].map(|axis| image.size[axis] as f64 / image.full_size[axis] as f64);
        (self.resampler).pixels(&image.pixels, image.size, density, spans, &mut self.planes);
        self.is_ycbcr = false;
    }

    pub(super) fn render_encoded(
        &mut self,
        header: &Header,
        mut body: Body<'_>,
        upright: &[Span; 2],
        index: Option<&JpegIndex>,
    ) -> Result<()> {
        let (mirrors, spans) = (
            header.orientation.mirrors(),
            header.orientation.axes(upright.each_ref()),
        );
        let spans = [0, 1].map(|axis| {
            if mirrors[axis] {
                spans[axis].mirrored(header.size[axis])
            } else {
                spans[axis].clone()
            }
        });
        // Leave the filter a little to do, so that it still antialiases.
        let spare = spans[0].reduction().min(spans[1].reduction()) / 1.25;
        let is_large = matches!(&body, Body::Jpeg(jpeg) if jpeg.can_shrink())
            && header.size[0] * header.size[1] >= SHRINK_FROM;
        let shrink = [8, 4, 2]
            .into_iter()
            .find(|&shrink| is_large && shrink as f64 <= spare)
            .unwrap_or(1);
        // Each way leaves a file that it cannot take to the next, and only the last calls it bad.
        let is_done = match &mut body {
            Body::Jpeg(jpeg) => {
                self.render_crop(jpeg, &spans, shrink, index).is_some()
                    || (shrink == 1 && self.render_planes(jpeg, &spans))
            }
            _ => false,
        };
        if !is_done {
            let (size, density) = (
                body.decode(&mut self.decoded, shrink)?,
                [1.0 / shrink as f64; 2],
            );
            (self.resampler).pixels(&self.decoded, size, density, &spans, &mut self.planes);
            self.is_ycbcr = false;
        }
        let out = spans.each_ref().map(|span| span.target.len());
        self.planes
            .iter_mut()
            .for_each(|plane| header.orientation.turn(plane, out));
        Ok(())
    }

    /// Decodes only the crop, if this is a flawless baseline JPEG.
    fn render_crop(
        &mut self,
        jpeg: &Jpeg<'_>,
        spans: &[Span; 2],
        shrink: usize,
        index: Option<&JpegIndex>,
    ) -> Option<()> {
        let frame = jpeg.baseline_frame()?;
        let subsampling = frame.subsampling();
        if shrink > 1 && subsampling[0] > 2 {
            return None;
        }
        // Chroma that is upsampled needs one more of its samples on each side.
        let pixels: [Range<usize>; 2] = [0, 1].map(|axis| {
            let (reach, margin) = (spans[axis].reach(), 2 * shrink * (subsampling[axis] - 1));
            reach.start.saturating_sub(margin)..(reach.end + margin).min(frame.size[axis])
        });
        // It is taken out, so that a panic cannot leave its coefficients for the next image.
        let mut decoder = (self.decoder.take()).unwrap_or_else(|| CropDecoder::new(self.isa));
        let planes = decoder.decode(&frame, &pixels, shrink, index, &mut self.raw);
        self.decoder = Some(decoder);
        let count = planes?.len();
        // Resampling and colour conversion are both linear, so as a rule only the output is
        // converted. A shrunk crop is hardly larger than that, and is converted first.
        self.is_ycbcr = count == 3 && shrink == 1;
        if count == 3 && shrink > 1 {
            let rows = pixels[1].end.div_ceil(shrink) - self.raw[0].origin[1];
            self.isa.run(
                #[inline(always)]
                || convert_planes(&mut self.raw, rows, shrink < 8, &mut self.decoded),
            );
        }
        self.resampler
            .planes(&self.raw[..count], spans, &mut self.planes);
        if let (1, [grey, others @ ..]) = (count, &mut self.planes) {
            others.iter_mut().for_each(|other| other.clone_from(grey));
        }
        Some(())
    }

    /// Decodes the whole planes of another JPEG, and returns whether that worked.
    fn render_planes(&mut self, jpeg: &mut Jpeg<'_>, spans: &[Span; 2]) -> bool {
        self.is_ycbcr = jpeg.has_plain_planes() && jpeg.decode_planes(&mut self.raw).is_ok();
        if self.is_ycbcr {
            self.resampler.planes(&self.raw, spans, &mut self.planes);
        }
        self.is_ycbcr
    }

    /// Shrinks a whole image to `out`.
    pub(super) fn shrink(&mut self, image: &Image, out: [usize; 2]) -> Image {
        let spans = [0, 1].map(|axis| Span::whole(image.size[axis], out[axis]));
        (self.resampler).pixels(
            &image.pixels,
            image.size,
            [1.0; 2],
            &spans,
            &mut self.planes,
        );
        let [red, green, blue] = &self.planes;
        let pixels = red.iter().zip(green).zip(blue);
        let pixels = Vec::from_iter(pixels.map(|((&red, &green), &blue)| [red, green, blue]));
        Image {
            size: out,
            full_size: image.full_size,
            pixels: pixels.into_flattened().into(),
            cached_with: image.cached_with,
        }
    }
}
