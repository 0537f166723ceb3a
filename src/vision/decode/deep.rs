//! Decodes images of more than 8 bits, and keeps 16.

use super::alpha::without_alpha;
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

    /// Decodes an image that `is_deep`.
    pub(in crate::vision) fn decode_deep(
        self,
        Header {
            size,
            orientation,
            background,
        }: Header,
    ) -> Result<DeepImage> {
        let (values, channels) = match self {
            Self::Png(mut reader) => {
                let mut bytes = Vec::new();
                let frame = read_png(&mut reader, &mut bytes)?;
                let values = bytes[..frame.buffer_size()].as_chunks().0.iter();
                let values = values.map(|&value| u16::from_be_bytes(value));
                (values.collect(), frame.color_type.samples())
            }
            Self::Common(common) => {
                let image = common.decode()?;
                match image.color().channel_count() {
                    1 => (image.into_luma16().into_raw(), 1),
                    2 => (image.into_luma_alpha16().into_raw(), 2),
                    3 => (image.into_rgb16().into_raw(), 3),
                    _ => (image.into_rgba16().into_raw(), 4),
                }
            }
            Self::MappedTiff(mut tiff) => tiff.samples()?,
            Self::Jpeg(_) | Self::WebP(_) => unreachable!("these have 8 bits"),
        };
        let (mut values, channels) = without_alpha(values, channels, background)?;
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
