//! How far stages read ahead.

use feedrail::prelude::*;

use crate::common::*;

/// Checks that reading gets to `expected` with no poll, and stops there.
#[track_caller]
fn assert_settles_at(reads: &Counter, control: &Controller, expected: u64) {
    eventually(|| reads.get() >= expected);
    control.pause();
    control.blocking_quiet();
    assert_eq!(reads.get(), expected);
    control.resume();
}

#[test]
fn nothing_runs_before_the_first_poll_or_start() {
    let reads = Counter::default();
    let mut pipeline = (0..100).pipeline().map(reads.tap()).prefetch(8);
    let control = pipeline.controller();
    control.resume();
    assert_settles_at(&reads, &control, 0);
    pipeline.start().unwrap();
    assert_settles_at(&reads, &control, 8);
}

#[test]
fn a_limit_reads_exactly_what_it_needs() {
    let reads = Counter::default();
    let source = (0..100).map(reads.tap());
    let mut batches = source.pipeline().par_map(jitter).batch(2).prefetch(8);
    let control = batches.controller();
    control.limit(3);
    assert_eq!(drain(&mut batches), [[0, 1], [2, 3], [4, 5]]);
    control.blocking_quiet();
    assert_eq!(reads.get(), 6);

    control.limit(2);
    control.resume();
    assert_settles_at(&reads, &control, 10);
}

#[test]
fn a_resume_reaches_a_window_behind_a_batch() {
    let reads = Counter::default();
    let mut batches = (0..100).map(reads.tap()).pipeline().prefetch(50).batch(4);
    let control = batches.controller();
    control.limit(2);
    drain(&mut batches);
    control.resume();
    assert_settles_at(&reads, &control, 16);
}

#[test]
fn demand_is_exact_across_a_short_last_batch() {
    for (limit, needed) in [(3, 10), (4, 14), (6, 20)] {
        let reads = Counter::default();
        let samples = numbers(10).epochs(5).pipeline().map(reads.tap());
        let mut batches = samples.prefetch(64).par_map(jitter).batch(4).prefetch(8);
        batches.controller().limit(limit);
        assert_eq!(drain(&mut batches).concat().len() as u64, needed);
        batches.controller().blocking_quiet();
        assert_eq!(reads.get(), needed);
    }
}

#[test]
fn take_and_skip_errors_keep_demand_exact() {
    let reads = Counter::default();
    let source = (0..100).map(reads.tap()).pipeline();
    let mut pipeline = source
        .try_par_map(failing(|n| n == 2))
        .skip_errors(1)
        .prefetch(50)
        .take(5);
    pipeline.start().unwrap();
    assert_eq!(drain(&mut pipeline), [0, 1, 3, 4, 5]);
    pipeline.blocking_close();
    assert_eq!(reads.get(), 6);
}

#[test]
fn a_filter_over_reads_one_window_at_most() {
    let reads = Counter::default();
    let mut even = (0..1000)
        .map(reads.tap())
        .pipeline()
        .prefetch(8)
        .filter(|n| n % 2 == 0);
    even.controller().limit(3);
    assert_eq!(drain(&mut even), [0, 2, 4]);
    even.controller().blocking_quiet();
    assert!((5..=5 + 8).contains(&reads.get()), "{}", reads.get());
}

#[test]
fn a_borrowed_take_keeps_reading_ahead() {
    let reads = Counter::default();
    let mut pipeline = (0..100).map(reads.tap()).pipeline().prefetch(4);
    take(&mut pipeline, 3);
    assert_settles_at(&reads, &pipeline.controller(), 7);
}

#[test]
fn a_stalled_consumer_stops_each_window_at_its_bound() {
    type Build = fn(feedrail::BoxPipeline<u64>) -> feedrail::BoxPipeline<u64>;
    let cases: [(Build, u64); 6] = [
        (|source| source.par_map(jitter).workers(3).boxed(), 12),
        (|source| source.par_map(jitter).depth(5).boxed(), 5),
        (
            |source| source.map_async(7, |n| async move { n }).boxed(),
            7,
        ),
        (
            |source| {
                source
                    .prefetch(100)
                    .max_bytes(35_000_000, |_| 10_000_000)
                    .boxed()
            },
            4,
        ),
        (
            |source| {
                source
                    .prefetch(2)
                    .max_bytes(35_000_000, |_| 10_000_000)
                    .boxed()
            },
            2,
        ),
        (
            |source| source.prefetch(100).max_bytes(1, |_| 10_000_000).boxed(),
            1,
        ),
    ];
    for (build, bound) in cases {
        let reads = Counter::default();
        let mut pipeline = build((0..50).map(reads.tap()).pipeline().boxed());
        pipeline.start().unwrap();
        assert_settles_at(&reads, &pipeline.controller(), bound);
        assert_eq!(drain(&mut pipeline), list(0..50));
    }
}

#[test]
fn a_shuffle_buffer_fills_as_it_drains() {
    let reads = Counter::default();
    let mut shuffled = (0..100).map(reads.tap()).pipeline().shuffle(10);
    for delivered in 1..=50 {
        take(&mut shuffled, 1);
        assert_eq!(reads.get(), 10 + delivered);
    }
}
