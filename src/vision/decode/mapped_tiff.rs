//! Decodes the TIFFs that the `image` crate refuses, though common writers make them: those with a
//! palette, and grey ones with alpha or with 2 or 4 bits.

use std::io::Cursor;

use tiff::decoder::{DecodingResult, Limits};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError};

use super::common_formats::SPARE_BYTES;
use super::damage::{damaged, unsupported};
use super::samples::sample_at;
use crate::error::{Error, Result};
use crate::vision::tags::{find_tag, tag_value};

const PHOTOMETRIC: usize = 262;
const BITS_PER_SAMPLE: usize = 258;
const SAMPLES_PER_PIXEL: usize = 277;
const PLANAR_CONFIGURATION: usize = 284;

/// A TIFF in which the first sample of each pixel selects its colour from a table.
pub(in crate::vision) struct MappedTiff {
    decoder: tiff::decoder::Decoder<Cursor<Vec<u8>>>,
    has_palette: bool,
    bits: usize,
    /// Whether the first samples of all pixels come before the second.
    is_planar: bool,
    pub(super) size: [usize; 2],
}

impl MappedTiff {
    /// Reads only the header. Returns `None` for another kind of TIFF, but refuses the two kinds
    /// for which the error of `image` would not say what they are.
    pub(super) fn open(bytes: &[u8]) -> Result<Option<Self>> {
        let value = |tag| tag_value(bytes, tag).unwrap_or(1);
        match (value(PHOTOMETRIC), value(BITS_PER_SAMPLE)) {
            (6, _) => return Err(unsupported("a TIFF in YCbCr")),
            (0 | 1, bits @ 17..) if value(SAMPLES_PER_PIXEL) == 1 => {
                return Err(unsupported(format_args!(
                    "a grey TIFF with {bits}-bit samples"
                )));
            }
            _ => {}
        }
        let has_palette = value(PHOTOMETRIC) == 3;
        let is_odd_grey = value(PHOTOMETRIC) <= 1
            && matches!(
                (value(SAMPLES_PER_PIXEL), value(BITS_PER_SAMPLE)),
                (2, _) | (1, 2 | 4)
            );
        if !has_palette && !is_odd_grey {
            return Ok(None);
        }
        let (bits, is_planar) = (value(BITS_PER_SAMPLE), value(PLANAR_CONFIGURATION) == 2);
        let mut bytes = bytes.to_vec();
        // The decoder refuses a palette, but gives its indices if they are said to be grey.
        if has_palette && let Some(at) = find_tag(&bytes, PHOTOMETRIC) {
            bytes[at].iter_mut().for_each(|byte| *byte &= 1);
        }
        let mut decoder = tiff::decoder::Decoder::new(Cursor::new(bytes)).map_err(explain)?;
        let (width, height) = decoder.dimensions().map_err(explain)?;
        let (size, mut limits) = ([width as usize, height as usize], Limits::default());
        limits.decoding_buffer_size =
            (size[0].saturating_mul(size[1]).saturating_mul(4)).max(SPARE_BYTES);
        Ok(Some(Self {
            decoder: decoder.with_limits(limits),
            has_palette,
            bits,
            is_planar,
            size,
        }))
    }

    /// Whether it is grey, with 16 bits.
    pub(super) fn is_deep(&self) -> bool {
        self.bits == 16 && !self.has_palette
    }

    /// Decodes the first page to 8 bits. Also returns the channels: RGB, or grey with alpha.
    pub(super) fn decode(mut self) -> Result<(Vec<u8>, usize)> {
        let (samples, channels) = self.samples()?;
        let (colours, samples) = (self.colours(1 << self.bits)?, samples.into_iter());
        let colours = samples.map(|sample| colours[usize::from(sample)]);
        Ok(match channels {
            2 => (Vec::from_iter(colours.map(|[grey, ..]| grey)), 2),
            _ => (Vec::from_iter(colours).into_flattened(), 3),
        })
    }

    /// Decodes the first page, and also returns its channels. Alpha is left out if it has a plane of
    /// its own, or stands beside a palette.
    pub(super) fn samples(&mut self) -> Result<(Vec<u16>, usize)> {
        let (bits, samples) = match self.decoder.colortype().map_err(explain)? {
            ColorType::Gray(bits @ (1 | 2 | 4 | 8 | 16)) => (usize::from(bits), 1),
            ColorType::Multiband {
                bit_depth: bits @ (8 | 16),
                num_samples: 2,
            } => (usize::from(bits), 2),
            other => return Err(unsupported(format_args!("a TIFF of {other:?}"))),
        };
        self.bits = bits;
        let stored = if self.is_planar { 1 } else { samples };
        let kept = if self.has_palette { 1 } else { stored };
        let (step, width) = (stored / kept, self.size[0] * kept);
        let samples = match self.decoder.read_image().map_err(explain)? {
            DecodingResult::U16(samples) => samples.into_iter().step_by(step).collect(),
            DecodingResult::U8(packed) => {
                let rows = packed.chunks_exact((width * step * bits).div_ceil(8));
                Vec::from_iter(
                    rows.flat_map(|row| (0..width).map(move |x| sample_at(row, x * step, bits))),
                )
            }
            _ => return Err(unsupported("a TIFF of signed or fractional samples")),
        };
        Ok((samples, kept))
    }

    /// The colour of each of the `len` values that a sample can have.
    fn colours(&mut self, len: usize) -> Result<Vec<[u8; 3]>> {
        if !self.has_palette {
            let grey = |value: usize| [((value * 255 + len / 2 - 1) / (len - 1)) as u8; 3];
            return Ok((0..len).map(grey).collect());
        }
        // It has all the reds, then the greens and the blues.
        let map = (self.decoder.get_tag_u16_vec(Tag::ColorMap)).map_err(explain)?;
        if map.len() != 3 * len {
            return Err(damaged("its palette has the wrong size"));
        }
        let colour = |index| [0, 1, 2].map(|channel| (map[channel * len + index] >> 8) as u8);
        Ok((0..len).map(colour).collect())
    }
}

fn explain(cause: TiffError) -> Error {
    match cause {
        TiffError::UnsupportedError(kind) => unsupported(kind),
        _ => damaged(cause),
    }
}
