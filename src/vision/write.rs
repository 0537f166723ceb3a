//! Writes the output row by row. This last step converts colours, pads, flips, normalises and lays
//! out the values.

use std::ops::Range;

use super::Channel;
use super::colour::rgb;
use super::simd::Isa;
use crate::kernels::image::{Grid, luma};
use crate::kernels::number::round;

/// The order of an image's dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Channels, height, width.
    Chw,
    /// Height, width, channels.
    Hwc,
}

/// The size and the layout of one image in a tensor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Format {
    /// The width and height.
    pub(super) size: [usize; 2],
    pub(super) channels: usize,
    pub(super) layout: Layout,
}

impl From<Format> for Grid {
    fn from(format: Format) -> Self {
        Self {
            width: format.size[0],
            height: format.size[1],
            channels: format.channels,
            is_planar: format.layout == Layout::Chw,
        }
    }
}

impl From<Grid> for Format {
    fn from(grid: Grid) -> Self {
        Self {
            size: [grid.width, grid.height],
            channels: grid.channels,
            layout: match grid.is_planar {
                true => Layout::Chw,
                false => Layout::Hwc,
            },
        }
    }
}

impl Format {
    /// The format of each image of a batch, if that has four dimensions.
    pub(super) fn of(batch: &[usize], layout: Layout) -> Option<Self> {
        let ((Layout::Chw, &[_, channels, height, width])
        | (Layout::Hwc, &[_, height, width, channels])) = (layout, batch)
        else {
            return None;
        };
        Some(Self {
            size: [width, height],
            channels,
            layout,
        })
    }

    pub(super) fn shape(self) -> [usize; 3] {
        let [width, height] = self.size;
        match self.layout {
            Layout::Chw => [self.channels, height, width],
            Layout::Hwc => [height, width, self.channels],
        }
    }

    /// How many planes it has, and how many values a pixel has in each.
    pub(super) fn planes_and_step(self) -> (usize, usize) {
        match self.layout {
            Layout::Chw => (self.channels, 1),
            Layout::Hwc => (1, self.channels),
        }
    }

    /// The stretches of values that make up these columns and rows.
    pub(super) fn stretches(
        self,
        [columns, rows]: [Range<usize>; 2],
    ) -> impl Iterator<Item = Range<usize>> {
        let [width, height] = self.size;
        let (planes, step) = self.planes_and_step();
        let lines = (0..planes)
            .flat_map(move |plane| rows.clone().map(move |y| (plane * height + y) * width));
        lines.map(move |line| step * (line + columns.start)..step * (line + columns.end))
    }
}

pub(super) struct Output {
    pub(super) format: Format,
    /// The columns and rows that are not padding, before any flip.
    pub(super) target: [Range<usize>; 2],
    pub(super) fill: [u8; 3],
    /// Whether each axis is reversed.
    pub(super) flips: [bool; 2],
    /// Each channel's gain and bias.
    pub(super) affines: [[f32; 2]; 3],
}

impl Output {
    /// `planes` have the size of the target.
    pub(super) fn write<T: Channel>(
        &self,
        isa: Isa,
        planes: [&[u8]; 3],
        is_ycbcr: bool,
        out: &mut [T],
    ) {
        isa.run(
            #[inline(always)]
            || self.write_rows(planes, is_ycbcr, out),
        );
    }

    #[inline(always)]
    fn write_rows<T: Channel>(&self, planes: [&[u8]; 3], is_ycbcr: bool, out: &mut [T]) {
        let Format {
            size: [width, height],
            channels,
            layout,
        } = self.format;
        let [columns, rows] = &self.target;
        let mut lines = [(); 3].map(|()| vec![0; width]);
        let mut converted: Vec<T> = bytemuck::zeroed_vec(width);
        for y in 0..height {
            let has_pixels = rows.contains(&y) && !columns.is_empty();
            if !has_pixels || columns.len() < width {
                lines
                    .iter_mut()
                    .zip(self.fill)
                    .for_each(|(line, fill)| line.fill(fill));
            }
            if has_pixels {
                let row =
                    planes.map(|plane| &plane[(y - rows.start) * columns.len()..][..columns.len()]);
                colour(
                    row,
                    is_ycbcr,
                    channels,
                    lines.each_mut().map(|line| &mut line[columns.clone()]),
                );
            }
            let y = if self.flips[1] { height - 1 - y } else { y };
            for (channel, (line, affine)) in
                lines[..channels].iter_mut().zip(self.affines).enumerate()
            {
                if self.flips[0] {
                    line.reverse();
                }
                if layout == Layout::Chw || channels == 1 {
                    T::convert(
                        line,
                        affine,
                        &mut out[(channel * height + y) * width..][..width],
                    );
                    continue;
                }
                T::convert(line, affine, &mut converted);
                let pixels = out[3 * y * width..].as_chunks_mut::<3>().0;
                for (pixel, &value) in pixels.iter_mut().zip(&converted) {
                    pixel[channel] = value;
                }
            }
        }
    }

    /// Writes one pixel, at this column and row before any flip. Its values run from 0 to 255.
    pub(super) fn write_pixel<T: Channel>(
        &self,
        at: [usize; 2],
        mut pixel: [f32; 3],
        out: &mut [T],
    ) {
        let Format { size, channels, .. } = self.format;
        let [x, y] = [0, 1].map(|axis| {
            if self.flips[axis] {
                size[axis] - 1 - at[axis]
            } else {
                at[axis]
            }
        });
        if channels == 1 {
            pixel[0] = luma(pixel);
        }
        for (channel, [gain, bias]) in self.affines.into_iter().take(channels).enumerate() {
            let index = Grid::from(self.format).index(channel, x, y);
            out[index] = T::from_float(gain * pixel[channel] + bias);
        }
    }
}

/// Fills the first `channels` of `out` from one row of the planes.
#[inline(always)]
fn colour(row: [&[u8]; 3], is_ycbcr: bool, channels: usize, out: [&mut [u8]; 3]) {
    let pixels = row[0]
        .iter()
        .zip(row[1])
        .zip(row[2])
        .map(|((&a, &b), &c)| [a, b, c]);
    match (is_ycbcr, channels, out) {
        (true, 3, [red, green, blue]) => {
            for (((red, green), blue), pixel) in red.iter_mut().zip(green).zip(blue).zip(pixels) {
                [*red, *green, *blue] = rgb(pixel);
            }
        }
        (false, 1, [grey, ..]) => {
            for (grey, pixel) in grey.iter_mut().zip(pixels) {
                *grey = round(luma(pixel.map(f32::from)));
            }
        }
        (.., out) => {
            for (out, plane) in out.into_iter().zip(row).take(channels) {
                out.copy_from_slice(plane);
            }
        }
    }
}
