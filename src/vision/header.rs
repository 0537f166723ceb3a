//! `ImageHeader`, what a file says of its image before any pixel is decoded.

use super::decode::{Decoder, contained};
use crate::error::Result;

/// An image's size and orientation. [`Decoder::header`] reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImageHeader {
    /// The number of rows that the decoder gives.
    pub height: usize,
    /// The number of columns that the decoder gives.
    pub width: usize,
    /// The file's EXIF orientation, from 1 to 8, whether or not the decoder applies it. It is 1 for
    /// an image that is stored upright, and from 5 to 8 for one that is stored on its side.
    pub orientation: u8,
}

impl Decoder {
    /// Reads the size and the orientation of a whole file's image, and decodes no pixel.
    ///
    /// The size is that of [`decode`](Self::decode). So it is the upright one, unless you have called
    /// [`ignore_orientation`](Self::ignore_orientation).
    ///
    /// ```
    /// let header = feedrail::vision::Decoder::new().header(b"P2 2 1 255 0 128\n")?;
    /// assert_eq!((header.height, header.width, header.orientation), (1, 2, 1));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A file that is empty, too large or of another format is a bad sample, as is one with a damaged
    /// header, and a JPEG or WebP that is cut short. Other damage shows only in a decode.
    pub fn header(&self, bytes: &[u8]) -> Result<ImageHeader> {
        let (header, _) = contained(|| self.apply_orientation().open(bytes))?;
        let [width, height] = match self.orients() {
            true => header.orientation.axes(header.size),
            false => header.size,
        };
        Ok(ImageHeader {
            height,
            width,
            orientation: header.orientation.code(),
        })
    }
}
