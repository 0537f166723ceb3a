//! Decodes any JPEG with zune-jpeg: whole, at a reduced size, or as raw planes.

use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{ImageInfo, JpegDecoder, JpegScale, RawImcuRowStatus};

use super::damage::{cut, damaged};
use super::jpeg_kinds;
use crate::error::Result;
use crate::vision::crop_decoder::Frame;
use crate::vision::planes::{Plane, room};

pub(in crate::vision) struct Jpeg<'a> {
    bytes: &'a [u8],
    /// The compressed data, which is all that follows the headers.
    scans: &'a [u8],
    frame: Option<Frame<'a>>,
    info: ImageInfo,
    model: Option<ColorSpace>,
    pub(super) size: [usize; 2],
}

fn read_headers(bytes: &[u8], scale: Option<JpegScale>) -> Result<JpegDecoder<ZCursor<&[u8]>>> {
    // Lift the limits on the sides, as `Decoder` limits the area. Like libjpeg, skip stray bytes
    // between segments.
    let options = DecoderOptions::default()
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX)
        .set_strict_mode(false)
        .jpeg_set_scale(scale);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    Ok(decoder)
}

impl<'a> Jpeg<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self> {
        // Most of zune-jpeg's time on the headers goes into Huffman tables. The crop decoder checks
        // those itself, so they are left out of a file that it takes.
        let frame = Frame::parse(bytes);
        let lean = frame.as_ref().map(Frame::headers_without_codes);
        let headers = lean.as_deref().unwrap_or(bytes);
        let mut decoder = read_headers(headers, None)?;
        let end = decoder.inner_reader().position();
        let end = end.map_or(0, |at| at as usize).min(headers.len());
        let scans = frame.as_ref().map_or(&bytes[end..], |frame| frame.scan);
        // Look for the end marker now, as the decoder fills in what a truncated file lacks. Search
        // only after the headers: the marker cannot occur inside a scan, but a thumbnail has one.
        memchr::memmem::rfind(scans, &[0xff, 0xd9]).ok_or_else(cut)?;
        let size = decoder.dimensions().ok_or_else(cut)?.into();
        Ok(Self {
            bytes,
            scans,
            // The two readers of the headers must have come to the same scan.
            frame: frame.filter(|frame| frame.size == size && end == headers.len()),
            info: decoder.info().ok_or_else(cut)?,
            model: decoder.input_colorspace(),
            size,
        })
    }

    /// Refuses a file that is too small for its stated size. Each block of 64 pixels takes at least
    /// one bit.
    pub(super) fn check_size(&self) -> Result<()> {
        let [width, height] = self.size;
        if width * height / 64 > 16 * self.scans.len() {
            return Err(damaged(format!(
                "it has too little data for {width}×{height} pixels"
            )));
        }
        Ok(())
    }

    /// Whether `decode` can reduce its size, which a lossless JPEG does not allow.
    pub(in crate::vision) fn can_shrink(&self) -> bool {
        !self.info.sof.is_lossless()
    }

    pub(super) fn exif(&self) -> Option<&[u8]> {
        self.info.exif_data.as_deref()
    }

    /// The headers for the crop decoder, if it takes this kind of JPEG.
    pub(in crate::vision) fn crop_frame(&self) -> Option<&Frame<'a>> {
        let is_plain = matches!(self.model, Some(ColorSpace::YCbCr | ColorSpace::Luma));
        self.frame.as_ref().filter(|_| is_plain && !self.is_tiny())
    }

    /// The chroma of such an image is too coarse to resample by itself.
    fn is_tiny(&self) -> bool {
        self.size.iter().any(|&side| side < 16)
    }

    /// Whether `decode_planes` suits this image. It must be YCbCr, not tiny, and free of markers
    /// that only a whole decode would look at.
    pub(in crate::vision) fn has_plain_planes(&self) -> bool {
        let mut markers =
            memchr::memchr_iter(0xff, self.scans).filter_map(|at| self.scans.get(at + 1));
        let is_in_scan = |marker: &&u8| matches!(marker, 0 | 0xd0..=0xd7 | 0xff);
        (self.model, self.info.components) == (Some(ColorSpace::YCbCr), 3)
            && !self.is_tiny()
            && (self.info.sof.is_progressive()
                || markers.find(|marker| !is_in_scan(marker)) == Some(&0xd9))
    }

    pub(super) fn decode(self, pixels: &mut Vec<u8>, shrink: usize) -> Result<[usize; 2]> {
        let scale = match shrink {
            2 => Some(JpegScale::Half),
            4 => Some(JpegScale::Quarter),
            8 => Some(JpegScale::Eighth),
            _ => None,
        };
        let mut decoder = read_headers(self.bytes, scale)?;
        let (width, height) = decoder.output_dimensions().ok_or_else(cut)?;
        decoder
            .decode_into(room(pixels, width * height * 3))
            .map_err(|cause| jpeg_kinds::explain(self.bytes, cause))?;
        Ok([width, height])
    }

    /// Decodes with no upsampling and no colour conversion.
    pub(in crate::vision) fn decode_planes(&self, planes: &mut [Plane; 3]) -> Result<()> {
        let mut decoder = read_headers(self.bytes, None)?;
        let mut raw_output = decoder.raw_output();
        raw_output.set_input_complete();
        let layout = raw_output.layout().ok_or_else(cut)?;
        let factors = [0, 1, 2].map(|index| {
            [
                layout[index].horizontal_sampling_factor,
                layout[index].vertical_sampling_factor,
            ]
        });
        let most = [0, 1].map(|axis| {
            factors
                .iter()
                .map(|factor| factor[axis])
                .fold(1, usize::max)
        });
        for ((plane, layout), factor) in planes.iter_mut().zip(layout).zip(factors) {
            (plane.size, plane.origin) = ([layout.width, layout.height], [0; 2]);
            plane.stride = layout.width;
            plane.density = [0, 1].map(|axis| factor[axis] as f64 / most[axis] as f64);
            room(&mut plane.values, layout.width * layout.height);
        }
        let strides = planes.each_ref().map(|plane| plane.stride);
        let mut rest = planes.each_mut().map(|plane| &mut plane.values[..]);
        for _ in 0..self.size[1].div_ceil(8 * most[1]) {
            let RawImcuRowStatus::RowReady { rows_written } = raw_output
                .decode_next_imcu_row(&mut rest, &strides)
                .map_err(damaged)?
            else {
                return Err(cut());
            };
            for ((rest, stride), rows) in rest.iter_mut().zip(strides).zip(rows_written) {
                *rest = &mut std::mem::take(rest)[stride * rows..];
            }
        }
        Ok(())
    }
}
