//! Launches the kernel that finishes images, and `DeviceTensor::normalize`.

use crate::device::{DeviceTensor, Launcher, Transfer, Upload};
use crate::error::{Error, Result};
use crate::kernels::image::{Finish, Grid, Recipe};
use crate::tensor::{Buffers, Collate, Tensor};
use crate::vision::write::Format;
use crate::vision::{Channel, Layout, Transform};

/// The bytes that a batch is made of, and what was drawn for each image.
pub(super) struct Source<'a> {
    pub(super) pixels: &'a DeviceTensor<u8>,
    pub(super) grid: Grid,
    /// Which of the images make the batch, and the words of their placements. Without these, all
    /// of them do, where they are.
    pub(super) chosen: Option<[&'a DeviceTensor<u32>; 2]>,
    pub(super) erasures: Option<&'a DeviceTensor<u32>>,
}

impl Source<'_> {
    pub(super) fn finish<T: Channel>(
        self,
        recipe: Recipe,
        launcher: &Launcher<'_>,
    ) -> Result<DeviceTensor<T>> {
        let [indices, placements] = [0, 1].map(|list| self.chosen.map(|chosen| chosen[list]));
        let images = indices.map_or(self.pixels.shape()[0], DeviceTensor::len);
        let shape = [&[images][..], &Format::from(recipe.to).shape()].concat();
        launcher.make(&shape, |out| {
            launcher.run(Finish {
                pixels: launcher.input(self.pixels)?,
                indices: launcher.optional(indices)?,
                placements: launcher.optional(placements)?,
                erasures: launcher.optional(self.erasures)?,
                out,
                images,
                from: self.grid,
                recipe,
                kind: T::KIND,
            })
        })
    }
}

/// What the host has decided for one image, and a device is to carry out.
#[derive(Clone, Debug, Default)]
pub(super) struct Order {
    pub(super) recipe: Recipe,
    /// The words of an erasure, if the transform erases any images.
    pub(super) erasure: Option<[u32; 6]>,
}

/// The orders of a batch.
#[derive(Debug)]
pub(super) struct Orders {
    pub(super) recipe: Recipe,
    erasures: Option<Tensor<u32>>,
}

impl Orders {
    pub(super) fn collate<'a>(
        orders: impl ExactSizeIterator<Item = &'a Order> + Clone,
        buffers: &Buffers,
    ) -> Result<Self> {
        let first = orders.clone().next().cloned().unwrap_or_default();
        let is_alike = |order: &Order| {
            order.recipe == first.recipe && order.erasure.is_some() == first.erasure.is_some()
        };
        if !orders.clone().all(is_alike) {
            return Err(Error::config(
                "a device finishes all images of a batch alike, but these differ in size, layout, \
                 fill, `normalize` or `random_erasing`; use `augment` for them",
            ));
        }
        let erasures = orders.map(|order| order.erasure.as_ref().unwrap_or(&[0; 6]));
        Ok(Self {
            recipe: first.recipe,
            erasures: (first.erasure.map(|_| Collate::collate(erasures, buffers))).transpose()?,
        })
    }

    pub(super) fn erasures(&mut self, to: &mut Upload<'_>) -> Result<Option<DeviceTensor<u32>>> {
        let erasures = self.erasures.as_mut();
        erasures.map(|erasures| erasures.transfer(to)).transpose()
    }
}

/// # With the `vision` feature
impl DeviceTensor<u8> {
    /// Turns a batch of images into floats on the device, as [`Transform::normalize`] does on the
    /// host, and lays them out anew.
    ///
    /// It is for bytes that come from no transform, such as an array's. For those that do, use
    /// [`augment_deferred`](crate::Pipeline::augment_deferred). The images have one channel or
    /// three, and a batch of shape `[n, height, width]` has one. It runs where a
    /// [`cast`](Self::cast) does.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use feedrail::vision::Layout;
    ///
    /// let red = Device::auto()?.upload(Tensor::from_vec([255u8, 0, 0].repeat(2), &[1, 1, 2, 3])?)?;
    /// let floats = red.normalize::<f32>([0.5; 3], [0.5; 3], Layout::Hwc, Layout::Chw)?;
    /// assert_eq!(floats.shape(), [1, 3, 1, 2]);
    /// assert_eq!(floats.readback()?.blocking_wait()?[2..], [-1.0; 4]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the shape does not have the layout `from`, or as for `Transform::normalize`.
    pub fn normalize<T: Channel>(
        &self,
        mean: [f32; 3],
        std: [f32; 3],
        from: Layout,
        to: Layout,
    ) -> Result<DeviceTensor<T>> {
        let format = match *self.shape() {
            [_, height, width] => Format::of(&[1, 1, height, width], Layout::Chw),
            _ => Format::of(self.shape(), from),
        };
        let Some(format) = format.filter(|format| matches!(format.channels, 1 | 3)) else {
            return Err(Error::config(format!(
                "{:?} is no batch of images with one channel or three in the layout {from:?}",
                self.shape()
            )));
        };
        let [width, height] = format.size;
        let transform = (Transform::resize(height, width).normalize(mean, std)).layout(to);
        let transform = match format.channels {
            1 => transform.one_channel(),
            _ => transform,
        };
        transform.check::<T>()?;
        let source = Source {
            pixels: self,
            grid: format.into(),
            chosen: None,
            erasures: None,
        };
        source.finish(transform.recipe(), &Launcher::after(self))
    }
}
