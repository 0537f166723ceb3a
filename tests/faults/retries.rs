//! `retry`, on each kind of fallible map.

use std::sync::Arc;
use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{ErrorKind, ResumablePipeline, Retry};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

type Call = Arc<dyn Fn(u64) -> Result<u64, String> + Send + Sync>;

fn when_busy() -> Retry {
    Retry::when(|error| error.get_ref().to_string() == "503")
        .backoff(Duration::ZERO, Duration::ZERO)
}

/// The numbers below 6 through `call`, inline, on workers, in futures and as a data set's load.
fn maps(call: impl Fn() -> Call, policy: &Retry) -> [ResumablePipeline<u64>; 4] {
    let ([a, b, c, d], six) = ([(); 4].map(|()| call()), || numbers(6).pipeline());
    let in_future = move |n| std::future::ready(c(n));
    [
        six()
            .try_map(move |n| a(n))
            .retry(policy.clone())
            .boxed_resumable(),
        six()
            .try_par_map(move |n| b(n))
            .retry(policy.clone())
            .boxed_resumable(),
        six()
            .try_map_async(3, in_future)
            .retry(policy.clone())
            .boxed_resumable(),
        numbers(6)
            .try_map(move |n| d(n))
            .pipeline()
            .retry(policy.clone())
            .boxed_resumable(),
    ]
}

/// Fails `failures` times on the number 2, and counts its calls with that.
fn flaky(failures: u64, message: &'static str, calls: Counter) -> Call {
    Arc::new(move |n| match n == 2 && calls.bump() < failures {
        true => Err(message.to_owned()),
        false => Ok(n),
    })
}

#[test]
fn a_transient_error_loses_no_sample() {
    for kind in 0..4 {
        let call = || flaky(2, "503", Counter::default());
        let build = || {
            maps(call, &when_busy().attempts(3))
                .into_iter()
                .nth(kind)
                .unwrap()
        };
        assert_eq!(build().remaining(), Some(6));
        assert_eq!(assert_resumes_everywhere(build), list(0..6));
    }
    assert!(feedrail::warnings().contains(&"trying again in 0 ms: 503".to_owned()));
}

#[test]
fn an_error_that_outlasts_the_attempts_cannot_be_skipped() {
    let calls = Counter::default();
    for map in maps(
        || flaky(u64::MAX, "503", calls.clone()),
        &when_busy().attempts(3),
    ) {
        let before = calls.get();
        let (items, error) = until_error(&mut map.skip_errors(9));
        assert_eq!(
            (items, error.kind(), calls.get() - before),
            (vec![0, 1], ErrorKind::Io, 3)
        );
        assert_mentions(&error, &["gave up after attempt 3", "sample 2", "503"]);
    }
}

#[test]
fn any_other_error_is_a_bad_sample_at_once() {
    let calls = Counter::default();
    for map in maps(|| flaky(u64::MAX, "404", calls.clone()), &when_busy()) {
        let before = calls.get();
        assert_eq!(all(map.skip_errors(1)), [0, 1, 3, 4, 5]);
        assert_eq!(calls.get() - before, 1);
    }
}

#[test]
fn panics_and_zero_attempts_are_errors() {
    for map in maps(|| Arc::new(|n| Ok(6 / n)), &Retry::when(|_| true)) {
        assert_eq!(error_of(map).kind(), ErrorKind::Panic);
    }
    let call = || flaky(1, "503", Counter::default());
    for map in maps(call, &Retry::when(|_| panic!("in the policy"))) {
        assert_mentions(&error_of(map), &["sample 2", "in the policy"]);
    }
    for map in maps(call, &when_busy().attempts(0)) {
        assert_mentions(&error_of(map), &["attempts", "more than zero"]);
    }
}

#[test]
fn a_long_wait_blocks_neither_the_consumer_nor_a_close() {
    let (calls, day) = (Counter::default(), Duration::from_secs(86_400));
    for mut map in maps(
        || flaky(u64::MAX, "503", calls.clone()),
        &when_busy().backoff(day, day),
    ) {
        let before = calls.get();
        eventually(|| poll_once(map.next()).is_pending() && calls.get() > before);
        map.blocking_close();
        assert_eq!(calls.get() - before, 1);
    }
}

#[test]
fn a_substitute_is_retried_too() {
    let calls = Counter::default();
    let second_is_busy = move |n: u64| match (n, calls.bump()) {
        (0, _) => Err("404"),
        (_, 1) => Err("503"),
        _ => Ok(n),
    };
    let map = numbers(50)
        .pipeline()
        .try_map(second_is_busy)
        .retry(when_busy());
    assert_eq!(all(map.replace_errors(1)).len(), 50);
}

#[test]
fn a_retry_that_would_do_nothing_is_refused() {
    let flaky = || numbers(3).pipeline().try_map(failing(|n| n == 1));
    for error in [
        error_of(flaky().map(|n| n).retry(when_busy())),
        error_of(flaky().par_map(|n| n).workers(2).retry(when_busy())),
        error_of(flaky().map_async(2, std::future::ready).retry(when_busy())),
        error_of(flaky().retry(when_busy()).retry(when_busy())),
    ] {
        assert_mentions(&error, &["`retry` covers only the stage before it"]);
    }
}
