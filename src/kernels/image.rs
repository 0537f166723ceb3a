//! Finishes images of bytes: pads, crops, flips, normalises, erases and lays them out, in one pass.

use core::ffi::CStr;
use core::ops::Range;

use super::kernel::{Columns, Kernel};
use super::memory::{Input, Output};
use super::number::{Kind, Level, round, with_level};
use super::random::noise;

/// A byte as a float, with a channel's gain and bias.
#[inline(always)]
pub(crate) fn scale(byte: u8, [gain, bias]: [f32; 2]) -> f32 {
    gain * f32::from(byte) + bias
}

/// A JPEG's luma. Written this way, it leaves a grey pixel exactly as it is.
#[inline(always)]
pub(crate) fn luma([red, green, blue]: [f32; 3]) -> f32 {
    green + 0.299 * (red - green) + 0.114 * (blue - green)
}

/// The size and the layout of an image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(crate) struct Grid {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) channels: usize,
    /// Whether each channel is a plane of its own.
    pub(crate) is_planar: bool,
}

impl Grid {
    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.width * self.height * self.channels
    }

    #[inline(always)]
    pub(crate) fn index(self, channel: usize, x: usize, y: usize) -> usize {
        match self.is_planar {
            true => (channel * self.height + y) * self.width + x,
            false => (y * self.width + x) * self.channels + channel,
        }
    }
}

/// Some columns and rows of an image.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Rectangle {
    pub(crate) left: u32,
    pub(crate) top: u32,
    pub(crate) width: u32,
    pub(crate) height: u32,
}

impl Rectangle {
    pub(crate) fn new([columns, rows]: [Range<usize>; 2]) -> Self {
        Self {
            left: columns.start as u32,
            top: rows.start as u32,
            width: columns.len() as u32,
            height: rows.len() as u32,
        }
    }

    pub(crate) fn ranges(self) -> [Range<usize>; 2] {
        [(self.left, self.width), (self.top, self.height)]
            .map(|(start, len)| start as usize..(start + len) as usize)
    }

    /// A pixel's place in the rectangle, if it lies inside.
    #[inline(always)]
    pub(crate) fn locate(self, x: usize, y: usize) -> Option<[usize; 2]> {
        let x = x.wrapping_sub(self.left as usize);
        let y = y.wrapping_sub(self.top as usize);
        (x < self.width as usize && y < self.height as usize).then_some([x, y])
    }
}

/// One image's draw of random erasing. The default erases nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Erasure {
    pub(crate) rectangle: Rectangle,
    /// The state of the generator that its noise comes from.
    pub(crate) state: u64,
}

impl Erasure {
    pub(crate) fn to_words(self) -> [u32; 6] {
        let (area, [low, high]) = (self.rectangle, [self.state, self.state >> 32]);
        let [left, top, width, height] = [area.left, area.top, area.width, area.height];
        [left, top, width, height, low as u32, high as u32]
    }

    #[inline(always)]
    fn from_words([left, top, width, height, low, high]: [u32; 6]) -> Self {
        Self {
            rectangle: Rectangle {
                left,
                top,
                width,
                height,
            },
            state: u64::from(high) << 32 | u64::from(low),
        }
    }
}

/// How one image is padded, cropped and flipped.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Placement {
    /// The source's column and row at the output's first pixel, before any flip. Whatever lies
    /// outside the source is padding.
    pub(crate) corner: [i32; 2],
    pub(crate) flips: [bool; 2],
}

impl Placement {
    pub(crate) fn to_words(self) -> [u32; 3] {
        let [left, top] = self.corner.map(i32::cast_unsigned);
        let flips = u32::from(self.flips[0]) | u32::from(self.flips[1]) << 1;
        [left, top, flips]
    }

    #[inline(always)]
    fn from_words([left, top, flips]: [u32; 3]) -> Self {
        Self {
            corner: [left.cast_signed(), top.cast_signed()],
            flips: [flips & 1 != 0, flips & 2 != 0],
        }
    }

    /// The source's column or row for one of the output's `len`. In the padding, it is too large.
    #[inline(always)]
    fn source(self, axis: usize, at: usize, len: usize) -> usize {
        let at = if self.flips[axis] { len - 1 - at } else { at };
        at.wrapping_add_signed(self.corner[axis] as isize)
    }
}

/// What is the same for every image of a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Recipe {
    pub(crate) to: Grid,
    /// Each channel's gain and bias.
    pub(crate) affines: [[f32; 2]; 3],
    /// The colour of padding.
    pub(crate) fill: [u8; 3],
    /// Whether an erased rectangle gets noise, and else the value that it gets.
    pub(crate) erases_with_noise: bool,
    pub(crate) erased: f32,
}

/// Its rows are those of all the output's images, and its columns are their pixels.
#[repr(C)]
pub(crate) struct Finish<'a> {
    pub(crate) pixels: Input<'a>,
    /// Each image's number among the source's, as a `u32`. If there are none, it has its own.
    pub(crate) indices: Input<'a>,
    /// The words of each image's [`Placement`], or none.
    pub(crate) placements: Input<'a>,
    /// The words of each image's [`Erasure`], or none.
    pub(crate) erasures: Input<'a>,
    pub(crate) out: Output<'a>,
    pub(crate) images: usize,
    pub(crate) from: Grid,
    pub(crate) recipe: Recipe,
    pub(crate) kind: Kind,
}

impl Finish<'_> {
    #[inline(always)]
    fn write<T: Level>(&self, row: usize, columns: Columns) {
        let (from, to) = (self.from, self.recipe.to);
        let (image, y) = (row / to.height, row % to.height);
        let index = self.indices.values::<u32>().get(image);
        let index = index.map_or(image, |&index| index as usize);
        let placement = self.placements.values().get(image).unwrap_or(&[0; 3]);
        let placement = Placement::from_words(*placement);
        let erasure = self.erasures.values().get(image).unwrap_or(&[0; 6]);
        let erasure = Erasure::from_words(*erasure);
        let pixels = &self.pixels.values()[index * from.len()..][..from.len()];
        let out = &self.out.cells()[image * to.len()..][..to.len()];
        let source_y = placement.source(1, y, to.height);
        for channel in 0..to.channels {
            // An output of bytes takes them as they are.
            let affine = match self.kind {
                Kind::U8 => [1.0, 0.0],
                _ => self.recipe.affines[channel],
            };
            let fill = self.recipe.fill[channel];
            for x in columns.clone() {
                let source_x = placement.source(0, x, to.width);
                let read = |channel| -> u8 { pixels[from.index(channel, source_x, source_y)] };
                let value = match erasure.rectangle.locate(x, y) {
                    Some(inside) => self.erased(erasure, channel, inside),
                    None if source_x >= from.width || source_y >= from.height => {
                        scale(fill, affine)
                    }
                    None if to.channels == from.channels => scale(read(channel), affine),
                    None => scale(round(luma([0, 1, 2].map(read).map(f32::from))), affine),
                };
                out[to.index(channel, x, y)].set(T::narrow(value));
            }
        }
    }

    /// The noise of a rectangle is drawn in the order in which its values lie in the output.
    #[inline(always)]
    fn erased(&self, erasure: Erasure, channel: usize, [x, y]: [usize; 2]) -> f32 {
        if !self.recipe.erases_with_noise {
            return self.recipe.erased;
        }
        let rectangle = Grid {
            width: erasure.rectangle.width as usize,
            height: erasure.rectangle.height as usize,
            ..self.recipe.to
        };
        noise(erasure.state, rectangle.index(channel, x, y) as u64)
    }
}

impl Kernel for Finish<'_> {
    const NAME: &'static CStr = c"finish";

    fn size(&self) -> [usize; 2] {
        [self.images * self.recipe.to.height, self.recipe.to.width]
    }

    #[inline(always)]
    fn run(&self, row: usize, columns: Columns) {
        with_level!(self.kind, self.write(row, columns));
    }
}
