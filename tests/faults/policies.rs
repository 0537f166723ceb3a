//! `skip_errors` and `replace_errors`.

use std::io;
use std::sync::{Arc, Mutex};

use feedrail::prelude::*;
use feedrail::{BoxError, Error, ErrorKind};
use tracing::{Event, Metadata, Subscriber, span};

use crate::common::*;

#[test]
fn one_bad_sample_too_many_fails_the_run() {
    let mut skipping = numbers(9)
        .pipeline()
        .try_map(failing(|n| n % 3 == 1))
        .skip_errors(2);
    let (items, error) = until_error(&mut skipping);
    assert_eq!((items, skipping.bad_samples()), (vec![0, 2, 3, 5, 6], 2));
    assert_eq!(error.kind(), ErrorKind::TooManyErrors);
    assert_mentions(
        &error,
        &["the 2 that skip_errors allows", "sample 7", "7 is bad"],
    );

    let hopeless = numbers(9)
        .pipeline()
        .try_map(failing(|_| true))
        .replace_errors(50);
    assert_eq!(
        error_of(hopeless.skip_errors(9)).kind(),
        ErrorKind::TooManyErrors
    );
}

#[test]
fn a_substitute_goes_through_the_same_stages_at_any_worker_count() {
    let run = |workers| {
        let evens = numbers(100)
            .sampler(|_, _| (0..100).step_by(2).collect())
            .pipeline();
        let parsed = evens
            .with_rng()
            .try_par_map(|(n, _)| failing(|n| n % 10 == 0)(n))
            .workers(workers);
        let fetched = parsed.map_async(3, |n| async move {
            tokio::time::sleep(std::time::Duration::ZERO).await;
            n + 1000
        });
        let mut replaced = fetched.prefetch(2).map(|n| n + 1000).replace_errors(99);
        (drain(&mut replaced), replaced.bad_samples())
    };
    let (items, count) = run(1);
    assert!(items.len() == 50 && count >= 10);
    for (place, item) in (0..).step_by(2).zip(&items) {
        let sample = item - 2000;
        assert!(sample % 2 == 0 && sample % 10 != 0 && (sample == place || place % 10 == 0));
    }
    assert_eq!(run(8), (items, count));
}

#[test]
fn neither_policy_hides_what_is_not_the_samples_fault() {
    let causes: [(fn() -> BoxError, ErrorKind); 4] = [
        (
            || io::Error::from(io::ErrorKind::TimedOut).into(),
            ErrorKind::Io,
        ),
        (
            || io::Error::other(io::Error::from(io::ErrorKind::ConnectionReset)).into(),
            ErrorKind::Io,
        ),
        (
            || Error::new(ErrorKind::Config, "no such column").into(),
            ErrorKind::Config,
        ),
        (|| panic!("boom"), ErrorKind::Panic),
    ];
    for (cause, kind) in causes {
        let failed = || {
            numbers(9)
                .pipeline()
                .try_map(move |_| Err::<(), _>(cause()))
        };
        assert_eq!(error_of(failed().skip_errors(99)).kind(), kind);
        assert_eq!(error_of(failed().replace_errors(99)).kind(), kind);
    }
    let missing = numbers(2)
        .pipeline()
        .try_map(|_| std::fs::read("no such file"));
    assert!(all(missing.skip_errors(2)).is_empty());
}

#[test]
fn a_bad_sample_in_a_whole_batch_load_is_not_skipped_with_its_neighbours() {
    let samples = feedrail::from_fn(9, |index| failing(|n| n == 6)(index as u64));
    let error = error_of(samples.in_order().batches(4).skip_errors(9));
    assert_eq!(error.kind(), ErrorKind::BadBatch);
    assert_mentions(&error, &["sample 6"]);
}

/// Keeps the text of each event.
struct Recorder(Arc<Mutex<Vec<String>>>);

impl Subscriber for Recorder {
    fn event(&self, event: &Event<'_>) {
        self.0.lock().unwrap().push(format!("{event:?}"));
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn each_bad_sample_is_logged() {
    let events = Arc::new(Mutex::new(Vec::new()));
    tracing::subscriber::set_global_default(Recorder(events.clone())).unwrap();
    let bad = numbers(9)
        .pipeline()
        .try_map(failing(|n| n % 4 == 3))
        .named("logged");
    all(bad.skip_errors(2).prefetch(2));
    let mut events = events.lock().unwrap().clone();
    events.retain(|event| event.contains("logged"));
    assert_eq!(events.len(), 2);
    assert_mentions(&events[1], &["sample 7: 7 is bad"]);
}

#[test]
fn a_policy_that_would_change_a_shuffle_group_is_refused() {
    let samples = || numbers(16).pipeline().try_map(failing(|n| n == 3));
    let mut skipping = samples().skip_errors(5).shuffle(8);
    take(&mut skipping, 4);
    let mut replacing = samples().replace_errors(5).shuffle(8);
    let error = replacing.restore(&skipping.checkpoint()).unwrap_err();
    assert_mentions(&error, &["shuffle", "replace_errors"]);
}

#[test]
fn a_new_policy_does_not_inherit_anothers_count() {
    let skipping = || {
        numbers(9)
            .pipeline()
            .try_map(failing(|n| n == 1))
            .skip_errors(1)
    };
    let mut first = skipping();
    take(&mut first, 4);
    let mut second = skipping().try_map(failing(|n| n == 6)).skip_errors(1);
    second.restore(&first.checkpoint()).unwrap();
    assert_eq!(all(second), [5, 7, 8]);
}
