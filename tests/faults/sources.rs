//! Sources that fail.

use std::io;

use feedrail::prelude::*;
use feedrail::{BoxError, Error, ErrorKind, Rng, SourceStream};
use futures::{StreamExt, stream};

use crate::common::*;

fn timed_out() -> BoxError {
    io::Error::from(io::ErrorKind::TimedOut).into()
}

/// Sample 2 is bad, and sample 3 times out on the first `outages` tries.
struct Flaky {
    outages: u64,
    opened: Counter,
}

impl Source for Flaky {
    type Item = u64;
    type Cursor = u64;

    fn open(&self, _: u64, _: Rng, cursor: Option<u64>) -> SourceStream<Self> {
        let is_down = self.opened.bump() < self.outages;
        let read = move |n| match n {
            2 => Err("unreadable".into()),
            3 if is_down => Err(timed_out()),
            _ => Ok((n, n + 1)),
        };
        stream::iter((cursor.unwrap_or(0)..6).map(read)).boxed()
    }
}

#[test]
fn a_source_is_opened_again_after_a_transient_error() {
    let opened = Counter::default();
    let mut pipeline = Flaky {
        outages: 2,
        opened: opened.clone(),
    }
    .pipeline()
    .skip_errors(1);
    assert_eq!(drain(&mut pipeline), [0, 1, 3, 4, 5]);
    assert_eq!((opened.get(), pipeline.bad_samples()), (3, 1));
}

#[test]
fn a_lasting_outage_is_fatal() {
    let opened = Counter::default();
    let down = Flaky {
        outages: 99,
        opened: opened.clone(),
    }
    .pipeline()
    .skip_errors(9);
    assert_eq!((error_of(down).kind(), opened.get()), (ErrorKind::Io, 4));
}

#[test]
fn a_load_is_retried_and_then_fatal() {
    let flaky = |outages| {
        let tries = Counter::default();
        let load = move |index| {
            if index == 1 && tries.bump() < outages {
                Err(timed_out())
            } else {
                Ok(index)
            }
        };
        feedrail::from_fn(3, load).pipeline().skip_errors(9)
    };
    assert_eq!(all(flaky(2)), [0, 1, 2]);
    assert_mentions(&error_of(flaky(4)), &["sample 1", "timed out"]);
}

#[test]
fn a_stream_that_dies_of_an_error_does_not_pass_for_finished() {
    let skipping =
        |items: Vec<Result<u8, BoxError>>| items.into_iter().try_pipeline().skip_errors(9);
    assert_eq!(all(skipping(vec![Ok(1), Err("bad".into()), Ok(2)])), [1, 2]);

    let error = error_of(skipping(vec![Ok(1), Err("connection lost".into())]));
    assert_eq!(error.kind(), ErrorKind::Source);
    assert_mentions(&error, &["connection lost", "ErrorKind::BadSample"]);

    let marked = Error::new(ErrorKind::BadSample, "bad last line");
    assert_eq!(all(skipping(vec![Ok(1), Err(marked.into())])), [1]);
}

#[test]
fn a_failed_pipeline_inside_another_cannot_be_skipped() {
    let inner = numbers(9).pipeline().try_map(failing(|n| n == 3));
    let (items, error) = until_error(&mut inner.try_pipeline().skip_errors(9));
    assert_eq!((items, error.kind()), (vec![0, 1, 2], ErrorKind::Source));
    assert_mentions(&error, &["3 is bad"]);
}

/// It states one length and has another. Its cursor holds the given float.
struct Careless {
    says: u64,
    has: u64,
    float: f64,
}

impl Source for Careless {
    type Item = u64;
    type Cursor = f64;

    fn open(&self, _: u64, _: Rng, _: Option<f64>) -> SourceStream<Self> {
        let float = self.float;
        stream::iter((0..self.has).map(move |n| Ok((n, float)))).boxed()
    }

    fn epoch_len(&self) -> Option<u64> {
        Some(self.says)
    }
}

#[test]
fn a_source_is_held_to_its_stated_length() {
    for (has, cause) in [(3, "after 3 samples"), (7, "more samples than")] {
        let source = Careless {
            says: 5,
            has,
            float: 0.0,
        };
        let (items, error) = until_error(&mut source.pipeline().skip_errors(9));
        assert_eq!(items, list(0..has.min(5)));
        assert_mentions(&error, &[cause, "5"]);
    }
}

#[test]
fn a_cursor_that_could_not_be_restored_is_not_saved() {
    let mut pipeline = Careless {
        says: 5,
        has: 5,
        float: f64::INFINITY,
    }
    .pipeline();
    take(&mut pipeline, 1);
    let error = serde_json::to_string(&pipeline.checkpoint()).unwrap_err();
    assert_mentions(&error, &["cursor"]);
}

#[test]
fn repeating_nothing_is_an_error_behind_take_too() {
    let nothing = numbers(4).shuffle().repeat().pipeline().filter(|_| false);
    assert_mentions(&error_of(nothing.take(3).batch(2)), &["gave no item"]);
}
