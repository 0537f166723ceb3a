//! Opens BMP, GIF, TIFF and PPM files, through the `image` crate.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::damage::{damaged, unsupported};
use crate::error::{Error, Result};

/// What a decoder may allocate besides the pixels, as for a tile that is larger than the image.
pub(super) const SPARE_BYTES: usize = 64 << 20;

pub(in crate::vision) struct Common<'a> {
    decoder: Box<dyn ImageDecoder + 'a>,
    file_len: usize,
}

pub(super) fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
    Some(match bytes {
        [b'B', b'M', ..] => ImageFormat::Bmp,
        [b'G', b'I', b'F', b'8', ..] => ImageFormat::Gif,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => ImageFormat::Tiff,
        [b'P', b'1'..=b'7', b'\t'..=b'\r' | b' ', ..] => ImageFormat::Pnm,
        _ => return None,
    })
}

impl<'a> Common<'a> {
    /// Reads only the header.
    pub(super) fn open(bytes: &'a [u8], format: ImageFormat) -> Result<Self> {
        let decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder();
        Ok(Self {
            decoder: Box::new(decoder.map_err(explain)?),
            file_len: bytes.len(),
        })
    }

    pub(super) fn size(&self) -> [usize; 2] {
        let (width, height) = self.decoder.dimensions();
        [width as usize, height as usize]
    }

    pub(super) fn is_deep(&self) -> bool {
        let colour = self.decoder.color_type();
        colour.bytes_per_pixel() > colour.channel_count()
    }

    /// Decodes the first frame or page.
    pub(super) fn decode(mut self) -> Result<DynamicImage> {
        // The size of the image has been checked, but a frame or a tile can claim one of its own.
        // CMYK is stored with a third more bytes than it is decoded to.
        let (mut limits, besides) = (Limits::default(), (SPARE_BYTES + self.file_len) as u64);
        limits.max_alloc =
            Some((self.decoder.total_bytes().saturating_mul(2)).saturating_add(besides));
        self.decoder.set_limits(limits).map_err(explain)?;
        DynamicImage::from_decoder(self.decoder).map_err(explain)
    }
}

fn explain(cause: ImageError) -> Error {
    match cause {
        ImageError::Unsupported(kind) => unsupported(kind),
        _ => damaged(cause),
    }
}
