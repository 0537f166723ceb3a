//! `augment_resident`, which pads, crops and flips images that live on a device.

use std::fmt;
use std::marker::PhantomData;

use super::finish::{Order, Orders, Source};
use crate::device::{DeviceBatch, DeviceTensor, ResidentBatch, ResidentSample, Transfer, Upload};
use crate::error::Result;
use crate::kernels::image::{Erasure, Grid, Recipe};
use crate::pipeline::Pipeline;
use crate::protocol::Stage;
use crate::rng::Rng;
use crate::stages::{Map, WithRng};
use crate::tensor::{Buffers, Collate, Tensor};
use crate::vision::{Channel, Image, Transform};

/// The stages of `augment_resident`.
type Drawn<S, Out> = Map<WithRng<S>, (<S as Stage>::Item, Rng), Out>;

/// # With the `vision` feature, after a `Resident`
impl<S: Stage> Pipeline<S> {
    /// Like [`augment`](Self::augment), for a [`Resident`](crate::Resident) data set of
    /// `(Image, label)`. The host only draws each image's crop, flips and erasure, and
    /// [`to_device`](Self::to_device) has one kernel carry them out. What `zip` or
    /// `shard_padded` has paired a sample with stays beside it.
    ///
    /// The result is that of `augment` to the bit, and so are the checkpoints. A step uploads 16
    /// bytes for each image, or 40 with erasing.
    ///
    /// The device neither resizes nor takes steps. So the transform is a `padded_random_crop` or a
    /// `center_crop`, with any flips, fill, normalising, erasing and layout. Any other is an error.
    ///
    /// ```
    /// use feedrail::Resident;
    /// use feedrail::prelude::*;
    /// use feedrail::vision::{Image, Transform};
    ///
    /// let device = Device::auto()?;
    /// let photos = InMemory::new(vec![(Image::from_rgb(32, 32, vec![0; 3072])?, 7u32); 100]);
    /// let transform = Transform::padded_random_crop(32, 4).random_horizontal_flip();
    /// let mut train = Resident::new(photos, &device)?.shuffle().pipeline()
    ///     .augment_resident::<f32>(transform)
    ///     .batch(64).collate()
    ///     .to_device(&device);
    /// let (images, labels) = train.blocking_next().unwrap()?;
    /// assert_eq!((images.shape(), labels.len()), (&[64, 3, 32, 32][..], 64));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn augment_resident<T: Channel>(
        self,
        transform: Transform,
    ) -> Pipeline<Drawn<S, <S::Item as HasResidentImage>::Drawn<T>>>
    where
        S::Item: HasResidentImage,
    {
        let settings = transform.check::<T>().and(transform.check_only_moves());
        let recipe = transform.recipe();
        let draw = move |(item, mut rng): (S::Item, Rng)| item.draw(&transform, recipe, &mut rng);
        let random = self.checked(settings).with_rng();
        random.then(|stage| Map::new(stage, draw)).named("augment")
    }
}

/// A resident image with its label, or a pair that starts with one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sample that `augment_resident` takes",
    note = "start from `Resident::new` of a data set of `(Image, label)`",
    note = "for images on the host, use `augment` or `augment_deferred`"
)]
pub trait HasResidentImage {
    type Drawn<T: Channel>: Send + 'static;

    fn draw<T: Channel>(
        self,
        transform: &Transform,
        recipe: Recipe,
        rng: &mut Rng,
    ) -> Result<Self::Drawn<T>>;
}

impl<L: Collate> HasResidentImage for ResidentSample<(Image, L)> {
    type Drawn<T: Channel> = ResidentImage<T, L>;

    fn draw<T: Channel>(
        self,
        transform: &Transform,
        recipe: Recipe,
        rng: &mut Rng,
    ) -> Result<Self::Drawn<T>> {
        let Grid { width, height, .. } = grid_of(self.table.first()?);
        let placement = transform.draw_placement([width, height], rng);
        let erasure = transform.draw_erasure(rng).map(Erasure::to_words);
        Ok(ResidentImage {
            sample: self,
            placement: placement.to_words(),
            order: Order { recipe, erasure },
            output: PhantomData,
        })
    }
}

impl<A: HasResidentImage, B: Send + 'static> HasResidentImage for (A, B) {
    type Drawn<T: Channel> = (A::Drawn<T>, B);

    fn draw<T: Channel>(
        self,
        transform: &Transform,
        recipe: Recipe,
        rng: &mut Rng,
    ) -> Result<Self::Drawn<T>> {
        Ok((self.0.draw(transform, recipe, rng)?, self.1))
    }
}

/// The grid of each of a stack of [`Image`]s.
fn grid_of(pixels: &DeviceTensor<u8>) -> Grid {
    Grid {
        width: pixels.shape()[2],
        height: pixels.shape()[1],
        channels: 3,
        is_planar: false,
    }
}

/// A sample from [`augment_resident`](Pipeline::augment_resident), with its draws.
pub struct ResidentImage<T, L: Collate> {
    sample: ResidentSample<(Image, L)>,
    placement: [u32; 3],
    order: Order,
    output: PhantomData<T>,
}

/// A batch of [`ResidentImage`]s. `to_device` makes a `DeviceTensor<T>` and the labels of it.
pub struct ResidentImages<T, L: Collate> {
    samples: ResidentBatch<(Image, L)>,
    placements: Tensor<u32>,
    orders: Orders,
    output: PhantomData<T>,
}

impl<T: Channel, L: Collate> Collate for ResidentImage<T, L> {
    type Batch = ResidentImages<T, L>;

    fn collate<'a>(
        images: impl ExactSizeIterator<Item = &'a Self> + Clone,
        buffers: &Buffers,
    ) -> Result<Self::Batch> {
        Ok(ResidentImages {
            samples: Collate::collate(images.clone().map(|image| &image.sample), buffers)?,
            placements: Collate::collate(images.clone().map(|image| &image.placement), buffers)?,
            orders: Orders::collate(images.map(|image| &image.order), buffers)?,
            output: PhantomData,
        })
    }
}

impl<T: Channel, L: Collate<Batch: Transfer>> Transfer for ResidentImages<T, L> {
    type OnDevice = (DeviceTensor<T>, DeviceBatch<L>);

    fn transfer(&mut self, to: &mut Upload<'_>) -> Result<Self::OnDevice> {
        let (indices, labels) = self.samples.gather(|(_, labels)| labels, 1, to)?;
        let (placements, erasures) = (self.placements.transfer(to)?, self.orders.erasures(to)?);
        let pixels = self.samples.table.first()?;
        let source = Source {
            pixels,
            grid: grid_of(pixels),
            chosen: Some([&indices, &placements]),
            erasures: erasures.as_ref(),
        };
        let images = source.finish(self.orders.recipe, &to.launcher())?;
        Ok((images, labels))
    }
}

impl<T, L: Collate> fmt::Debug for ResidentImage<T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResidentImage").field(&self.sample).finish()
    }
}

impl<T, L: Collate> fmt::Debug for ResidentImages<T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResidentImages")
            .field(&self.samples)
            .finish()
    }
}
