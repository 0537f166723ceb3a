//! The methods that `Pipeline` has for images.

use super::batch_mix::Mixable;
use super::render::Renderer;
use super::{BatchMix, Channel, ImageSource, Transform, Views};
use crate::pipeline::{Filled, Pipeline};
use crate::protocol::Stage;
use crate::stages::{ParMap, WithRng};
use crate::tensor::Row;

/// The stages of `augment` and `augment_views`, which fill the rows `R`.
type Augmented<S, R, L> = Filled<WithRng<S>, R, L>;

/// # With the `vision` feature
impl<S: Stage<Item = (I, L)>, I: ImageSource + Send + 'static, L: Send + 'static> Pipeline<S> {
    /// Decodes and transforms each `(image, label)` on all cores, straight into its batch.
    ///
    /// It is [`with_rng`](Self::with_rng), then [`par_fill`](Self::par_fill) with
    /// [`Transform::apply_into`], and takes the modifiers of `par_map`. A checkpoint does not
    /// record the transform, so a restored run may have another.
    pub fn augment<T: Channel>(self, transform: Transform) -> Pipeline<Augmented<S, Row<T>, L>> {
        self.checked(transform.check::<T>())
            .with_rng()
            .par_fill(&transform.shape(), move |((image, label), mut rng), row| {
                transform.apply_into(&image, &mut rng, row).map(|()| label)
            })
            .named("augment")
    }

    /// Like [`augment`](Self::augment), but decodes each image once for several transforms. Each view
    /// has its own random draws, and goes straight into a batch of its own.
    ///
    /// The views must have the same decoder. They all use the index of the first that has one.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use feedrail::vision::{Image, Transform};
    ///
    /// let photos = InMemory::new(vec![(Image::from_rgb(9, 9, vec![0; 243])?, 0u32); 4]);
    /// let views = photos.pipeline().augment_views::<f32>([8, 8, 3].map(Transform::random_resized_crop));
    /// let (views, _labels) = views.batch(4).collate().blocking_next().unwrap()?;
    /// assert_eq!((views[0].shape(), views[2].shape()), (&[4, 3, 8, 8][..], &[4, 3, 3, 3][..]));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn augment_views<T: Channel>(
        self,
        transforms: impl IntoIterator<Item = Transform>,
    ) -> Pipeline<Augmented<S, Views<Row<T>>, L>> {
        let transforms = Vec::from_iter(transforms);
        let shapes = Vec::from_iter(transforms.iter().map(|view| view.shape()[..].into()));
        self.checked(Transform::check_views::<T>(&transforms))
            .with_rng()
            .par_fill_rows(
                shapes,
                move |((image, label), mut rng), rows: &mut Views<Row<T>>| {
                    let (content, rows) = (image.content(), rows.iter_mut().map(Row::values_mut));
                    Renderer::with(|renderer| {
                        Transform::apply_views(&transforms, renderer, content, &mut rng, rows)
                    })
                    .map(|()| label)
                },
            )
            .named("augment")
    }
}

/// # With the `vision` feature, after `collate`
impl<S: Stage> Pipeline<S> {
    /// Applies MixUp or CutMix to each batch of `(images, labels)` in place, and makes the labels soft.
    ///
    /// It is [`with_rng`](Self::with_rng), then [`try_par_map`](Self::try_par_map) with
    /// [`BatchMix::apply`]. It holds three batches, unless you follow it with `depth`.
    ///
    /// After [`to_device`](Self::to_device) it mixes there, on the copy stream, into new tensors.
    /// The result and the checkpoints are the same, to the bit. The host checks its own copy of the
    /// labels. If a kernel made them, or they are over 16,384, a worker waits to read them back.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use feedrail::vision::{BatchMix, Image, Transform};
    ///
    /// let photos = InMemory::new(vec![(Image::from_rgb(9, 9, vec![0; 243])?, 7u32); 4]);
    /// let batches = photos.pipeline().augment::<f32>(Transform::resize(8, 8)).batch(4).collate();
    /// let (_, soft) = batches.mix_batch(BatchMix::new(10).mixup(0.8).cutmix(1.0)).blocking_next().unwrap()?;
    /// assert_eq!((soft.shape(), soft.row(0)[7]), (&[4, 10][..], 1.0));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn mix_batch<Mixed>(self, mix: BatchMix) -> Pipeline<ParMap<WithRng<S>, Mixed>>
    where
        S::Item: Mixable<Mixed = Mixed>,
        Mixed: Send + 'static,
    {
        self.checked(mix.check())
            .with_rng()
            .try_par_map(move |(batch, mut rng)| batch.mix(&mix, &mut rng))
            .depth(3)
            .named("mix_batch")
    }
}
