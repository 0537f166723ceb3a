//! `augment_deferred`, which leaves a transform's last steps to `to_device`.

use std::marker::PhantomData;

use super::finish::{Order, Orders, Source};
use crate::device::{DeviceTensor, Transfer, Upload};
use crate::error::Result;
use crate::kernels::image::Erasure;
use crate::pipeline::{Filled, Pipeline};
use crate::protocol::Stage;
use crate::stages::{RowAllocator, SampleRows, WithRng};
use crate::tensor::{Buffers, Collate, Row, Tensor};
use crate::vision::{Channel, ImageSource, Transform};

/// # With the `vision` feature, before `to_device`
impl<S: Stage<Item = (I, L)>, I: ImageSource + Send + 'static, L: Send + 'static> Pipeline<S> {
    /// Like [`augment`](Self::augment), but the batch is uploaded as bytes, which are a quarter of
    /// its `f32`s. [`to_device`](Self::to_device) or `scatter` must follow, and normalises and erases
    /// on the device.
    ///
    /// The result is that of `augment` to the bit, and so are the checkpoints. Only an image of 16
    /// bits differs: it is a bad sample for floats, unless the decoder may
    /// [round it](crate::vision::Decoder::round_to_8_bits).
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use feedrail::vision::{Erasing, Image, Transform};
    ///
    /// let photos = InMemory::new(vec![(Image::from_rgb(9, 9, vec![77; 243])?, 0u32); 4]);
    /// let transform = Transform::random_resized_crop(8).normalize_for_imagenet()
    ///     .random_erasing(Erasing::new(0.5).noise());
    /// let mut on_host = photos.clone().pipeline().augment::<f32>(transform.clone()).batch(4).collate();
    /// let mut on_device = photos.pipeline().augment_deferred::<f32>(transform).batch(4).collate()
    ///     .to_device(&Device::auto()?);
    /// let (images, _labels) = on_device.blocking_next().unwrap()?;
    /// assert_eq!(images.readback()?.blocking_wait()?, on_host.blocking_next().unwrap()?.0);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn augment_deferred<T: Channel>(
        self,
        transform: Transform,
    ) -> Pipeline<Filled<WithRng<S>, DeferredImage<T>, L>> {
        let (recipe, to_bytes) = (transform.recipe(), transform.before_floats());
        let shapes = vec![transform.shape()[..].into()];
        self.checked(transform.check::<T>())
            .with_rng()
            .par_fill_rows(
                shapes,
                move |((image, label), mut rng), row: &mut DeferredImage<T>| {
                    to_bytes.apply_before::<T>(&image, &mut rng, row.bytes.values_mut())?;
                    let erasure = transform.draw_erasure(&mut rng).map(Erasure::to_words);
                    row.order = Order { recipe, erasure };
                    crate::ok(label)
                },
            )
            .named("augment")
    }
}

/// An image from [`augment_deferred`](Pipeline::augment_deferred), which is still bytes.
#[derive(Debug)]
pub struct DeferredImage<T> {
    bytes: Row<u8>,
    order: Order,
    output: PhantomData<T>,
}

/// A batch of [`DeferredImage`]s. `to_device` makes a `DeviceTensor<T>` of it.
#[derive(Debug)]
pub struct DeferredImages<T> {
    bytes: Tensor<u8>,
    orders: Orders,
    output: PhantomData<T>,
}

impl<T: Channel> SampleRows for DeferredImage<T> {
    type Element = u8;

    fn take(allocators: &mut [RowAllocator<u8>]) -> Result<Self> {
        Ok(Self {
            bytes: Row::take(allocators)?,
            order: Order::default(),
            output: PhantomData,
        })
    }
}

impl<T: Channel> Collate for DeferredImage<T> {
    type Batch = DeferredImages<T>;

    fn collate<'a>(
        images: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        Ok(DeferredImages {
            orders: Orders::collate(images.clone().map(|image| &image.order), buffers)?,
            bytes: Collate::collate(images.map(|image| &image.bytes), buffers)?,
            output: PhantomData,
        })
    }
}

impl<T: Channel> Transfer for DeferredImages<T> {
    type OnDevice = DeviceTensor<T>;

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<DeviceTensor<T>> {
        let (pixels, erasures) = (self.bytes.transfer(to)?, self.orders.erasures(to)?);
        let source = Source {
            pixels: &pixels,
            grid: self.orders.recipe.to,
            chosen: None,
            erasures: erasures.as_ref(),
        };
        source.finish(self.orders.recipe, &to.launcher())
    }
}
