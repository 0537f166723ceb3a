//! Decodes a segmentation mask to the ids that it stores.

use super::samples::sample_at;
use super::{Body, Decoder, Header, contained, read_png};
use crate::error::{Error, Result, bad_sample};
use crate::tensor::{Element, Tensor};

impl Decoder {
    /// Decodes a palette or grey PNG to its class ids, of shape `[height, width]`.
    ///
    /// An id is the index into the palette, or the grey value as it is stored, at any depth. Give
    /// the result to [`Geometry::mask`](crate::vision::Geometry::mask).
    ///
    /// # Errors
    ///
    /// As for [`decode`](Self::decode). So is a file of another format, a PNG with colours in place
    /// of ids, and an id that `T` cannot hold.
    pub fn decode_mask<T: Element + TryFrom<u16>>(&self, bytes: &[u8]) -> Result<Tensor<T>> {
        // In a pipeline, the place of an error is the photo's file.
        let of_mask =
            |error: Error| Error::new(error.kind(), format!("the mask cannot be decoded: {error}"));
        contained(|| {
            let opened = self
                .open_with(bytes, png::Transformations::IDENTITY)
                .map_err(of_mask)?;
            let (
                Header {
                    size, orientation, ..
                },
                Body::Png(mut reader),
            ) = opened
            else {
                return Err(bad_sample(
                    "a mask must be a palette or grey PNG, and this is no PNG",
                ));
            };
            let mut rows = Vec::new();
            let frame = read_png(&mut reader, &mut rows).map_err(of_mask)?;
            let (samples, bits) = (frame.color_type.samples(), frame.bit_depth as usize);
            let mut ids = Vec::with_capacity(size[0] * size[1]);
            for row in rows.chunks_exact(frame.line_size) {
                for first in (0..size[0]).map(|x| x * samples) {
                    // Some tools save a grey mask as RGB.
                    let id = sample_at(row, first, bits);
                    if samples >= 3 && (1..3).any(|at| sample_at(row, first + at, bits) != id) {
                        return Err(bad_sample(
                            "the mask has colours, not class ids; map the pixels of `Decoder::decode` to ids",
                        ));
                    }
                    ids.push(T::try_from(id).map_err(|_| {
                        let name = std::any::type_name::<T>();
                        bad_sample(format!(
                            "the mask has the id {id}, which does not fit in {name}"
                        ))
                    })?);
                }
            }
            orientation.turn(&mut ids, size);
            let [width, height] = orientation.axes(size);
            Tensor::from_vec(ids, &[height, width])
        })
    }
}
