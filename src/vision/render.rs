//! Decodes and resamples a crop into three small planes, in buffers that each thread reuses.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use super::colour::{convert_planes, to_channels};
use super::crop::Span;
use super::crop_decoder::CropDecoder;
use super::decode::{Body, Header, Jpeg};
use super::planes::Plane;
use super::resample::Resampler;
use super::simd::Isa;
use super::steps::Canvas;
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

/// Where the decoded pixels of an image are.
pub(super) enum Source<'a> {
    Image(Cow<'a, Image>),
    /// In the renderer's `decoded`, as RGB of this size, with each side divided by `shrink`.
    Pixels {
        header: Header,
        size: [usize; 2],
        shrink: usize,
    },
    /// In so many of the renderer's `raw` planes.
    Planes {
        header: Header,
        count: usize,
        is_ycbcr: bool,
    },
}

pub(super) struct Renderer {
    pub(super) isa: Isa,
    /// This is made for the first JPEG, as other images do not need its tables.
    decoder: Option<CropDecoder>,
    pub(super) resampler: Resampler,
    decoded: Vec<u8>,
    raw: [Plane; 3],
    /// The result: upright, and of the size of the spans' targets.
    pub(super) planes: [Vec<u8>; 3],
    pub(super) canvas: Canvas,
    /// Where those planes are padded and flipped.
    pub(super) spare: Vec<u8>,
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
            canvas: Canvas::new(isa),
            spare: Vec::new(),
        }
    }

    /// Lends this thread's renderer. A user's step may call a transform, which then gets a new one.
    pub(super) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static KEPT: Cell<Option<Box<Renderer>>> = const { Cell::new(None) });
        let mut renderer = KEPT
            .take()
            .unwrap_or_else(|| Box::new(Self::new(Isa::best())));
        let result = work(&mut renderer);
        KEPT.set((renderer.capacity() <= MAX_KEPT).then_some(renderer));
        result
    }

    fn capacity(&self) -> usize {
        let buffers = self
            .raw
            .iter()
            .map(|plane| &plane.values)
            .chain(&self.planes);
        let buffers: usize = buffers
            .chain([&self.decoded, &self.spare])
            .map(Vec::capacity)
            .sum();
        buffers
            + self.resampler.capacity()
            + self.canvas.capacity()
            + self.decoder.as_ref().map_or(0, CropDecoder::capacity)
    }

    /// Decodes as much of a file as these upright crops need. There must be one at least.
    pub(super) fn decode(
        &mut self,
        header: Header,
        body: Body<'_>,
        crops: &[[Span; 2]],
        index: Option<&JpegIndex>,
    ) -> Result<Source<'static>> {
        let crops = Vec::from_iter(crops.iter().map(|upright| as_stored(header, upright)));
        // Leave the filter a little to do, so that it still antialiases.
        let spare = crops
            .iter()
            .flatten()
            .map(Span::reduction)
            .fold(f64::MAX, f64::min)
            / 1.25;
        let is_large = matches!(&body, Body::Jpeg(jpeg) if jpeg.can_shrink())
            && header.size[0] * header.size[1] >= SHRINK_FROM;
        let shrink = [8, 4, 2]
            .into_iter()
            .find(|&shrink| is_large && shrink as f64 <= spare)
            .unwrap_or(1);
        let reach = [0, 1].map(|axis| {
            let reaches = crops.iter().map(|spans| spans[axis].reach());
            (reaches.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))).unwrap_or_default()
        });
        // Each way leaves a file that it cannot take to the next, and only the last calls it bad.
        if let Body::Jpeg(jpeg) = &body {
            if let Some(count) = self.decode_crop(jpeg, &reach, shrink, index) {
                return Ok(Source::Planes {
                    header,
                    count,
                    is_ycbcr: count == 3 && shrink == 1,
                });
            }
            if shrink == 1 && jpeg.has_plain_planes() && jpeg.decode_planes(&mut self.raw).is_ok() {
                return Ok(Source::Planes {
                    header,
                    count: 3,
                    is_ycbcr: true,
                });
            }
        }
        let size = match body {
            Body::WebP(webp) if webp.decode_crop(&reach, &mut self.decoded) => header.size,
            body => body.decode(header, &mut self.decoded, shrink)?,
        };
        Ok(Source::Pixels {
            header,
            size,
            shrink,
        })
    }

    /// Decodes only these columns and rows, if this is a flawless JPEG. It returns the
    /// number of planes.
    fn decode_crop(
        &mut self,
        jpeg: &Jpeg<'_>,
        reach: &[Range<usize>; 2],
        shrink: usize,
        index: Option<&JpegIndex>,
    ) -> Option<usize> {
        let frame = jpeg.crop_frame()?;
        let subsampling = frame.subsampling();
        if shrink > 1 && subsampling[0] > 2 {
            return None;
        }
        // Chroma that is upsampled needs one more of its samples on each side.
        let pixels = [0, 1].map(|axis| {
            let (reach, margin) = (&reach[axis], 2 * shrink * (subsampling[axis] - 1));
            reach.start.saturating_sub(margin)..(reach.end + margin).min(frame.size[axis])
        });
        // It is taken out, so that a panic cannot leave its coefficients for the next image.
        let mut decoder = (self.decoder.take()).unwrap_or_else(|| CropDecoder::new(self.isa));
        let planes = decoder.decode(frame, &pixels, shrink, index, &mut self.raw);
        self.decoder = Some(decoder);
        let count = planes?.len();
        // Resampling and colour conversion are both linear, so as a rule only the output is
        // converted. A shrunk crop is hardly larger than that, and is converted first.
        if count == 3 && shrink > 1 {
            let rows = pixels[1].end.div_ceil(shrink) - self.raw[0].origin[1];
            self.isa.run(
                #[inline(always)]
                || convert_planes(&mut self.raw, rows, shrink < 8, &mut self.decoded),
            );
        }
        Some(count)
    }

    /// Resizes an upright crop into `planes`, as RGB or, for one channel, as grey.
    pub(super) fn draw(&mut self, source: &Source<'_>, upright: &[Span; 2], channels: usize) {
        let is_ycbcr = self.resize(source, upright);
        let planes = self.planes.each_mut().map(Vec::as_mut_slice);
        self.isa.run_wide(
            #[inline(always)]
            || to_channels(planes, is_ycbcr, channels),
        );
    }

    /// Returns whether `planes` now hold luma and chroma, as opposed to red, green and blue.
    fn resize(&mut self, source: &Source<'_>, upright: &[Span; 2]) -> bool {
        let (header, is_ycbcr) = match *source {
            Source::Image(ref image) => {
                let density =
                    [0, 1].map(|axis| image.size[axis] as f64 / image.full_size[axis] as f64);
                (self.resampler).pixels(
                    &image.pixels,
                    image.size,
                    density,
                    upright,
                    &mut self.planes,
                );
                return false;
            }
            Source::Pixels {
                header,
                size,
                shrink,
            } => {
                let (spans, density) = (as_stored(header, upright), [1.0 / shrink as f64; 2]);
                (self.resampler).pixels(&self.decoded, size, density, &spans, &mut self.planes);
                (header, false)
            }
            Source::Planes {
                header,
                count,
                is_ycbcr,
            } => {
                (self.resampler).planes(
                    &self.raw[..count],
                    is_ycbcr,
                    &as_stored(header, upright),
                    &mut self.planes,
                );
                if let (1, [grey, others @ ..]) = (count, &mut self.planes) {
                    others.iter_mut().for_each(|other| other.clone_from(grey));
                }
                (header, is_ycbcr)
            }
        };
        let stored = header
            .orientation
            .axes(upright.each_ref().map(|span| span.target.len()));
        (self.planes.iter_mut()).for_each(|plane| header.orientation.turn(plane, stored));
        is_ycbcr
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
            doubts: image.doubts,
        }
    }
}

/// Turns the spans of an upright image into those of the stored one.
fn as_stored(
    Header {
        size, orientation, ..
    }: Header,
    upright: &[Span; 2],
) -> [Span; 2] {
    let spans = orientation.axes(upright.each_ref());
    [0, 1].map(|axis| match orientation.mirrors()[axis] {
        true => spans[axis].mirrored(size[axis]),
        false => spans[axis].clone(),
    })
}
