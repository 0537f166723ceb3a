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
///
/// # Their adaptors, and ours
///
/// The adaptors of `futures` and `tokio_stream` work on a pipeline, but return a plain stream. Ours
/// keep its checkpoints, epochs and length. Apart from a few basic ones, they have other names, so
/// that they shadow nothing.
///
/// | Theirs | Ours | Difference |
/// |---|---|---|
/// | `stream::iter`, any stream | [`pipeline`](Self::pipeline), [`try_pipeline`](Self::try_pipeline) | It has one epoch, and no checkpoints. |
/// | `ReceiverStream`, `UnboundedReceiverStream` | `Pipeline::from(receiver)` | |
/// | `unfold`, `try_unfold` | [`Source`] | Its cursor is in the checkpoint. |
/// | `iter(ids).map(request).buffered(n)` | [`AsyncDataset`](crate::AsyncDataset) | It shuffles, shards and resumes. |
/// | `map`, `map_ok`, `filter`, `filter_map`, `take` | [`map`](Pipeline::map), [`filter`](Pipeline::filter), [`filter_map`](Pipeline::filter_map), [`take`](Pipeline::take) | Closures are plain `Fn`s, and errors pass them by. |
/// | `flat_map` | [`flat_map`](Pipeline::flat_map) | The closure returns an iterator. |
/// | `and_then` | [`try_map`](Pipeline::try_map), [`try_map_async`](Pipeline::try_map_async) | Add a [`retry`](crate::Retry) for transient errors. |
/// | `then`, `buffered` | [`map_async`](Pipeline::map_async) | The futures move while the consumer is busy. |
/// | `buffer_unordered` | `map_async(n, f).unordered()` | It has no checkpoints. |
/// | `spawn_blocking` for each item | [`par_map`](Pipeline::par_map) | |
/// | `enumerate` | [`with_index`](Pipeline::with_index) | It gives `(item, index)`. [`with_place`](Pipeline::with_place) gives the file, row or key. |
/// | `scan` | [`map_with_state`](Pipeline::map_with_state), [`filter_with_state`](Pipeline::filter_with_state) | The state is in the checkpoint. |
/// | `skip` | [`skip_first`](Pipeline::skip_first) | Over a data set, it loads nothing that it skips. It skips once, and not in each epoch. |
/// | `throttle` | [`rate_limit`](Pipeline::rate_limit) | It takes a number of items and a period. |
/// | `chunks` | [`batch`](Pipeline::batch) | No batch crosses the end of an epoch. |
/// | `chunks_timeout` | `batch(n)`, then [`deadline`](Pipeline::deadline) | It has no checkpoints. |
/// | `timeout` | [`stall_timeout`](Pipeline::stall_timeout) | A time-out ends the pipeline. |
/// | `a.zip(b)` | [`zip(a, b)`](crate::zip) | Unequal lengths and shuffled inputs are errors unless you allow them. A bad sample takes its partner with it. |
/// | `a.chain(b)` | [`chain`](crate::chain) | All of `a` and `b` is one epoch. |
/// | | [`interleave`](crate::interleave), [`mix`](crate::mix) | They take strict turns, or draw by weight, whatever the timing. |
/// | `merge`, `select`, `select_all` | [`merge`](crate::merge) | It has no checkpoints. |
/// | `boxed` | [`boxed`](Pipeline::boxed), [`boxed_resumable`](Pipeline::boxed_resumable) | Use them to join pipelines of different types. |
/// | `take_until`, `abortable` | [`drain`](crate::Controller::drain), [`stop`](crate::Controller::stop) | A drain first delivers what was read. |
/// | `forward`, in a spawned task | [`spawn`](Pipeline::spawn) | It waits at a limit, where `forward` would end. |
/// | `PollSender`, of `tokio_util` | [`ChannelSink`](crate::ChannelSink) | |
///
/// `docs/performance.md` has what the cheap ones cost beside theirs.
///
/// # What does not compile
///
/// Any stage may move to a thread of its own. So streams, items, closures and futures must be `Send
/// + 'static`, and closures must be `Fn` and `Sync`. That holds under
/// [`without_threads`](Pipeline::without_threads) too.
///
/// - If a stream or a closure borrows, move the data in, or share it through an `Arc`.
/// - If a stream is `!Send`, run it on a `LocalSet`, send its items into a channel, and start from
///   the receiver.
/// - If a closure is `FnMut`, give its state to [`map_with_state`](Pipeline::map_with_state), which
///   needs it to be `Clone` and serde. For a scratch value on each worker, use
///   [`par_map_with`](Pipeline::par_map_with).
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
