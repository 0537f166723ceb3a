//! The methods that `Pipeline` has for images.

use super::render::Renderer;
use super::{BatchMix, Channel, ImageSource, Transform, Views};
use crate::device::{DeviceTensor, ToDevice};
use crate::pipeline::{Filled, Pipeline};
use crate::protocol::Stage;
use crate::stages::{ParMap, WithRng};
use crate::tensor::{Element, Row, Tensor};

/// The stages of `augment` and `augment_views`, which fill the rows `R`.
type Augmented<S, R, L> = Filled<WithRng<S>, R, L>;

/// The stages of `mix_batch`, on the host and on a device.
type Mixed<S, T> = ParMap<WithRng<S>, (Tensor<T>, Tensor<f32>)>;
type MixedOnDevice<S, T> = ToDevice<WithRng<S>, (DeviceTensor<T>, DeviceTensor<f32>)>;

/// # With the `vision` feature
impl<S: Stage<Item = (I, L)>, I: ImageSource + Send + 'static, L: Send + 'static> Pipeline<S> {
    /// Decodes and transforms each `(image, label)` on all cores, straight into its batch.
    ///
    /// It is [`with_rng`](Self::with_rng), then [`par_fill`](Self::par_fill) with
    /// [`Transform::apply_into`], and takes the modifiers of `par_map`. A checkpoint does not
    /// record the transform, so a restored run may have another.
    ///
    /// So for progressive resizing, build the pipeline again at each size, and restore it:
    ///
    /// ```no_run
    /// use feedrail::prelude::*;
    /// use feedrail::vision::{ImageFolder, Transform};
    ///
    /// let (photos, mut saved) = (ImageFolder::open("train")?, None);
    /// for (side, until_epoch) in [(128, 30), (176, 60), (224, 90)] {
    ///     let mut train = photos.clone().shuffle().epochs(until_epoch).pipeline()
    ///         .augment::<u8>(Transform::random_resized_crop(side))
    ///         .batch(256).collate();
    ///     if let Some(saved) = &saved {
    ///         train.restore(saved)?;
    ///     }
    ///     for batch in train.blocking() {
    ///         let (_images, _labels) = batch?;
    ///     }
    ///     saved = Some(train.checkpoint());
    /// }
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    ///
    /// Images need not come from a folder. These are in tar shards:
    ///
    /// ```no_run
    /// use feedrail::formats::WebDataset;
    /// use feedrail::prelude::*;
    /// use feedrail::vision::Transform;
    ///
    /// let train = WebDataset::open("train-*.tar")?.shuffle().pipeline()
    ///     .try_map(|sample| feedrail::ok((sample.field("jpg")?.clone(), sample.key().to_owned())))
    ///     .augment::<f32>(Transform::random_resized_crop(224))
    ///     .batch(256).collate();
    /// # Ok::<(), feedrail::Error>(())
    /// ```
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
    ///
    /// This is a recipe for self-supervised training, with two large views and eight small ones:
    ///
    /// ```no_run
    /// use feedrail::prelude::*;
    /// use feedrail::vision::{ImageFolder, Step, Transform};
    ///
    /// let view = |side, scale| Transform::random_resized_crop_with(side, scale, 0.75..=1.33).random_horizontal_flip()
    ///     .step(Step::color_jitter(0.4, 0.4, 0.2, 0.1).probability(0.8))
    ///     .step(Step::grayscale().probability(0.2))
    ///     .step(Step::gaussian_blur(9, 0.1..=2.0).probability(0.5))
    ///     .normalize_for_imagenet();
    /// let mut views = vec![view(224, 0.4..=1.0), view(224, 0.4..=1.0).step(Step::solarize(128).probability(0.2))];
    /// views.extend(vec![view(96, 0.05..=0.4); 8]);
    /// let train = ImageFolder::unlabelled("photos")?.shuffle().pipeline()
    ///     .augment_views::<f32>(views)
    ///     .batch(64).collate(); // Ten tensors, from one decode of each photo.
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
impl<S, T, L> Pipeline<S>
where
    S: Stage<Item = (Tensor<T>, Tensor<L>)>,
    T: Channel,
    L: Element + TryInto<usize>,
{
    /// Applies MixUp or CutMix to each batch of `(images, labels)` in place, and makes the labels soft.
    ///
    /// It is [`with_rng`](Self::with_rng), then [`try_par_map`](Self::try_par_map) with
    /// [`BatchMix::apply`]. It holds three batches, unless you follow it with `depth`.
    ///
    /// To mix on a device, put it after [`to_device`](Self::to_device). With `augment_deferred` or
    /// `augment_resident`, it can stand only there.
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
    pub fn mix_batch(self, mix: BatchMix) -> Pipeline<Mixed<S, T>> {
        self.checked(mix.check())
            .with_rng()
            .try_par_map(move |((mut images, labels), mut rng)| {
                mix.apply(&mut images, &labels, &mut rng)
                    .map(|soft| (images, soft))
            })
            .depth(3)
            .named("mix_batch")
    }
}

/// # With the `vision` feature, after `to_device`
impl<S, T, L> Pipeline<ToDevice<S, (DeviceTensor<T>, DeviceTensor<L>)>>
where
    S: Stage,
    T: Channel,
    L: Element + TryInto<usize>,
{
    /// Applies MixUp or CutMix on the device, ahead of the step, and makes the labels soft.
    ///
    /// The result is that of a `mix_batch` before `to_device`, to the bit, and so are the checkpoints.
    ///
    /// The host checks the labels in a copy that it has kept. If a kernel of yours made them, or they
    /// are over 16,384, the stage's thread waits to read them back from the copy stream.
    pub fn mix_batch(self, mix: BatchMix) -> Pipeline<MixedOnDevice<S, T>> {
        self.checked(mix.check()).then(|stage| {
            stage.with_rng().followed_by(move |(batch, mut rng), _| {
                let (images, labels) = batch;
                let mixing = mix.draw(images.shape(), &labels.values_on_host()?, &mut rng)?;
                mixing.on_device(images, &labels)
            })
        })
    }
}
