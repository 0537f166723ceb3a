//! Reads an image's header, and then as many of its pixels as are needed.

mod alpha;
mod common_formats;
mod damage;
mod deep;
mod jpeg;
mod jpeg_kinds;
mod libwebp;
mod mapped_tiff;
mod mask;
mod png_end;
mod samples;
mod webp;

use std::borrow::Cow;
use std::io::Cursor;

use alpha::without_alpha;
use common_formats::Common;
pub(super) use damage::contained;
use damage::{damaged, unsupported};
pub(super) use deep::DeepImage;
use image::ImageFormat;
pub(super) use jpeg::Jpeg;
use mapped_tiff::MappedTiff;
use png_end::with_end_marker;
use samples::narrow;
use webp::WebP;

use super::orientation::Orientation;
use super::planes::room;
use super::tags::has_overlong_tag;
use crate::error::{Error, Result, bad_sample};
use crate::formats::magic::webp_size;

/// Decodes JPEG, PNG, WebP, BMP, GIF, TIFF and PPM to RGB. The format is detected from the content.
///
/// PPM includes PGM and PBM. Grey, palette, CMYK and YCCK images all become RGB, and colour
/// profiles are ignored. Alpha is dropped, unless you set a [`background`](Self::background). An
/// animation gives its first frame, and a TIFF its first page. EXIF orientation is applied, unless
/// you call [`ignore_orientation`](Self::ignore_orientation). An image with broken EXIF data counts
/// as upright.
///
/// ```
/// let image = feedrail::vision::Decoder::new().decode(b"P3 1 1 255 250 128 0\n")?;
/// assert_eq!(image.pixels(), [[250, 128, 0]]);
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Damaged files
///
/// A file that is empty, cut short or no image at all is a bad sample, and so is one that makes a
/// decoder panic. In a pipeline, the error has its path. A file is bad for every crop or for none.
///
/// A JPEG without its end marker counts as cut short. A PNG needs no end marker if the chunks with
/// its pixels are whole. As in libjpeg, damage inside a JPEG's compressed data may only spoil
/// pixels.
///
/// # What is not supported
///
/// These are valid images, but are bad samples whose error names what is not supported:
///
/// - A JPEG with arithmetic or hierarchical coding, samples of other than 8 bits, 2 components or
///   over 4, or a height that follows the pixels. So is one with a horizontal sampling factor of 3,
///   or one of a few rare mixtures of factors.
/// - A TIFF in YCbCr or Lab, or with signed samples, or with grey samples of over 16 bits.
/// - JPEG-LS, JPEG 2000, JPEG XL, JPEG XR, AVIF, HEIC, QOI, OpenEXR and DICOM.
///
/// A TGA is a bad sample too, but its error calls the format unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoder {
    /// Whether EXIF orientation is applied, if the program has said. By default it is.
    orients: Option<bool>,
    pub(super) rounds: bool,
    background: Option<[u8; 3]>,
    max_pixels: usize,
}

impl Default for Decoder {
    fn default() -> Self {
        Self {
            orients: None,
            rounds: false,
            background: None,
            max_pixels: 1 << 28,
        }
    }
}

impl Decoder {
    /// A decoder that applies EXIF orientation, and takes up to 268 million pixels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Turns images upright, as by default, and says that their masks, boxes and points were made for
    /// the upright image. See [`Geometry`](super::Geometry).
    #[must_use]
    pub fn apply_orientation(self) -> Self {
        Self {
            orients: Some(true),
            ..self
        }
    }

    /// Rounds images of 16 bits to 8, so that steps and the cache can take them for an output of
    /// floats. That suits photos. A scan that uses 12 of the bits would keep 17 levels.
    #[must_use]
    pub fn round_to_8_bits(self) -> Self {
        Self {
            rounds: true,
            ..self
        }
    }

    /// Whether the program has said which way up its labels are.
    pub(super) fn has_stated_orientation(&self) -> bool {
        self.orients.is_some()
    }

    /// Leaves images as they are stored, whatever their EXIF orientation. That suits masks, boxes and
    /// points from a tool that ignores it.
    #[must_use]
    pub fn ignore_orientation(self) -> Self {
        Self {
            orients: Some(false),
            ..self
        }
    }

    /// Lays an image that has alpha over this colour.
    ///
    /// By default alpha is dropped, as in torchvision. An image that would then be all one colour,
    /// such as a black stroke on nothing, is a bad sample.
    #[must_use]
    pub fn background(self, rgb: [u8; 3]) -> Self {
        Self {
            background: Some(rgb),
            ..self
        }
    }

    /// Refuses an image whose header claims more than `pixels`, before anything is allocated.
    ///
    /// The default is 268 million. An image just under that takes up to 1.6 GB to decode, and a
    /// deep TIFF several times as much. So lower it for files that you do not trust.
    #[must_use]
    pub fn max_pixels(self, pixels: usize) -> Self {
        Self {
            max_pixels: pixels,
            ..self
        }
    }

    /// Whether it turns images upright.
    pub(super) fn orients(&self) -> bool {
        self.orients != Some(false)
    }

    pub(super) fn open<'a>(&self, bytes: &'a [u8]) -> Result<(Header, Body<'a>)> {
        self.open_with(bytes, png::Transformations::EXPAND)
    }

    fn open_with<'a>(
        &self,
        bytes: &'a [u8],
        of_png: png::Transformations,
    ) -> Result<(Header, Body<'a>)> {
        let header = |size, exif: Option<&[u8]>| Header {
            size,
            background: self.background,
            orientation: Orientation::from_exif(exif.filter(|_| self.orients())),
        };
        let (header, body) = match bytes {
            [0xff, 0xd8, ..] => {
                jpeg_kinds::check(bytes)?;
                let jpeg = Jpeg::open(bytes)?;
                self.check(jpeg.size).and_then(|()| jpeg.check_size())?;
                (header(jpeg.size, jpeg.exif()), Body::Jpeg(Box::new(jpeg)))
            }
            [0x89, b'P', b'N', b'G', ..] => {
                let mut decoder = png::Decoder::new(Cursor::new(with_end_marker(bytes)));
                decoder.set_transformations(of_png);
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
                let (webp, exif) = WebP::open(bytes)?;
                (
                    header(webp.size, exif.as_deref()),
                    Body::WebP(Box::new(webp)),
                )
            }
            _ => match common_formats::format_of(bytes) {
                Some(format) => {
                    let tiff = (format == ImageFormat::Tiff).then_some(bytes);
                    if tiff.is_some_and(has_overlong_tag) {
                        return Err(damaged("a tag claims more values than the file has bytes"));
                    }
                    match tiff.map(MappedTiff::open).transpose()?.flatten() {
                        Some(mapped) => (
                            header(mapped.size, tiff),
                            Body::MappedTiff(Box::new(mapped)),
                        ),
                        None => {
                            let common = Common::open(bytes, format)?;
                            (header(common.size(), tiff), Body::Common(common))
                        }
                    }
                }
                None => return Err(refuse(bytes)),
            },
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

/// Says what a file is that has none of the formats.
fn refuse(bytes: &[u8]) -> Error {
    match bytes {
        [] => bad_sample("the file is empty"),
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => unsupported("an AVIF, a HEIC or a video"),
        [_, _, _, _, b'j', b'P', b' ', b' ', ..] | [0xff, 0x4f, 0xff, 0x51, ..] => {
            unsupported("JPEG 2000")
        }
        [_, _, _, _, b'J', b'X', b'L', b' ', ..] | [0xff, 0x0a, ..] => unsupported("JPEG XL"),
        [b'I', b'I', 0xbc, ..] => unsupported("JPEG XR"),
        [b'q', b'o', b'i', b'f', ..] => unsupported("QOI"),
        [0x76, 0x2f, 0x31, 0x01, ..] => unsupported("OpenEXR"),
        _ if bytes.get(128..132) == Some(b"DICM") => unsupported("DICOM"),
        _ => bad_sample(
            "it is something unknown, and not a JPEG, PNG, WebP, BMP, GIF, TIFF or PPM image",
        ),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    /// The width and height, as stored.
    pub(super) size: [usize; 2],
    pub(super) orientation: Orientation,
    pub(super) background: Option<[u8; 3]>,
}

type Png<'a> = png::Reader<Cursor<Cow<'a, [u8]>>>;

/// Decodes the first frame to the start of `bytes`.
fn read_png(reader: &mut Png<'_>, bytes: &mut Vec<u8>) -> Result<png::OutputInfo> {
    let len = (reader.output_buffer_size()).ok_or_else(|| damaged("its size overflows"))?;
    let frame = reader.next_frame(room(bytes, len)).map_err(damaged)?;
    reader.finish().map_err(damaged)?;
    if (frame.width, frame.height) != reader.info().size() {
        return Err(damaged("its first frame has another size"));
    }
    Ok(frame)
}

pub(super) enum Body<'a> {
    Jpeg(Box<Jpeg<'a>>),
    Png(Box<Png<'a>>),
    WebP(Box<WebP<'a>>),
    Common(Common<'a>),
    MappedTiff(Box<MappedTiff>),
}

impl Body<'_> {
    /// Decodes to RGB at the start of `pixels`, and returns the size. `shrink` divides each side,
    /// and may be above 1 only for a JPEG.
    pub(super) fn decode(
        self,
        Header {
            size, background, ..
        }: Header,
        pixels: &mut Vec<u8>,
        shrink: usize,
    ) -> Result<[usize; 2]> {
        let channels = match self {
            Self::Jpeg(jpeg) => return jpeg.decode(pixels, shrink),
            Self::Common(common) => {
                let image = common.decode()?;
                let has_alpha = image.color().has_alpha();
                *pixels = match has_alpha {
                    true => image.into_rgba8().into_raw(),
                    false => image.into_rgb8().into_raw(),
                };
                3 + usize::from(has_alpha)
            }
            Self::MappedTiff(tiff) => {
                let channels;
                (*pixels, channels) = tiff.decode()?;
                channels
            }
            Self::Png(mut reader) => {
                let frame = read_png(&mut reader, pixels)?;
                if frame.bit_depth == png::BitDepth::Sixteen {
                    let values = pixels[..frame.buffer_size()].as_chunks().0.iter();
                    *pixels =
                        Vec::from_iter(values.map(|&value| narrow(u16::from_be_bytes(value))));
                }
                frame.color_type.samples()
            }
            Self::WebP(webp) => webp.decode(pixels)?,
        };
        if channels != 3 {
            pixels.truncate(channels * size[0] * size[1]);
            *pixels = match without_alpha(std::mem::take(pixels), channels, background)? {
                (grey, 1) => Vec::from_iter(grey.iter().map(|&level| [level; 3])).into_flattened(),
                (rgb, _) => rgb,
            };
        }
        Ok(size)
    }
}
