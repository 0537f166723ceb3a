//! Decodes images of more than 8 bits, and keeps 16.

use super::samples::sample_at;
use super::{Body, Header, read_png};
use crate::error::Result;

/// An upright image, whose values run from 0 to 65,535.
pub(in crate::vision) struct DeepImage {
    pub(in crate::vision) size: [usize; 2],
    /// One for grey, or three for RGB.
    pub(in crate::vision) channels: usize,
    pub(in crate::vision) values: Vec<u16>,
}

impl Body<'_> {
    pub(in crate::vision) fn is_deep(&self) -> bool {
        match self {
            Self::Png(reader) => reader.info().bit_depth == png::BitDepth::Sixteen,
            Self::Common(common) => common.is_deep(),
            Self::MappedTiff(tiff) => tiff.is_deep(),
            Self::Jpeg(_) | Self::WebP(_) => false,
        }
    }

    /// Decodes an image that `is_deep`. Alpha is dropped.
    pub(in crate::vision) fn decode_deep(
        self,
        Header { size, orientation }: Header,
    ) -> Result<DeepImage> {
        let (channels, mut values) = match self {
            Self::Png(mut reader) => {
                let mut bytes = Vec::new();
                let stored = read_png(&mut reader, &mut bytes)?.color_type.samples();
                let channels = if stored < 3 { 1 } else { 3 };
                let mut values = Vec::with_capacity(channels * size[0] * size[1]);
                for pixel in bytes.chunks_exact(2 * stored) {
                    values.extend((0..channels).map(|channel| sample_at(pixel, channel, 16)));
                }
                (channels, values)
            }
            Self::Common(common) => match common.decode()? {
                image if image.color().has_color() => (3, image.into_rgb16().into_raw()),
                image => (1, image.into_luma16().into_raw()),
            },
            Self::MappedTiff(mut tiff) => (1, tiff.samples()?),
            Self::Jpeg(_) | Self::WebP(_) => unreachable!("these have 8 bits"),
        };
        match channels {
            1 => orientation.turn(&mut values, size),
            _ => orientation.turn(values.as_chunks_mut::<3>().0, size),
        }
        let size = orientation.axes(size);
        Ok(DeepImage {
            size,
            channels,
            values,
        })
    }
}
