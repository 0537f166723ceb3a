//! Adaptors that work ahead of the consumer.

use std::convert::Infallible;
use std::sync::Arc;

use super::Pipeline;
use crate::error::{BoxError, Error};
use crate::exec::{AsyncFn, CallContext, WorkerFn};
use crate::protocol::{Inexact, Stage};
use crate::stages::{MapAsync, ParMap, Prefetch};

/// # Working ahead
impl<S: Stage> Pipeline<S> {
    /// Runs the stages before this one on a thread of their own, up to `depth` items ahead.
    ///
    /// After `batch`, a depth of 2 to 4 hides the jitter of loading. For items of
    /// uneven size, add [`max_bytes`](Pipeline::max_bytes).
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let clips = (0..8).pipeline().map(|len| vec![0u8; len << 20]);
    /// let mut ahead = clips.prefetch(4).max_bytes(10 << 20, Vec::len);
    /// assert_eq!(ahead.blocking().count(), 8);
    /// ```
    pub fn prefetch(self, depth: usize) -> Pipeline<Prefetch<S>> {
        self.nonzero(depth, "the prefetch depth")
            .then(|stage| Prefetch::new(stage, depth))
    }

    /// Bounds the memory that the parallel maps and loads of this pipeline may hold.
    ///
    /// It may stand anywhere in the chain. A stage starts no work that might take it past the
    /// budget, except on the item that is needed next. So the stages stay within about twice the
    /// budget, and one item for each worker if items suddenly grow.
    ///
    /// Stages with a set `depth` or `max_bytes` are not counted, and `par_fill` may always hold its
    /// 16 rows a worker. Nor are the items that lanes, open files and shuffle buffers hold. With a lane
    /// for each core, that includes the results of a `par_map` inside the lanes, which then has no
    /// window of its own.
    ///
    /// feedrail cannot see an item's size. Once the pipeline has made the process grow by the
    /// budget, it assumes the most that could have been written in an item's CPU time, which is
    /// 16 MB for each millisecond. Most items weigh far less. If that leaves workers idle, a warning
    /// says so, and `max_bytes` lets you give the true size. That happens if a shuffle buffer or a cache
    /// alone takes more than the budget. The process's growth is used only on Linux, and only for a
    /// budget that you set.
    ///
    /// The default is a quarter of the machine's or the container's memory, shared among the ranks
    /// on it. Under the default, a stage may always hold the four items a worker that it starts with.
    /// Under one that you set, it may shrink to one item. On other systems than Linux, the default is
    /// 2 GiB.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut squares = (0..100).pipeline().par_map(|n| n * n).memory_budget(256 << 20);
    /// assert_eq!(squares.blocking().count(), 100);
    /// ```
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.settings.memory_budget = Some(bytes);
        self.adjust(|_| ()).nonzero(bytes, "the memory budget")
    }

    /// Transforms items on all cores, and delivers them in order.
    ///
    /// It starts with a worker for each core, and holds four items a worker. While the consumer
    /// is kept waiting, it tunes itself, within the [`memory_budget`](Self::memory_budget):
    ///
    /// - It holds more, up to 8,192, if items are cheap, or workers idle behind slow ones.
    /// - On Linux, it adds workers, up to 256, if they sleep in `f` and more of them prove faster.
    ///
    /// It takes workers back if they are no faster. `prefetch`, `map_async` and `to_device` are not
    /// tuned: they hold as many items as they are told to.
    ///
    /// A worker takes up to 1,024 cheap items at a time. Inside another parallel closure, it
    /// runs inline.
    ///
    /// Follow it with [`workers`](Pipeline::workers), [`depth`](Pipeline::depth) or `unordered`.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let squares = (0..5u64).pipeline().par_map(|n| n * n);
    /// assert_eq!(squares.into_iter().collect::<Result<Vec<_>, _>>()?, [0, 1, 4, 9, 16]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn par_map<U, F>(self, f: F) -> Pipeline<ParMap<S, U>>
    where
        F: Fn(S::Item) -> U + Send + Sync + 'static,
        U: Send + 'static,
    {
        self.par_map_with(<()>::default, move |(), item| f(item))
    }

    /// Like [`par_map`](Self::par_map), but an `Err` is a bad sample.
    pub fn try_par_map<U, E, F>(self, f: F) -> Pipeline<ParMap<S, U>>
    where
        F: Fn(S::Item) -> Result<U, E> + Send + Sync + 'static,
        U: Send + 'static,
        E: Into<BoxError>,
    {
        self.try_par_map_with(<()>::default, move |(), item| f(item))
    }

    /// Like [`par_map`](Self::par_map), with scratch state that `init` makes once for each worker.
    ///
    /// It suits buffers, decoders and connections. Which worker gets which item
    /// depends on timing, so the state must not affect the result.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use std::fmt::Write;
    ///
    /// let digits = (98..102).pipeline().par_map_with(String::new, |text, n| {
    ///     text.clear();
    ///     write!(text, "{n}").unwrap();
    ///     text.len()
    /// });
    /// assert_eq!(digits.into_iter().collect::<Result<Vec<_>, _>>()?, [2, 2, 3, 3]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn par_map_with<W, U, I, F>(self, init: I, f: F) -> Pipeline<ParMap<S, U, W>>
    where
        I: Fn() -> W + Send + Sync + 'static,
        F: Fn(&mut W, S::Item) -> U + Send + Sync + 'static,
        W: Send + 'static,
        U: Send + 'static,
    {
        self.try_par_map_with(init, move |state, item| Ok::<U, Infallible>(f(state, item)))
            .refusing_retry()
    }

    /// Like [`par_map_with`](Self::par_map_with), but an `Err` is a bad sample.
    pub fn try_par_map_with<W, U, E, I, F>(self, init: I, f: F) -> Pipeline<ParMap<S, U, W>>
    where
        I: Fn() -> W + Send + Sync + 'static,
        F: Fn(&mut W, S::Item) -> Result<U, E> + Send + Sync + 'static,
        W: Send + 'static,
        U: Send + 'static,
        E: Into<BoxError>,
    {
        let apply =
            move |state: &mut W, _: CallContext<'_>, item| Error::from_user_result(f(state, item));
        self.then(|stage| ParMap::new(stage, "par_map", WorkerFn::new(init, apply)))
    }

    /// Awaits up to `concurrency` futures at once, and delivers their outputs in order.
    ///
    /// That number bounds running and finished items together. The futures share
    /// one background thread, so they should not compute or block. They keep
    /// moving during a pause, and while the consumer is busy.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use std::time::Duration;
    ///
    /// let replies = (0..3).pipeline().map_async(8, |id| async move {
    ///     tokio::time::sleep(Duration::from_millis(3 - id)).await;
    ///     id
    /// });
    /// assert_eq!(replies.into_iter().collect::<Result<Vec<_>, _>>()?, [0, 1, 2]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn map_async<Fut, F>(
        self,
        concurrency: usize,
        f: F,
    ) -> Pipeline<MapAsync<S, Fut, Fut::Output>>
    where
        F: Fn(S::Item) -> Fut + Send + Sync + 'static,
        Fut: Future<Output: Send> + Send + 'static,
    {
        let call = Arc::new(f);
        self.with_async_fn(
            concurrency,
            AsyncFn {
                call,
                finish: Ok,
                weigh: None,
            },
        )
        .refusing_retry()
    }

    /// Like [`map_async`](Self::map_async), but an `Err` is a bad sample.
    pub fn try_map_async<U, E, Fut, F>(
        self,
        concurrency: usize,
        f: F,
    ) -> Pipeline<MapAsync<S, Fut, U>>
    where
        F: Fn(S::Item) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<U, E>> + Send + 'static,
        U: Send + 'static,
        E: Into<BoxError>,
    {
        let (call, finish) = (Arc::new(f), Error::from_user_result);
        self.with_async_fn(
            concurrency,
            AsyncFn {
                call,
                finish,
                weigh: None,
            },
        )
    }

    fn with_async_fn<Fut, U>(
        self,
        concurrency: usize,
        function: AsyncFn<S::Item, Fut, U>,
    ) -> Pipeline<MapAsync<S, Fut, U>>
    where
        Fut: Future + Send + 'static,
        U: Send + 'static,
    {
        self.nonzero(concurrency, "the concurrency of `map_async`")
            .then(|stage| MapAsync::new(stage, concurrency, function))
    }
}

/// # After `prefetch`
impl<S: Stage> Pipeline<Prefetch<S>> {
    /// Also stops reading while the items held weigh `max` bytes or more.
    ///
    /// An item is weighed once it has been read, so the last may pass the bound.
    /// One that is larger than `max` is still delivered.
    pub fn max_bytes<F>(self, max: usize, weigh: F) -> Self
    where
        F: Fn(&S::Item) -> usize + Send + Sync + 'static,
    {
        self.nonzero(max, "the byte bound of `prefetch`")
            .adjust(|prefetch| prefetch.max_bytes = Some((max, Arc::new(weigh))))
    }
}

/// # After `par_map`
impl<S: Stage, U: Send + 'static, W: Send + 'static, O: 'static> Pipeline<ParMap<S, U, W, O>> {
    /// Fixes the number of workers.
    ///
    /// All of them run at once, even if there are fewer cores. That suits closures that block on
    /// I/O.
    pub fn workers(self, workers: usize) -> Self {
        self.nonzero(workers, "the number of workers")
            .adjust(|map| map.options.workers = Some(workers))
    }

    /// Holds at most `depth` items, waiting, running or finished, whatever their speed.
    ///
    /// This turns tuning off, so there is a worker for each core unless `workers` is set.
    pub fn depth(self, depth: usize) -> Self {
        self.nonzero(depth, "the depth of `par_map`")
            .adjust(|map| map.options.depth = Some(depth))
    }

    /// Holds results that weigh `max` bytes at most, by `weigh`, and one more for each worker.
    ///
    /// No item is started unless there is room for one as large as the last, so the bound is passed
    /// only where items grow. The item that the consumer needs next is always made, so one that is
    /// larger than `max` is still delivered. Inputs are not weighed: [`depth`](Self::depth) bounds
    /// their number. This takes the place of the [`memory_budget`](Self::memory_budget) for this
    /// stage.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let clips = (0..8).pipeline().par_map(|len| vec![0u8; len << 20]);
    /// assert_eq!(clips.max_bytes(10 << 20, Vec::len).blocking().count(), 8);
    /// ```
    pub fn max_bytes<F>(self, max: usize, weigh: F) -> Self
    where
        F: Fn(&U) -> usize + Send + Sync + 'static,
    {
        self.nonzero(max, "the byte bound of `par_map`")
            .adjust(|map| {
                map.options.max_bytes = Some(max);
                map.function.set_weigh(Arc::new(weigh));
            })
    }

    /// Calls `hook` with a worker's state and the epoch, before its first item of each epoch.
    ///
    /// Where memory is bounded, a worker may go back to the epoch before, and is then told again.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let twice = InMemory::from_iter(0..2).epochs(2).pipeline();
    /// let tagged = twice.par_map_with(|| 0, |epoch, n| (*epoch, n));
    /// let mut tagged = tagged.on_epoch(|state, epoch| *state = epoch);
    /// assert_eq!(tagged.blocking().collect::<Result<Vec<_>, _>>()?, [(0, 0), (0, 1), (1, 0), (1, 1)]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn on_epoch<F>(self, hook: F) -> Self
    where
        F: Fn(&mut W, u64) + Send + Sync + 'static,
    {
        self.adjust(|map| map.function.set_hook(Arc::new(hook)))
    }
}

/// # After `par_map`, if the order does not matter
impl<S: Stage, U: Send + 'static, W: Send + 'static> Pipeline<ParMap<S, U, W>> {
    /// Delivers items as they finish, each still in its own epoch.
    ///
    /// The order now depends on timing, so the pipeline has no checkpoints.
    pub fn unordered(self) -> Pipeline<ParMap<S, U, W, Inexact>> {
        self.then(ParMap::unordered)
    }
}

/// # After `map_async`
impl<S: Stage, Fut: Future + Send + 'static, U: Send + 'static, O: 'static>
    Pipeline<MapAsync<S, Fut, U, O>>
{
    /// Starts no future while the outputs held weigh `max` bytes, by `weigh`.
    ///
    /// Each unfinished future counts as much as the last output did, so the bound is passed only
    /// where outputs grow, and then by the futures that were running already.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let bodies = (0..8).pipeline().map_async(64, |len| async move { vec![0u8; len << 20] });
    /// assert_eq!(bodies.max_bytes(10 << 20, Vec::len).blocking().count(), 8);
    /// ```
    pub fn max_bytes<F>(self, max: usize, weigh: F) -> Self
    where
        F: Fn(&U) -> usize + Send + Sync + 'static,
    {
        self.nonzero(max, "the byte bound of `map_async`")
            .adjust(|map| {
                map.max_bytes = Some(max);
                map.function.weigh = Some(Arc::new(weigh));
            })
    }
}

/// # After `map_async`, if the order does not matter
impl<S: Stage, Fut: Future + Send + 'static, U: Send + 'static> Pipeline<MapAsync<S, Fut, U>> {
    /// Delivers items as they finish, each still in its own epoch.
    ///
    /// The order now depends on timing, so the pipeline has no checkpoints.
    pub fn unordered(self) -> Pipeline<MapAsync<S, Fut, U, Inexact>> {
        self.then(MapAsync::unordered)
    }
}
