//! Opens and decodes a WebP.
//!
//! libwebp takes still images, as it is over twice as fast on lossy ones. `image-webp` reads every
//! header, and takes animations and any file that libwebp refuses. Both give the same pixels.

use std::io::Cursor;
use std::ops::Range;

use image_webp::WebPDecoder;

use super::damage::{cut, damaged};
use super::libwebp;
use crate::error::Result;
use crate::formats::magic::webp_size;
use crate::vision::planes::room;

pub(in crate::vision) struct WebP<'a> {
    decoder: WebPDecoder<Cursor<&'a [u8]>>,
    bytes: &'a [u8],
    pub(super) size: [usize; 2],
}

impl<'a> WebP<'a> {
    /// Reads the header, and also returns the EXIF data.
    pub(super) fn open(bytes: &'a [u8]) -> Result<(Self, Option<Vec<u8>>)> {
        if webp_size(bytes) > Some(bytes.len() as u64) {
            return Err(cut());
        }
        let mut decoder = WebPDecoder::new(Cursor::new(bytes)).map_err(damaged)?;
        decoder.set_memory_limit(bytes.len());
        let ((width, height), exif) = (decoder.dimensions(), decoder.exif_metadata());
        decoder.set_memory_limit(usize::MAX);
        let webp = Self {
            decoder,
            bytes,
            size: [width as usize, height as usize],
        };
        Ok((webp, exif.ok().flatten()))
    }

    /// Decodes to the start of `pixels`, and returns the number of channels.
    pub(super) fn decode(mut self, pixels: &mut Vec<u8>) -> Result<usize> {
        let len =
            (self.decoder.output_buffer_size()).ok_or_else(|| damaged("its size overflows"))?;
        let (pixels, has_alpha) = (room(pixels, len), self.decoder.has_alpha());
        if !libwebp::decode(self.bytes, self.size, has_alpha, 0..self.size[0], 0, pixels) {
            self.decoder.read_image(pixels).map_err(damaged)?;
        }
        Ok(3 + usize::from(has_alpha))
    }

    /// Gives `pixels` the whole image's size, but fills in only about these columns and rows. It
    /// returns whether it could, which takes a sound, still image with no alpha.
    pub(in crate::vision) fn decode_crop(
        &self,
        [columns, rows]: &[Range<usize>; 2],
        pixels: &mut Vec<u8>,
    ) -> bool {
        // Chroma is upsampled from one more of its samples on each side, and each spans two pixels.
        let [left, top] = [columns, rows].map(|range| range.start.saturating_sub(2) / 2 * 2);
        let ([width, height], right) = (self.size, self.size[0].min(columns.end + 2));
        !self.decoder.has_alpha() && {
            let pixels = room(pixels, 3 * width * height);
            libwebp::decode(self.bytes, self.size, false, left..right, top, pixels)
        }
    }
}
