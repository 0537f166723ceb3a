//! Helpers for every test binary.

#![allow(dead_code, reason = "no binary uses all of it")]

pub mod child;
pub mod corpus;
pub mod effort;
pub mod resume;

use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant, UNIX_EPOCH};

use feedrail::prelude::*;
use feedrail::{Error, Result, Rng, SourceStream};
use futures::{FutureExt, StreamExt, stream};

/// How long a test waits for something that must happen, before it fails and does not hang.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn numbers(len: u64) -> InMemory<u64> {
    (0..len).collect()
}

pub fn list(range: Range<u64>) -> Vec<u64> {
    range.collect()
}

/// Takes items up to the next `None`.
#[track_caller]
pub fn drain<S: Stage>(pipeline: &mut Pipeline<S>) -> Vec<S::Item> {
    pipeline.blocking().collect::<Result<_>>().unwrap()
}

#[track_caller]
pub fn all<S: Stage>(mut pipeline: Pipeline<S>) -> Vec<S::Item> {
    let items = drain(&mut pipeline);
    assert_eq!(pipeline.status(), Status::Finished);
    items
}

#[track_caller]
pub fn take<S: Stage>(pipeline: &mut Pipeline<S>, count: u64) -> Vec<S::Item> {
    pipeline
        .by_ref()
        .take(count)
        .blocking()
        .collect::<Result<_>>()
        .unwrap()
}

/// Takes items up to an error, and checks that it ends the pipeline.
#[track_caller]
pub fn until_error<S: Stage>(pipeline: &mut Pipeline<S>) -> (Vec<S::Item>, Error) {
    let mut items = Vec::new();
    loop {
        match pipeline
            .blocking_next()
            .expect("an error, and not a clean end")
        {
            Ok(item) => items.push(item),
            Err(error) => {
                assert_eq!(pipeline.status(), Status::Failed);
                assert!(pipeline.blocking_next().is_none());
                return (items, error);
            }
        }
    }
}

#[track_caller]
pub fn error_of<S: Stage>(mut pipeline: Pipeline<S>) -> Error {
    until_error(&mut pipeline).1
}

#[track_caller]
pub fn assert_mentions(error: &impl std::fmt::Display, parts: &[&str]) {
    let message = error.to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

/// Whether one warning has all of these parts.
pub fn warned(parts: &[&str]) -> bool {
    (feedrail::warnings().iter()).any(|warning| parts.iter().all(|part| warning.contains(part)))
}

/// Polls once, and cancels.
pub fn poll_once<F: Future>(future: F) -> Poll<F::Output> {
    Box::pin(future).poll_unpin(&mut Context::from_waker(Waker::noop()))
}

/// Waits for another thread to make `condition` true.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "the condition never came true");
        // A long wait would otherwise fill a core.
        match began.elapsed() < Duration::from_millis(1) {
            true => std::thread::yield_now(),
            false => std::thread::sleep(Duration::from_micros(200)),
        }
    }
}

/// Sets a file's time of modification, in seconds since 1970.
pub fn set_modified(path: &Path, seconds: u64) {
    let file = File::options().write(true).open(path).unwrap();
    let time = UNIX_EPOCH + Duration::from_secs(seconds);
    file.set_modified(time).unwrap();
}

/// Takes a time that depends on `n`, to shake up the order in which workers finish.
pub fn jitter(n: u64) -> u64 {
    (0..Rng::new(n).range(0..8)).for_each(|_| std::thread::yield_now());
    n
}

/// Counts calls, on any thread.
#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicU64>);

impl Counter {
    /// Returns the count before.
    pub fn bump(&self) -> u64 {
        self.0.fetch_add(1, Ordering::SeqCst)
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::SeqCst)
    }

    /// A closure that counts the items that pass.
    pub fn tap<T>(&self) -> impl Fn(T) -> T + Send + Sync + use<T> {
        let counter = self.clone();
        move |item| {
            counter.bump();
            item
        }
    }
}

/// Holds threads until it is opened.
#[derive(Clone, Default)]
pub struct Latch {
    open: Arc<(Mutex<bool>, Condvar)>,
    pub arrivals: Counter,
}

impl Latch {
    pub fn wait(&self) {
        self.arrivals.bump();
        let (open, changed) = &*self.open;
        let waited = changed.wait_timeout_while(open.lock().unwrap(), PATIENCE, |open| !*open);
        assert!(!waited.unwrap().1.timed_out(), "the latch never opened");
    }

    pub fn open(&self) {
        *self.open.0.lock().unwrap() = true;
        self.open.1.notify_all();
    }

    /// A closure that holds the items for which `is_held` is true.
    pub fn hold<F: Fn(u64) -> bool + Send + Sync>(
        &self,
        is_held: F,
    ) -> impl Fn(u64) -> u64 + Send + Sync + use<F> {
        let latch = self.clone();
        move |n| {
            if is_held(n) {
                latch.wait();
            }
            n
        }
    }
}

/// A closure that fails on the items for which `is_bad` is true.
pub fn failing(is_bad: impl Fn(u64) -> bool) -> impl Fn(u64) -> Result<u64, String> {
    move |n| {
        if is_bad(n) {
            Err(format!("{n} is bad"))
        } else {
            Ok(n)
        }
    }
}

/// A source of `100 * epoch + n` for `n` in `0..len`, which is `Pending` before each item.
pub struct Counting(pub u64);

impl Source for Counting {
    type Item = u64;
    type Cursor = String;

    fn open(&self, epoch: u64, _: Rng, cursor: Option<String>) -> SourceStream<Self> {
        let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
        let read = move |n: u64| async move {
            tokio::task::yield_now().await;
            Ok((100 * epoch + n, (n + 1).to_string()))
        };
        stream::iter(start..self.0).then(read).boxed()
    }

    fn epoch_len(&self) -> Option<u64> {
        Some(self.0)
    }
}

/// The numbers `0..len`, each from a future that is `Pending` at first.
pub struct Remote(pub u64);

impl feedrail::AsyncDataset for Remote {
    type Item = u64;

    fn len(&self) -> usize {
        self.0 as usize
    }

    async fn load(&self, index: usize) -> Result<u64, feedrail::BoxError> {
        for _ in 0..=index % 3 {
            tokio::task::yield_now().await;
        }
        Ok(index as u64)
    }
}
