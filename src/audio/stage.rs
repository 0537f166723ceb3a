//! The `featurize` stage.

use bytes::Bytes;

use super::clip::Clip;
use super::features::{Features, Values};
use super::transform::{Prepared, Take, Transform};
use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::protocol::Stage;
use crate::rng::Rng;
use crate::sequence::PaddedRows;
use crate::stages::{ParMap, RowAllocator, SampleRows, WithRng, WithRow};
use crate::tensor::{Buffers, Row, Rows, Shape};

/// A [`Clip`], or the bytes of a file.
pub trait IntoClip: Send + 'static {
    fn into_clip(self) -> Result<Clip>;
}

impl IntoClip for Clip {
    fn into_clip(self) -> Result<Clip> {
        Ok(self)
    }
}

impl IntoClip for Bytes {
    fn into_clip(self) -> Result<Clip> {
        Clip::new(self)
    }
}

impl IntoClip for Vec<u8> {
    fn into_clip(self) -> Result<Clip> {
        Clip::new(self)
    }
}

/// Where an item's values go.
#[derive(Debug)]
pub enum Room {
    /// The shape is fixed, so the row of its batch is known ahead.
    Row(Row<f32>),
    Pool(Buffers),
}

impl SampleRows for Room {
    type Element = f32;

    /// The allocator has a shape of no dimensions if the shape is not fixed.
    fn take(allocators: &mut [RowAllocator<f32>]) -> Result<Self> {
        match allocators[0].shape().is_empty() {
            true => Ok(Self::Pool(allocators[0].buffers().clone())),
            false => allocators[0].next_row().map(Self::Row),
        }
    }
}

/// A clip with its label, or a batch of those.
#[diagnostic::on_unimplemented(
    message = "`featurize` takes items of `(clip, label)`, or `Vec`s of those, and not `{Self}`",
    note = "a clip is a `Clip`, or the bytes of a file; with no label, use `(clip, ())`"
)]
pub trait Sound: Send + 'static {
    type Features: Send + 'static;

    const IS_BATCH: bool;

    fn featurize(self, transform: &Transform, rng: Rng, room: Room) -> Result<Self::Features>;
}

impl<C: IntoClip, L: Send + 'static> Sound for (C, L) {
    type Features = (Features, L);

    const IS_BATCH: bool = false;

    fn featurize(self, transform: &Transform, mut rng: Rng, room: Room) -> Result<Self::Features> {
        let features = one(transform.prepared()?, &self.0.into_clip()?, &mut rng, room)?;
        Ok((features, self.1))
    }
}

impl<C: IntoClip, L: Send + 'static> Sound for Vec<(C, L)> {
    type Features = Vec<(Features, L)>;

    const IS_BATCH: bool = true;

    fn featurize(self, transform: &Transform, mut rng: Rng, room: Room) -> Result<Self::Features> {
        let Room::Pool(buffers) = room else {
            unreachable!("a batch is given no row");
        };
        let (clips, labels): (Vec<_>, Vec<_>) = self.into_iter().unzip();
        let clips = Result::<Vec<_>>::from_iter(clips.into_iter().map(C::into_clip))?;
        let features = all(transform.prepared()?, &clips, &mut rng, &buffers)?;
        Ok(features.into_iter().zip(labels).collect())
    }
}

fn one(transform: &Prepared, clip: &Clip, rng: &mut Rng, room: Room) -> Result<Features> {
    let take = transform.draw(clip, rng)?;
    if let Room::Row(row) = room {
        return in_row(transform, clip, &take, rng, row);
    }
    let values = PaddedRows::new(transform.apart(clip, &take, rng)?, transform.padding());
    Ok(Features {
        values: Values::Apart(values),
        rows: take.rows,
    })
}

fn all(
    transform: &Prepared,
    clips: &[Clip],
    rng: &mut Rng,
    buffers: &Buffers,
) -> Result<Vec<Features>> {
    let takes = Result::<Vec<_>>::from_iter(clips.iter().map(|clip| transform.draw(clip, rng)))?;
    let mut rows = Rows::new();
    if let Some(longest) = takes.iter().map(|take| take.rows).max() {
        rows.add_block(buffers, clips.len(), &transform.shape(longest))?;
    }
    let places = clips
        .iter()
        .zip(&takes)
        .zip(std::iter::from_fn(|| rows.next()));
    places
        .map(|((clip, take), row)| in_row(transform, clip, take, rng, row))
        .collect()
}

fn in_row(
    transform: &Prepared,
    clip: &Clip,
    take: &Take,
    rng: &mut Rng,
    mut row: Row<f32>,
) -> Result<Features> {
    transform.write(clip, take, rng, row.values_mut())?;
    Ok(Features {
        values: Values::InBatch(row),
        rows: take.rows,
    })
}

/// The stages of `featurize`.
type Featurized<S> = ParMap<WithRow<WithRng<S>, Room>, <<S as Stage>::Item as Sound>::Features>;

/// # With the `audio` feature
impl<S: Stage<Item: Sound>> Pipeline<S> {
    /// Decodes and transforms each `(clip, label)` on all cores, into `(features, label)`.
    ///
    /// A clip is a [`Clip`], or the bytes of a file. The stage is [`with_rng`](Self::with_rng) and a
    /// [`par_map`](Self::par_map), and takes the same modifiers. A checkpoint does not record the
    /// transform, so a restored run may have another.
    ///
    /// It also takes whole batches, such as those of [`batch_by_seconds`](Self::batch_by_seconds). One
    /// damaged clip then makes its batch a bad sample.
    ///
    /// The values are written straight into their batch if its shape is known: the items are batches,
    /// or the transform crops, or it is Whisper's. Otherwise `collate` copies them once.
    ///
    /// ```
    /// use feedrail::audio::{Clip, Transform};
    /// use feedrail::prelude::*;
    ///
    /// let clip = |len| Clip::from_samples(vec![0.1; len], 8_000);
    /// let clips = InMemory::new(vec![(clip(8_000)?, "one".to_owned()), (clip(4_000)?, "half".to_owned())]);
    /// let mut batches = clips.pipeline().featurize(Transform::kaldi(16_000, 80)).batch(2).collate();
    /// let ((frames, lengths), texts) = batches.blocking_next().unwrap()?;
    /// assert_eq!((frames.shape(), &*lengths, &*texts[1]), (&[2, 100, 80][..], &[100, 50][..], "half"));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn featurize(self, transform: Transform) -> Pipeline<Featurized<S>> {
        let prepared = transform.prepared();
        let shape = prepared
            .as_ref()
            .ok()
            .and_then(|prepared| prepared.fixed_shape());
        let shape: Shape = shape.filter(|_| !S::Item::IS_BATCH).unwrap_or_default();
        let fills_rows = !shape.is_empty();
        self.checked(prepared.map(drop))
            .with_rng()
            .then(|stage| WithRow::new(stage, vec![shape]))
            .try_par_map(move |((item, rng), room)| item.featurize(&transform, rng, room))
            .named("featurize")
            .adjust(|map| map.options.fills_rows = fills_rows)
    }
}
