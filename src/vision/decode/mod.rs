//! Reads an image's header, and then as many of its pixels as are needed.

mod damage;
mod jpeg;

use std::io::Cursor;

pub(super) use damage::contained;
use damage::{cut, damaged};
pub(super) use jpeg::{Jpeg, Plane};

use super::orientation::Orientation;
use super::planes::room;
use crate::error::{Result, bad_sample};
use crate::formats::magic::webp_size;

/// Decodes JPEG, PNG and WebP to RGB. The format is detected from the content.
///
/// ```
/// let error = feedrail::vision::Decoder::new().decode(b"GIF89a").unwrap_err();
/// assert!(error.to_string().contains("GIF"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoder {
    orients: bool,
    max_pixels: usize,
}

impl Default for Decoder {
    fn default() -> Self {
        Self {
            orients: true,
            max_pixels: 1 << 28,
        }
    }
}

impl Decoder {
    /// A decoder that applies EXIF orientation, and takes up to 268 million pixels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves images as they are stored, whatever their EXIF orientation.
    #[must_use]
    pub fn ignore_orientation(self) -> Self {
        Self {
            orients: false,
            ..self
        }
    }

    /// Refuses an image whose header claims more than `pixels`.
    #[must_use]
    pub fn max_pixels(self, pixels: usize) -> Self {
        Self {
            max_pixels: pixels,
            ..self
        }
    }

    pub(super) fn open<'a>(&self, bytes: &'a [u8]) -> Result<(Header, Body<'a>)> {
        let refuse = |name: &str| {
            Err(bad_sample(format!(
                "it is {name}, and not a JPEG, PNG or WebP image"
            )))
        };
        let header = |size, exif: Option<&[u8]>| Header {
            size,
            orientation: Orientation::from_exif(exif.filter(|_| self.orients)),
        };
        let (header, body) = match bytes {
            [0xff, 0xd8, ..] => {
                let jpeg = Jpeg::open(bytes)?;
                self.check(jpeg.size).and_then(|()| jpeg.check_size())?;
                (header(jpeg.size, jpeg.exif()), Body::Jpeg(Box::new(jpeg)))
            }
            [0x89, b'P', b'N', b'G', ..] => {
                let mut decoder = png::Decoder::new(Cursor::new(bytes));
                decoder.set_transformations(png::Transformations::EXPAND);
                decoder.set_ignore_text_chunk(true);
                decoder.set_ignore_iccp_chunk(true);
                let (width, height) = decoder.read_header_info().map_err(damaged)?.size();
                self.check([width as usize, height as usize])?;
                let reader = decoder.read_info().map_err(damaged)?;
                (
                    header(
                        [width as usize, height as usize],
                        reader.info().exif_metadata.as_deref(),
                    ),
                    Body::Png(Box::new(reader)),
                )
            }
            _ if webp_size(bytes).is_some() => {
                if webp_size(bytes) > Some(bytes.len() as u64) {
                    return Err(cut());
                }
                let mut decoder =
                    image_webp::WebPDecoder::new(Cursor::new(bytes)).map_err(damaged)?;
                decoder.set_memory_limit(bytes.len());
                let ((width, height), exif) =
                    (decoder.dimensions(), decoder.exif_metadata().ok().flatten());
                decoder.set_memory_limit(usize::MAX);
                (
                    header([width as usize, height as usize], exif.as_deref()),
                    Body::WebP(Box::new(decoder)),
                )
            }
            [] => return Err(bad_sample("the file is empty")),
            [b'G', b'I', b'F', b'8', ..] => return refuse("a GIF"),
            [b'B', b'M', ..] => return refuse("a BMP"),
            [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..] => return refuse("a TIFF"),
            [_, _, _, _, b'f', b't', b'y', b'p', ..] => {
                return refuse("an AVIF, a HEIC or a video");
            }
            _ => return refuse("something unknown"),
        };
        self.check(header.size).map(|()| (header, body))
    }

    fn check(&self, [width, height]: [usize; 2]) -> Result<()> {
        match width.saturating_mul(height) {
            0 => Err(bad_sample("the image has no pixels")),
            pixels if pixels <= self.max_pixels => Ok(()),
            _ => Err(bad_sample(format!(
                "the image claims {width}×{height} pixels, over {}; see `max_pixels`",
                self.max_pixels
            ))),
        }
    }
}

pub(super) struct Header {
    /// The width and height, as stored.
    pub(super) size: [usize; 2],
    pub(super) orientation: Orientation,
}

pub(super) enum Body<'a> {
    Jpeg(Box<Jpeg<'a>>),
    Png(Box<png::Reader<Cursor<&'a [u8]>>>),
    WebP(Box<image_webp::WebPDecoder<Cursor<&'a [u8]>>>),
}

impl Body<'_> {
    /// Decodes to RGB at the start of `pixels`, and returns the size. `shrink` divides each side,
    /// and may be above 1 only for a JPEG.
    pub(super) fn decode(self, pixels: &mut Vec<u8>, shrink: usize) -> Result<[usize; 2]> {
        let ((width, height), channels, is_deep) = match self {
            Self::Jpeg(jpeg) => return jpeg.decode(pixels, shrink),
            Self::Png(mut reader) => {
                let len = reader
                    .output_buffer_size()
                    .ok_or_else(|| damaged("its size overflows"))?;
                let frame = reader.next_frame(room(pixels, len)).map_err(damaged)?;
                reader.finish().map_err(damaged)?;
                if (frame.width, frame.height) != reader.info().size() {
                    return Err(damaged("its first frame has another size"));
                }
                (
                    reader.info().size(),
                    frame.color_type.samples(),
                    frame.bit_depth == png::BitDepth::Sixteen,
                )
            }
            Self::WebP(mut decoder) => {
                let len = decoder
                    .output_buffer_size()
                    .ok_or_else(|| damaged("its size overflows"))?;
                decoder.read_image(room(pixels, len)).map_err(damaged)?;
                (
                    decoder.dimensions(),
                    3 + usize::from(decoder.has_alpha()),
                    false,
                )
            }
        };
        let (size, depth) = ([width as usize, height as usize], 1 + usize::from(is_deep));
        if (channels, is_deep) != (3, false) {
            let channel = |pixel: &[u8], index: usize| match pixel[index * depth..][..depth] {
                [high, low] => ((u32::from(u16::from_be_bytes([high, low])) + 128) / 257) as u8,
                _ => pixel[index],
            };
            let sources = if channels < 3 { [0; 3] } else { [0, 1, 2] };
            let stored = pixels
                .chunks_exact(channels * depth)
                .take(size[0] * size[1]);
            *pixels =
                Vec::from_iter(stored.map(|pixel| sources.map(|index| channel(pixel, index))))
                    .into_flattened();
        }
        Ok(size)
    }
}
