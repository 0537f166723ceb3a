//! Resamples a crop into three small planes, in buffers that each thread reuses.

use std::cell::RefCell;

use fast_image_resize::images::{TypedCroppedImage, TypedImage, TypedImageRef};
use fast_image_resize::pixels::{U8, U8x3, U8x4};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};

use super::Image;
use super::decode::{Body, Header, Plane};
use super::geometry::{Crop, Span};
use super::planes::{deinterleave, double, interleave, room};
use crate::error::{Result, bad_sample};

/// The fewest pixels for which a JPEG is decoded at a reduced size. Such a decode cannot stop at
/// the crop, so it does not pay for smaller images.
const SHRINK_FROM: usize = 1 << 21;
/// Buffers that an unusual image has grown beyond this are not kept.
const MAX_KEPT: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Renderer {
    resizer: Resizer,
    decoded: Vec<u8>,
    raw: [Plane; 3],
    /// The raw planes, resampled to the output's height. `interleaved` has them as pixels.
    strips: [Vec<u8>; 3],
    interleaved: Vec<u8>,
    resized: Vec<u8>,
    /// The result: upright, and of the size of the spans' targets.
    pub(super) planes: [Vec<u8>; 3],
    /// Whether `planes` holds luma and chroma, as opposed to red, green and blue.
    pub(super) is_ycbcr: bool,
}

impl Renderer {
    pub(super) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static RENDERER: RefCell<Renderer> = RefCell::default());
        RENDERER.with_borrow_mut(|renderer| {
            let result = work(renderer);
            let small = renderer.interleaved.len() + renderer.resized.len();
            if renderer.decoded.len() + 3 * renderer.raw[0].values.len() + 2 * small > MAX_KEPT {
                *renderer = Self::default();
            }
            result
        })
    }

    pub(super) fn render_decoded(&mut self, image: &Image, spans: &[Span; 2]) -> Result<()> {
        let density = [0, 1].map(|axis| image.size[axis] as f64 / image.full_size[axis] as f64);
        self.render_rgb(&image.pixels, image.size, density, spans)
    }

    pub(super) fn render_encoded(
        &mut self,
        header: &Header,
        mut body: Body<'_>,
        upright: &[Span; 2],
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
        let out = spans.each_ref().map(|span| span.target.len());
        // Resampling and colour conversion are both linear, so only the output is converted. If
        // decoding the planes fails, a whole decode decides whether the file is bad.
        if let Body::Jpeg(jpeg) = &mut body
            && shrink == 1
            && jpeg.has_plain_planes()
            && jpeg
                .decode_planes(&mut self.raw, spans[1].reach().end)
                .is_ok()
        {
            self.render_raw(&spans)?;
        } else {
            let mut decoded = std::mem::take(&mut self.decoded);
            let size = body.decode(&mut decoded, shrink)?;
            self.render_rgb(&decoded, size, [1.0 / shrink as f64; 2], &spans)?;
            self.decoded = decoded;
        }
        self.planes
            .iter_mut()
            .for_each(|plane| header.orientation.turn(plane, out));
        Ok(())
    }

    /// Resamples each plane down its columns, and then all three at once along the rows,
    /// which is three times as fast as one by one.
    fn render_raw(&mut self, [across, down]: &[Span; 2]) -> Result<()> {
        let (columns, height) = (across.reach(), down.target.len());
        for ((raw, strip), spare) in self.raw.iter().zip(&mut self.strips).zip(&mut self.planes) {
            // Chroma at half the width is upsampled as libjpeg does it, which needs one more sample
            // on each side.
            let is_halved = raw.density[0] == 0.5;
            let (source, density) = match is_halved {
                true => (
                    (columns.start / 2).saturating_sub(1)..(columns.end / 2 + 1).min(raw.size[0]),
                    [1.0, raw.density[1]],
                ),
                false => (columns.clone(), raw.density),
            };
            let spans = [Span::unscaled(source.clone()), down.clone()];
            let out = if is_halved { &mut *spare } else { &mut *strip };
            out.resize(source.len() * height, 0);
            resample::<U8>(
                &mut self.resizer,
                &raw.values,
                raw.size,
                density,
                &spans,
                out,
            )?;
            if is_halved {
                strip.clear();
                let doubled = room(&mut self.interleaved, 2 * source.len());
                for row in spare.chunks(source.len()) {
                    double(row, doubled.as_chunks_mut().0);
                    strip.extend_from_slice(
                        &doubled[columns.start - 2 * source.start..][..columns.len()],
                    );
                }
            }
        }
        let interleaved = room(&mut self.interleaved, 4 * columns.len() * height);
        interleave(&self.strips, interleaved.as_chunks_mut().0);
        let (spans, len) = (
            [across.within(&columns), Span::unscaled(0..height)],
            across.target.len() * height,
        );
        let resized = room(&mut self.resized, 4 * len);
        resample::<U8x4>(
            &mut self.resizer,
            interleaved,
            [columns.len(), height],
            [1.0; 2],
            &spans,
            resized,
        )?;
        self.planes
            .iter_mut()
            .for_each(|plane| plane.resize(len, 0));
        deinterleave::<4>(resized.as_chunks().0, &mut self.planes);
        self.is_ycbcr = true;
        Ok(())
    }

    fn render_rgb(
        &mut self,
        pixels: &[u8],
        size: [usize; 2],
        density: [f64; 2],
        spans: &[Span; 2],
    ) -> Result<()> {
        let len = spans[0].target.len() * spans[1].target.len();
        let resized = room(&mut self.resized, 3 * len);
        resample::<U8x3>(&mut self.resizer, pixels, size, density, spans, resized)?;
        self.planes
            .iter_mut()
            .for_each(|plane| plane.resize(len, 0));
        deinterleave::<3>(resized.as_chunks().0, &mut self.planes);
        self.is_ycbcr = false;
        Ok(())
    }

    /// Shrinks a whole image to `out`.
    pub(super) fn shrink(&mut self, image: &Image, out: [usize; 2]) -> Result<Image> {
        let spans = Crop::Whole.draw(image.size, out, &mut crate::Rng::new(0));
        let mut pixels = vec![0; 3 * out[0] * out[1]];
        resample::<U8x3>(
            &mut self.resizer,
            &image.pixels,
            image.size,
            [1.0; 2],
            &spans,
            &mut pixels,
        )?;
        Ok(Image {
            size: out,
            full_size: image.full_size,
            pixels: pixels.into(),
            cached_with: image.cached_with,
        })
    }
}

/// Resamples with a bilinear filter, which antialiases when it shrinks. `density` is how many
/// samples the source has for each pixel of the spans' coordinates.
fn resample<P: PixelTrait>(
    resizer: &mut Resizer,
    source: &[u8],
    size: [usize; 2],
    density: [f64; 2],
    spans: &[Span; 2],
    out: &mut [u8],
) -> Result<()> {
    let failed =
        |cause: &dyn std::error::Error| bad_sample(format!("cannot resize the image: {cause}"));
    // The visible part, in whole samples, and the window within that.
    let [(left, width, x, across), (top, height, y, down)] = [0, 1].map(|axis| {
        let (
            Span {
                window, visible, ..
            },
            density,
        ) = (&spans[axis], density[axis]);
        let start = (visible.start * density)
            .floor()
            .clamp(0.0, size[axis] as f64 - 1.0);
        let len = (visible.end * density)
            .ceil()
            .clamp(start + 1.0, size[axis] as f64)
            - start;
        let from = (window.start * density - start).clamp(0.0, len.next_down());
        let extent = (window.end * density - start).min(len) - from;
        (
            start as u32,
            len as u32,
            from,
            if from + extent > len {
                extent.next_down()
            } else {
                extent
            },
        )
    });
    let source = &source[..size[0] * size[1] * size_of::<P>()];
    let source = TypedImageRef::<P>::from_buffer(size[0] as u32, size[1] as u32, source)
        .map_err(|cause| failed(&cause))?;
    let source = TypedCroppedImage::from_ref(&source, left, top, width, height)
        .map_err(|cause| failed(&cause))?;
    let [columns, rows] = spans.each_ref().map(|span| span.target.len() as u32);
    let mut out =
        TypedImage::<P>::from_buffer(columns, rows, out).map_err(|cause| failed(&cause))?;
    let options = ResizeOptions::new()
        .resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
        .use_alpha(false)
        .crop(x, y, across, down);
    resizer
        .resize_typed(&source, &mut out, &options)
        .map_err(|cause| failed(&cause))
}
