use feedrail::prelude::*;

use crate::common::*;

#[test]
fn batches_do_not_depend_on_the_workers() {
    let expected: Vec<_> = (0..5).map(|batch| list(8 * batch..8 * batch + 8)).collect();
    for workers in [1, 3, 8] {
        let samples = feedrail::from_fn(46, |index| feedrail::ok(jitter(index as u64)));
        assert_eq!(
            all(samples.pipeline().workers(workers).batch(8).drop_last()),
            expected
        );
    }
}

#[test]
fn a_long_run_of_cheap_items_keeps_its_order() {
    let cheap = (0..300_000)
        .pipeline()
        .par_map(|n| n + 1)
        .par_map(|n| n - 1)
        .workers(5);
    assert!(all(cheap.prefetch(1000)) == list(0..300_000));
}

#[test]
fn unordered_items_pass_a_slow_one_but_stay_in_their_epoch() {
    let (latch, done) = (Latch::default(), Counter::default());
    let (hold, count) = (latch.hold(|n| n == 0), done.tap());
    let source = Counting(3).pipeline().epochs(2);
    let mut pipeline = source
        .par_map(move |n| count(hold(n)))
        .unordered()
        .workers(6);
    let mut early = take(&mut pipeline, 2);
    early.sort_unstable();
    assert_eq!(early, [1, 2]);
    eventually(|| done.get() == 5);
    assert!(poll_once(pipeline.next()).is_pending());

    latch.open();
    assert_eq!(
        pipeline.epoch().blocking().flatten().collect::<Vec<_>>(),
        [0]
    );
    assert_eq!(drain(&mut pipeline).iter().sum::<u64>(), 303);
}

#[test]
fn unordered_futures_pass_one_that_never_ends() {
    let request = |n| async move {
        if n == 0 {
            std::future::pending().await
        } else {
            n
        }
    };
    let mut replies = numbers(50).pipeline().map_async(2, request).unordered();
    assert_eq!(take(&mut replies, 49), list(1..50));
}

#[test]
fn unordered_stages_lose_nothing() {
    let samples = numbers(500)
        .epochs(3)
        .pipeline()
        .try_par_map(failing(|n| jitter(n).is_multiple_of(9)));
    for mut epoch in all(samples.workers(5).unordered().skip_errors(999).batch(500)) {
        epoch.sort_unstable();
        assert!(epoch.into_iter().eq((0..500).filter(|n| n % 9 != 0)));
    }
}

#[test]
fn sizes_of_one_work() {
    let ones = numbers(5)
        .epochs(1)
        .pipeline()
        .par_map(jitter)
        .workers(1)
        .depth(1);
    let ones = ones
        .map_async(1, |n| async move { n })
        .shuffle(1)
        .skip_errors(1)
        .batch(1);
    assert_eq!(
        all(ones.prefetch(1).max_bytes(1, |_| 1)).concat(),
        list(0..5)
    );
}

#[test]
fn huge_sizes_allocate_only_what_is_used() {
    let huge = numbers(5)
        .pipeline()
        .par_map(jitter)
        .depth(usize::MAX)
        .prefetch(usize::MAX);
    let mut huge = huge
        .map_async(usize::MAX, |n| async move { n })
        .shuffle(usize::MAX)
        .batch(usize::MAX);
    huge.controller().limit(3);
    assert_eq!(drain(&mut huge).concat().len(), 5);
}

#[test]
fn a_limit_loses_nothing_when_the_last_item_overtakes_the_first() {
    let latch = Latch::default();
    let held = (0..4).pipeline().par_map(latch.hold(|n| n < 2));
    let mut pipeline = held.workers(4).unordered();
    let mut seen = take(&mut pipeline, 2);
    pipeline.controller().limit(0);
    assert!(pipeline.blocking_next().is_none());
    assert_eq!(pipeline.status(), Status::LimitReached);

    latch.open();
    pipeline.controller().clear_limit();
    pipeline.controller().resume();
    seen.extend(all(pipeline));
    seen.sort();
    assert_eq!(seen, [0, 1, 2, 3]);
}
