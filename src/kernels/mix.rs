//! MixUp and CutMix, and their soft labels. Each image is mixed with the one before it.

use core::ffi::CStr;

use super::image::{Grid, Rectangle};
use super::kernel::{Columns, Kernel};
use super::memory::{Input, Output};
use super::number::{Kind, Level, Number, with_level};

/// The index of the image that another of a batch's `count` is mixed with.
#[inline(always)]
pub(crate) fn partner(image: usize, count: usize) -> usize {
    image.checked_sub(1).unwrap_or(count - 1)
}

/// A value of an image that keeps the share `own` of itself.
#[inline(always)]
pub(crate) fn blend(own: f32, value: f32, other: f32) -> f32 {
    own * value + (1.0 - own) * other
}

/// A class's share of such an image, given its label and its partner's.
#[inline(always)]
pub(crate) fn share_of(class: usize, own: f32, [label, other]: [usize; 2]) -> f32 {
    let is = |label| f32::from(u8::from(label == class));
    blend(own, is(label), is(other))
}

/// Its rows are those of all the images, and its columns are their pixels.
#[repr(C)]
pub(crate) struct Mix<'a> {
    pub(crate) pixels: Input<'a>,
    pub(crate) out: Output<'a>,
    pub(crate) images: usize,
    pub(crate) grid: Grid,
    /// CutMix takes this from the partner.
    pub(crate) pasted: Rectangle,
    pub(crate) own: f32,
    pub(crate) kind: Kind,
    pub(crate) is_mixup: bool,
}

impl Mix<'_> {
    #[inline(always)]
    fn write<T: Level>(&self, row: usize, columns: Columns) {
        let (grid, len) = (self.grid, self.grid.len());
        let (image, y) = (row / grid.height, row % grid.height);
        let [values, others] = [image, partner(image, self.images)]
            .map(|image| &self.pixels.values::<T::Stored>()[image * len..][..len]);
        let out = &self.out.cells()[image * len..][..len];
        for channel in 0..grid.channels {
            for x in columns.clone() {
                let at = grid.index(channel, x, y);
                out[at].set(if self.is_mixup {
                    T::narrow(blend(self.own, T::widen(values[at]), T::widen(others[at])))
                } else if self.pasted.locate(x, y).is_some() {
                    others[at]
                } else {
                    values[at]
                });
            }
        }
    }
}

impl Kernel for Mix<'_> {
    const NAME: &'static CStr = c"mix";

    fn size(&self) -> [usize; 2] {
        [self.images * self.grid.height, self.grid.width]
    }

    #[inline(always)]
    fn run(&self, row: usize, columns: Columns) {
        with_level!(self.kind, self.write(row, columns));
    }
}

#[repr(C)]
pub(crate) struct SoftLabels<'a> {
    pub(crate) labels: Input<'a>,
    pub(crate) out: Output<'a>,
    pub(crate) images: usize,
    pub(crate) classes: usize,
    pub(crate) own: f32,
    pub(crate) kind: Kind,
}

impl Kernel for SoftLabels<'_> {
    const NAME: &'static CStr = c"soft_labels";

    fn size(&self) -> [usize; 2] {
        [self.images, self.classes]
    }

    #[inline(always)]
    fn run(&self, image: usize, classes: Columns) {
        let labels = [image, partner(image, self.images)]
            .map(|image| Number::read(self.labels, self.kind, image).integer() as usize);
        let out = &self.out.cells()[image * self.classes..][..self.classes];
        classes.for_each(|class| out[class].set(share_of(class, self.own, labels)));
    }
}
