//! Starting a pipeline from a stream, an iterator or a `Source`.

use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::Pipeline;
use crate::error::BoxError;
use crate::protocol::Remaining;
use crate::source::Source;
use crate::stages::{FromSource, FromStream};

/// Makes any [`Stream`] a pipeline.
///
/// A stream cannot seek, so the pipeline has one epoch and no checkpoints.
/// For those, implement [`Source`].
///
/// ```
/// use feedrail::prelude::*;
///
/// let mut pairs = futures::stream::iter(0..4).pipeline().batch(2);
/// assert_eq!(pairs.blocking_next().unwrap()?, [0, 1]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
pub trait StreamPipelineExt: Stream + Send + Sized + 'static {
    /// Starts a pipeline of this stream's items.
    fn pipeline(self) -> Pipeline<FromStream<Self::Item>>
    where
        Self::Item: Send + 'static,
    {
        Pipeline::new(FromStream::new(self.map(Ok).boxed()))
    }

    /// Starts a pipeline from a stream of results.
    ///
    /// Errors are treated as a [`Source`]'s are, but cannot be retried.
    fn try_pipeline<T, E>(self) -> Pipeline<FromStream<T>>
    where
        Self: Stream<Item = Result<T, E>>,
        T: Send + 'static,
        E: Into<BoxError> + 'static,
    {
        Pipeline::new(FromStream::new(self.map_err(Into::into).boxed()))
    }
}

impl<S: Stream + Send + 'static> StreamPipelineExt for S {}

/// Makes any [`Iterator`] a pipeline, as [`StreamPipelineExt`] does a stream.
///
/// An iterator that blocks should be followed by a stage that reads ahead.
pub trait IteratorPipelineExt: Iterator + Send + Sized + 'static {
    /// Starts a pipeline of this iterator's items.
    fn pipeline(self) -> Pipeline<FromStream<Self::Item>>
    where
        Self::Item: Send + 'static,
    {
        stream::iter(self).pipeline()
    }

    /// Starts a pipeline from an iterator of results.
    fn try_pipeline<T, E>(self) -> Pipeline<FromStream<T>>
    where
        Self: Iterator<Item = Result<T, E>>,
        T: Send + 'static,
        E: Into<BoxError> + 'static,
    {
        stream::iter(self).try_pipeline()
    }
}

impl<I: Iterator + Send + 'static> IteratorPipelineExt for I {}

/// # Over a `Source`
impl<S: Source> Pipeline<FromSource<S>> {
    /// Runs the epochs `0..epochs`, and opens the source anew for each.
    pub fn epochs(self, epochs: u64) -> Self {
        self.nonzero(epochs, EPOCHS)
            .adjust(|source| source.epochs = epochs)
    }

    /// Runs epoch after epoch without end. One that yields nothing is an error.
    pub fn repeat(self) -> Self {
        self.epochs(Remaining::ENDLESS)
    }
}

pub(crate) const EPOCHS: &str = "the number of epochs";
