//! `Image`, which holds decoded pixels, and the other inputs that a transform accepts.

use std::fmt;

use bytes::Bytes;

use super::decode::{Body, Decoder, Header, contained};
use super::orientation::Orientation;
use crate::error::{Error, Result};
use crate::tensor::{Buffers, Collate, Ragged, Shape, Tensor};

/// A decoded, upright image: rows of red, green and blue bytes. Clones share the pixels.
#[derive(Clone, Eq)]
pub struct Image {
    pub(super) size: [usize; 2],
    /// Its size before a cache shrank it. Crops are chosen at this size, so shrinking does not
    /// change them.
    pub(super) full_size: [usize; 2],
    pub(super) pixels: Bytes,
    /// The decoder of the cache that it came through.
    pub(super) cached_with: Option<Decoder>,
    pub(super) doubts: Doubts,
}

/// What decoding does to a file that the program has not asked for, and that may matter later.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Doubts {
    /// How EXIF turns it. Its labels may have been made for it either way up.
    pub(super) turn: Option<Orientation>,
    /// Whether it has 16 bits, which an `Image` and steps round to 8.
    pub(super) is_deep: bool,
}

impl Doubts {
    pub(super) fn of(decoder: &Decoder, header: Header, body: &Body<'_>) -> Self {
        let turn = Some(header.orientation).filter(|&turn| turn != Orientation::default());
        let is_deep = body.is_deep();
        Self { turn, is_deep }.settled_by(decoder)
    }

    /// Leaves out what the program has said through `decoder`.
    pub(super) fn settled_by(self, decoder: &Decoder) -> Self {
        Self {
            turn: self.turn.filter(|_| !decoder.has_stated_orientation()),
            is_deep: self.is_deep && !decoder.rounds,
        }
    }
}

impl PartialEq for Image {
    fn eq(&self, other: &Self) -> bool {
        (self.size, self.full_size, &self.pixels) == (other.size, other.full_size, &other.pixels)
    }
}

impl Image {
    /// Takes pixels that are decoded already, such as CIFAR's.
    ///
    /// # Errors
    ///
    /// If there are not exactly three bytes for each pixel, or there is no pixel.
    pub fn from_rgb(height: usize, width: usize, pixels: impl Into<Bytes>) -> Result<Self> {
        let (pixels, size) = (pixels.into(), [width, height]);
        if pixels.is_empty() || crate::tensor::volume(&[width, height, 3]) != Some(pixels.len()) {
            return Err(Error::config(format!(
                "{} bytes are no RGB image of height {height} and width {width}",
                pixels.len()
            )));
        }
        Ok(Self {
            size,
            full_size: size,
            pixels,
            cached_with: None,
            doubts: Doubts::default(),
        })
    }

    pub(super) fn decode(header: Header, body: Body<'_>) -> Result<Self> {
        let (mut pixels, orientation) = (Vec::new(), header.orientation);
        let size = body.decode(header, &mut pixels, 1)?;
        pixels.truncate(size[0] * size[1] * 3);
        pixels.shrink_to_fit();
        orientation.turn(pixels.as_chunks_mut::<3>().0, size);
        let [width, height] = orientation.axes(size);
        Self::from_rgb(height, width, pixels)
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.size[0]
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.size[1]
    }

    /// The pixels, row by row.
    pub fn pixels(&self) -> &[[u8; 3]] {
        self.pixels.as_chunks().0
    }
}

impl Decoder {
    /// Decodes a whole image. Alpha is dropped, and 16 bits are scaled to 8. A transform to floats
    /// refuses an image that has lost bits so, unless you call
    /// [`round_to_8_bits`](Self::round_to_8_bits).
    ///
    /// # Errors
    ///
    /// A file that is empty, cut, damaged, too large or of another format is a bad sample.
    pub fn decode(&self, bytes: &[u8]) -> Result<Image> {
        contained(|| {
            let (header, body) = self.open(bytes)?;
            let doubts = Doubts::of(self, header, &body);
            Image::decode(header, body).map(|image| Image { doubts, ..image })
        })
    }
}

/// Images of one size collate to bytes of shape `[n, height, width, 3]`.
///
/// That is an error for one that has lost what a transform would heed: the size that a cache shrank
/// it from, or 16 bits without [`Decoder::round_to_8_bits`].
impl Collate for Image {
    type Batch = Tensor<u8>;

    fn collate<'a>(
        images: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Tensor<u8>> {
        let shape = |[width, height]: [usize; 2]| Shape::from_slice(&[height, width, 3]);
        let size = images.clone().next().map_or([0; 2], |first| first.size);
        let mut batch = buffers.tensor(&[&[images.len()], &shape(size)[..]].concat())?;
        for (row, image) in images.enumerate() {
            if image.size != size {
                return Err(Ragged::error(row, shape(image.size), shape(size)));
            }
            if image.doubts.is_deep || image.full_size != size {
                return Err(Error::config(
                    "an image that had 16 bits, or that `max_side` shrank, cannot be collated as it \
                     is; set `Decoder::round_to_8_bits`, or resize it with a transform",
                ));
            }
            batch[row * image.pixels.len()..][..image.pixels.len()].copy_from_slice(&image.pixels);
        }
        Ok(batch)
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({}×{})", self.width(), self.height())
    }
}

/// What a [`Transform`](super::Transform) takes: an [`Image`], or a file's bytes as
/// [`Bytes`], a `Vec<u8>` or a slice. This trait is sealed.
pub trait ImageSource {
    #[doc(hidden)]
    fn content(&self) -> Content<'_>;
}

#[derive(Debug)]
pub enum Content<'a> {
    Encoded(&'a [u8]),
    Decoded(&'a Image),
}

impl ImageSource for Image {
    fn content(&self) -> Content<'_> {
        Content::Decoded(self)
    }
}

macro_rules! encoded {
    ($($bytes:ty),*) => {$(
        impl ImageSource for $bytes {
            fn content(&self) -> Content<'_> {
                Content::Encoded(self)
            }
        }
    )*};
}

encoded!(Bytes, Vec<u8>, [u8]);
