//! Writes the output. This last step pads, flips, normalises and lays out the values.

use std::ops::Range;

use super::Channel;
use super::planes::room;
use super::simd::Isa;
use crate::kernels::image::{Grid, luma};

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
    /// `planes` hold the format's channels, at the size of the target.
    pub(super) fn write<T: Channel>(
        &self,
        isa: Isa,
        planes: [&[u8]; 3],
        spare: &mut Vec<u8>,
        out: &mut [T],
    ) {
        isa.run(
            #[inline(always)]
            || match self.format.planes_and_step() {
                (_, 1) => self.write_planes(planes, spare, out),
                _ => self.write_pixels(planes, spare, out.as_chunks_mut().0),
            },
        );
    }

    #[inline(always)]
    fn write_planes<T: Channel>(&self, planes: [&[u8]; 3], spare: &mut Vec<u8>, out: &mut [T]) {
        let area = self.format.size[0] * self.format.size[1];
        for (channel, out) in out.chunks_exact_mut(area).enumerate() {
            let (plane, fill) = (planes[channel], self.fill[channel]);
            if T::IS_FLOAT {
                let placed = self.placed(plane, fill, room(spare, area));
                T::convert(placed, self.affines[channel], out);
            } else {
                self.place(plane, fill, bytemuck::cast_slice_mut(out));
            }
        }
    }

    #[inline(always)]
    fn write_pixels<T: Channel>(
        &self,
        planes: [&[u8]; 3],
        spare: &mut Vec<u8>,
        out: &mut [[T; 3]],
    ) {
        const CHUNK: usize = 256;
        let mut planes = planes;
        let spares = room(spare, 3 * out.len()).chunks_exact_mut(out.len());
        for ((plane, fill), spare) in planes.iter_mut().zip(self.fill).zip(spares) {
            *plane = self.placed(plane, fill, spare);
        }
        let mut values = [[T::zeroed(); CHUNK]; 3];
        for (out, first) in out.chunks_mut(CHUNK).zip((0..).step_by(CHUNK)) {
            for ((values, plane), affine) in values.iter_mut().zip(planes).zip(self.affines) {
                let bytes = &plane[first..][..out.len()];
                T::convert(bytes, affine, &mut values[..out.len()]);
            }
            for (at, pixel) in out.iter_mut().enumerate() {
                *pixel = [values[0][at], values[1][at], values[2][at]];
            }
        }
    }

    fn is_padded(&self) -> bool {
        self.target.each_ref().map(Range::len) != self.format.size
    }

    /// The padded and flipped plane, which is in `spare` if it differs from `plane`.
    #[inline(always)]
    fn placed<'a>(&self, plane: &'a [u8], fill: u8, spare: &'a mut [u8]) -> &'a [u8] {
        if !self.is_padded() && self.flips == [false; 2] {
            return plane;
        }
        self.place(plane, fill, spare);
        spare
    }

    /// Pads and flips a plane.
    #[inline(always)]
    fn place(&self, plane: &[u8], fill: u8, out: &mut [u8]) {
        let ([width, height], [columns, rows]) = (self.format.size, &self.target);
        if self.is_padded() {
            out.fill(fill);
        }
        if columns.is_empty() {
            return;
        }
        for (y, row) in rows.clone().zip(plane.chunks(columns.len())) {
            let y = if self.flips[1] { height - 1 - y } else { y };
            let line = &mut out[y * width..][..width];
            match self.flips[0] {
                true => mirror(row, &mut line[width - columns.end..width - columns.start]),
                false => copy(row, &mut line[columns.clone()]),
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

/// A short row is copied as two parts that overlap, which is faster than a call.
#[inline(always)]
fn copy(row: &[u8], out: &mut [u8]) {
    let len @ 16..=32 = row.len() else {
        return out.copy_from_slice(row);
    };
    out[..16].copy_from_slice(&row[..16]);
    out[len - 16..len].copy_from_slice(&row[len - 16..]);
}

/// Copies a row backwards. The last step overlaps the one before it, so a short row has no slow rest.
#[inline(always)]
fn mirror(row: &[u8], out: &mut [u8]) {
    let len @ 16.. = row.len() else {
        out.copy_from_slice(row);
        return out.reverse();
    };
    let mut step = |at: usize| {
        let bytes: u128 = bytemuck::pod_read_unaligned(&row[len - 16 - at..][..16]);
        out[at..][..16].copy_from_slice(&bytes.swap_bytes().to_ne_bytes());
    };
    step(0);
    (16..len - 16).step_by(16).for_each(&mut step);
    step(len - 16);
}
