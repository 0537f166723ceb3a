//! Writes the output row by row. This last step converts colours, flips, normalises and lays out
//! the values.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::colour::rgb;
use super::geometry::Span;
use super::render::Renderer;
use crate::tensor::Element;

/// The order of an image's dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Channels, height, width.
    Chw,
    /// Height, width, channels.
    Hwc,
}

/// A type that images can be delivered as: `u8` from 0 to 255, or `f32`, `f16` or `bf16`
/// from 0 to 1 before normalising. This trait is sealed.
pub trait Channel: Element + sealed::Convert {}

mod sealed {
    pub trait Convert: Sized {
        const IS_FLOAT: bool = true;

        /// Writes `gain * byte + bias`, if this is a float.
        fn convert(bytes: &[u8], affine: [f32; 2], out: &mut [Self]);
    }
}

impl Channel for u8 {}
impl sealed::Convert for u8 {
    const IS_FLOAT: bool = false;

    #[inline(always)]
    fn convert(bytes: &[u8], _: [f32; 2], out: &mut [u8]) {
        out.copy_from_slice(bytes);
    }
}

impl Channel for f32 {}
impl sealed::Convert for f32 {
    #[inline(always)]
    fn convert(bytes: &[u8], affine: [f32; 2], out: &mut [f32]) {
        scale(bytes, affine, out);
    }
}

macro_rules! halves {
    ($($half:ty)*) => {$(
        impl Channel for $half {}
        impl sealed::Convert for $half {
            #[inline(always)]
            fn convert(bytes: &[u8], affine: [f32; 2], out: &mut [Self]) {
                let mut floats = [0.0; 256];
                for (bytes, out) in bytes.chunks(256).zip(out.chunks_mut(256)) {
                    scale(bytes, affine, &mut floats);
                    out.convert_from_f32_slice(&floats[..bytes.len()]);
                }
            }
        }
    )*};
}

halves!(f16 bf16);

#[inline(always)]
fn scale(bytes: &[u8], affine: [f32; 2], out: &mut [f32]) {
    for (out, &byte) in out.iter_mut().zip(bytes) {
        *out = affine[0] * f32::from(byte) + affine[1];
    }
}

/// Fills `rgb` from one row of the planes.
#[inline(always)]
fn colour(row: [&[u8]; 3], is_ycbcr: bool, [red, green, blue]: [&mut [u8]; 3]) {
    if !is_ycbcr {
        for (out, plane) in [red, green, blue].into_iter().zip(row) {
            out.copy_from_slice(plane);
        }
        return;
    }
    let (outs, [luma, blueness, redness]) = (red.iter_mut().zip(green).zip(blue), row);
    for (((red, green), blue), ((&y, &cb), &cr)) in outs.zip(luma.iter().zip(blueness).zip(redness))
    {
        [*red, *green, *blue] = rgb([y, cb, cr]);
    }
}

pub(super) struct Output {
    pub(super) size: [usize; 2],
    pub(super) layout: Layout,
    pub(super) is_flipped: bool,
    pub(super) affines: [[f32; 2]; 3],
}

impl Output {
    pub(super) fn write<T: Channel>(&self, rendered: &Renderer, spans: &[Span; 2], out: &mut [T]) {
        rendered.isa.run(
            #[inline(always)]
            || self.write_rows(rendered, spans, out),
        );
    }

    #[inline(always)]
    fn write_rows<T: Channel>(
        &self,
        rendered: &Renderer,
        [columns, rows]: &[Span; 2],
        out: &mut [T],
    ) {
        let ([width, height], columns) = (self.size, &columns.target);
        let mut rgb = [(); 3].map(|()| vec![0; width]);
        let mut converted: Vec<T> = bytemuck::zeroed_vec(width);
        for y in 0..height {
            let has_pixels = rows.target.contains(&y) && !columns.is_empty();
            if !has_pixels || columns.len() < width {
                rgb.iter_mut().for_each(|row| row.fill(0));
            }
            if has_pixels {
                let row = rendered.planes.each_ref().map(|plane| {
                    &plane[(y - rows.target.start) * columns.len()..][..columns.len()]
                });
                colour(
                    row,
                    rendered.is_ycbcr,
                    rgb.each_mut().map(|row| &mut row[columns.clone()]),
                );
            }
            for (channel, (row, affine)) in rgb.iter_mut().zip(self.affines).enumerate() {
                if self.is_flipped {
                    row.reverse();
                }
                match self.layout {
                    Layout::Chw => T::convert(
                        row,
                        affine,
                        &mut out[(channel * height + y) * width..][..width],
                    ),
                    Layout::Hwc => {
                        T::convert(row, affine, &mut converted);
                        let pixels = out[3 * y * width..].as_chunks_mut::<3>().0;
                        pixels
                            .iter_mut()
                            .zip(&converted)
                            .for_each(|(pixel, &value)| pixel[channel] = value);
                    }
                }
            }
        }
    }
}
