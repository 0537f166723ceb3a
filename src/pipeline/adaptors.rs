//! Adaptors that run on the polling thread.

use std::time::Duration;

use super::Pipeline;
use crate::error::{BoxError, Error, Place};
use crate::protocol::Stage;
use crate::stages::{
    Filter, FlatMap, Map, RateLimit, Regroup, Shuffle, SkipFirst, Take, WithPlace, WithRng,
};

/// # Adaptors
///
/// These run on whichever thread polls them: the consumer's, or that of the next
/// stage that reads ahead. A panic in a closure is an error that names the sample.
impl<S: Stage> Pipeline<S> {
    /// Transforms each item. For costly work, use [`par_map`](Self::par_map).
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut doubled = (1..4).pipeline().map(|n| n * 2);
    /// assert_eq!(doubled.blocking().collect::<Result<Vec<_>, _>>()?, [2, 4, 6]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn map<U, F>(self, f: F) -> Pipeline<Map<S, S::Item, U>>
    where
        F: Fn(S::Item) -> U + Send + Sync + 'static,
        U: Send + 'static,
    {
        self.then(|stage| Map::new(stage, move |item| Ok(f(item))))
            .refusing_retry()
    }

    /// Like [`map`](Self::map), but an `Err` is a bad sample.
    ///
    /// A transient I/O error is fatal at once, here and in the other fallible
    /// maps, unless a [`retry`](crate::Retry) follows.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut numbers = ["1", "x"].into_iter().pipeline().try_map(str::parse::<u8>);
    /// assert_eq!(numbers.blocking_next().unwrap()?, 1);
    /// let error = numbers.blocking_next().unwrap().unwrap_err();
    /// assert_eq!(error.place().unwrap().index(), Some(1));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn try_map<U, E, F>(self, f: F) -> Pipeline<Map<S, S::Item, U>>
    where
        F: Fn(S::Item) -> Result<U, E> + Send + Sync + 'static,
        U: Send + 'static,
        E: Into<BoxError>,
    {
        self.then(|stage| Map::new(stage, move |item| Error::from_user_result(f(item))))
    }

    /// Keeps the items for which `keep` is true.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut even = (0..5).pipeline().filter(|n| n % 2 == 0);
    /// assert_eq!(even.blocking().collect::<Result<Vec<_>, _>>()?, [0, 2, 4]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn filter<F>(self, keep: F) -> Pipeline<Filter<S, S::Item>>
    where
        F: Fn(&S::Item) -> bool + Send + Sync + 'static,
    {
        self.then(|stage| Filter::new(stage, keep))
    }

    /// Transforms each item, and drops those that give `None`.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut numbers = ["1", "two", "3"].into_iter().pipeline().filter_map(|text| text.parse().ok());
    /// assert_eq!(numbers.blocking().collect::<Result<Vec<u8>, _>>()?, [1, 3]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn filter_map<U, F>(self, f: F) -> Pipeline<FlatMap<S, std::option::IntoIter<U>>>
    where
        F: Fn(S::Item) -> Option<U> + Send + Sync + 'static,
        U: Send + 'static,
    {
        self.flat_map(f)
            .adjust(|stage| stage.expands = false)
            .named("filter_map")
    }

    /// Replaces each item with any number of others. It holds one item's iterator.
    ///
    /// # Checkpoints
    ///
    /// A restore expands one item again, and skips what was delivered of it.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut letters = ["ab", "", "c"].into_iter().pipeline().flat_map(str::chars);
    /// assert_eq!(letters.blocking().collect::<Result<String, _>>()?, "abc");
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn flat_map<I, F>(self, f: F) -> Pipeline<FlatMap<S, I::IntoIter>>
    where
        F: Fn(S::Item) -> I + Send + Sync + 'static,
        I: IntoIterator<Item: Send, IntoIter: Send + 'static>,
    {
        self.then(|stage| FlatMap::new(stage, move |item| f(item).into_iter()))
    }

    /// Ends the pipeline after `count` items, counted over all epochs.
    ///
    /// After the `batch`, it is a run's budget of steps, and [`remaining`](Self::remaining) says how
    /// many are left even if the data never ends. To take some items and then go on, use
    /// [`by_ref`](Self::by_ref) or a [limit](crate::Controller::limit). To hold data out, use
    /// [`split`](crate::Dataset::split).
    ///
    /// # Checkpoints
    ///
    /// A restore may raise `count`, also if the run has ended, or lower it to what has been taken.
    /// The run goes on as if it had had that count from its start.
    ///
    /// That holds if the later stages work item by item, as maps, filters, `with_rng`, `with_index`,
    /// `collate`, `prefetch` and `to_device` do. Before a stage that groups or counts items, such as
    /// `batch`, `shuffle` or `pack`, and inside a mix, a lane or another join, a change is refused.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let run = |steps| InMemory::from_iter(0..3).in_order().repeat().pipeline().take(steps);
    /// let (mut five, mut seven) = (run(5), run(7));
    /// assert_eq!(five.blocking().collect::<Result<Vec<_>, _>>()?, [0, 1, 2, 0, 1]);
    ///
    /// seven.restore(&five.checkpoint())?;
    /// assert_eq!(seven.remaining(), Some(2));
    /// assert_eq!(seven.blocking().collect::<Result<Vec<_>, _>>()?, [2, 0]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn take(self, count: u64) -> Pipeline<Take<S>> {
        self.then(|stage| Take::new(stage, count))
    }

    /// Leaves out the first `count` items, counted over all epochs.
    ///
    /// Over a data set, through maps, `with_rng`, `batch` and `prefetch`, it is arithmetic: nothing
    /// is loaded for those items. Behind any other stage they are read and dropped. An epoch that
    /// is skipped whole is not counted, so the first item is in epoch 0.
    ///
    /// A bad sample among them counts as an item, and is not reported. Arithmetic cannot know of
    /// one that a `batch` would have left out. So to pass exactly the steps of an earlier run,
    /// put this after its `skip_errors`.
    ///
    /// # Errors
    ///
    /// It cannot hold items out of several epochs, as [`split`](crate::Dataset::split) does. So if
    /// there are several, and `count` may be less than one, the pipeline refuses to start unless
    /// [`only_once`](Pipeline::only_once) follows.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let endless = InMemory::from_iter(0..10).in_order().repeat().pipeline();
    /// let mut late = endless.batch(2).skip_first(1_000_000_000_003);
    /// assert_eq!(late.blocking_next().unwrap()?, [6, 7]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn skip_first(self, count: u64) -> Pipeline<SkipFirst<S>> {
        self.then(|stage| SkipFirst::new(stage, count))
    }

    /// Lets `items` pass in each period of `per`, evenly spaced. It holds one item.
    ///
    /// Before a `map_async`, it limits the requests that are started. A wait for the source or the
    /// consumer is not made up for. Timers tick each millisecond, so at higher rates items pass in
    /// bursts, of up to 4 ms' worth. Each lane and each rank has the whole rate to itself.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use std::time::{Duration, Instant};
    ///
    /// let began = Instant::now();
    /// let mut paced = (0..3).pipeline().rate_limit(100, Duration::from_secs(1));
    /// assert_eq!(paced.blocking().count(), 3);
    /// assert!(began.elapsed() >= Duration::from_millis(20));
    /// ```
    pub fn rate_limit(self, items: u64, per: Duration) -> Pipeline<RateLimit<S>> {
        self.nonzero(items, "the number of items in a rate limit")
            .nonzero(per, "the period of a rate limit")
            .then(|stage| RateLimit::new(stage, items, per))
    }

    /// Pairs each item with where it came from, as an error about it would say.
    ///
    /// That is a data set's index and path, or a record's file and its line, row or key. An item
    /// that is made of several, such as a batch or a pair, has the place of the first.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut tens = InMemory::new(vec![0, 10, 20]).shuffle().pipeline().with_place();
    /// let (value, place) = tens.blocking_next().unwrap()?;
    /// assert_eq!(place.index(), Some(value / 10));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn with_place(self) -> Pipeline<WithPlace<S>> {
        self.then(WithPlace::new)
    }

    /// Pairs each item with the places of all the samples that were batched or packed into it.
    ///
    /// They are in the order of the batch: row by row, and in a row sequence by sequence. So a
    /// document that spans two rows is there twice. To look into a step that is past, restore an
    /// earlier checkpoint into a pipeline with this stage, and [skip](Self::skip_steps) to it.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let documents = InMemory::new(vec![vec![7u32; 3]; 9]);
    /// let mut steps = documents.pipeline().pack(4, 0).batch(2).collate().with_places();
    /// steps.blocking_skip_steps(1)?;
    /// let (_batch, places) = steps.blocking_next().unwrap()?;
    /// assert_eq!(Vec::from_iter(places.iter().flat_map(|place| place.index())), [2, 3, 4, 5]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn with_places(self) -> Pipeline<WithPlace<S, Vec<Place>>> {
        self.then(WithPlace::new)
    }

    /// Pairs each item with a generator of its own.
    ///
    /// It is seeded from the pipeline's seed, the epoch and the item's place in
    /// it, so augmentation is the same at any number of workers and after a restore.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let noisy = |workers| -> feedrail::Result<Vec<f32>> {
    ///     let zeros = InMemory::new(vec![0.0; 100]).pipeline().with_rng();
    ///     zeros.par_map(|(x, mut rng)| x + rng.f32()).workers(workers).blocking().collect()
    /// };
    /// assert_eq!(noisy(1)?, noisy(8)?);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn with_rng(self) -> Pipeline<WithRng<S>> {
        self.then(WithRng::new)
    }

    /// Shuffles each group of `size` items, for data that has no random access.
    ///
    /// It holds `size` items, and fills the next group as it drains this one.
    /// Groups never span epochs, and one as large as the epoch is a uniform shuffle.
    /// For a data set, [`Dataset::shuffle`](crate::Dataset::shuffle) is better and free.
    ///
    /// # Checkpoints
    ///
    /// A restore reads one group again.
    ///
    /// # Errors
    ///
    /// An error from an earlier stage comes out just before its group.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mixed = (0..100).pipeline().shuffle(10).blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert!(!mixed.is_sorted() && mixed[..10].iter().all(|&n| n < 10));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn shuffle(self, size: usize) -> Pipeline<Regroup<S, Shuffle>> {
        self.nonzero(size, "a shuffle buffer's size")
            .then(|stage| Regroup::new(stage, "shuffle", Shuffle(size)))
    }
}

/// # After `skip_first`
impl<S: Stage> Pipeline<SkipFirst<S>> {
    /// Says that later epochs are meant to give the skipped items, as when a run goes on from a step.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut rest = InMemory::from_iter(0..3).epochs(2).pipeline().skip_first(2).only_once();
    /// assert_eq!(rest.blocking().collect::<Result<Vec<_>, _>>()?, [2, 0, 1, 2]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn only_once(self) -> Self {
        self.adjust(|skip| skip.is_only_once = true)
    }
}
